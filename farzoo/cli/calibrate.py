"""The command `calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, figure, new_table, out, parse_settings, print_json


@command
def calibrate(
    model: common.Model,
    target: Annotated[Path, typer.Option("--out", help="The new model file.")],
    data: common.Data = None,
    images: common.Images = None,
    group: common.Group = None,
    settings: common.Settings = None,
    device: common.Device = "auto",
    as_json: common.Json = False,
) -> None:
    """Write a new model with other decision settings, such as --set decision.min_recall=0.98."""
    rule = farzoo.calibrate(
        model, data, out=target, settings=parse_settings(settings, images=images, group=group), device=device
    )
    if as_json:
        return print_json(rule)
    columns = {"thresholds": "Threshold", "recall_bounds": "Recall at least", "false_alarms": "False alarms"}
    table = new_table("Label", *columns.values())
    for name in rule["thresholds"] | rule["recall_bounds"]:
        table.add_row(name, *(figure(rule[key].get(name)) for key in columns))
    out.print(table)
