"""The command `export`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, figure, new_table, out, parse_settings, print_json

_ROWS = {"map": "mAP", "recall": "Recall", "f1": "F1", "review": "Sent to review"}


@command
def export(
    model: common.Model,
    target: Annotated[Path, typer.Option("--out", help="The new .onnx file.")],
    int8: Annotated[
        bool, typer.Option("--int8", help="Make it smaller and faster, at a loss of under half a point.")
    ] = False,
    data: common.Data = None,
    images: common.Images = None,
    settings: common.Settings = None,
    as_json: common.Json = False,
) -> None:
    """Write a model as one ONNX file, which runs without torch."""
    result = farzoo.export(
        model, data, out=target, int8=int8, settings=parse_settings(settings, images=images)
    )
    if as_json:
        return print_json(result)
    check = result["check"]
    out.print(
        f"Wrote {result['file']} ({result['bytes'] / 1e6:.1f} MB), model {result['model']}.", soft_wrap=True
    )
    out.print(
        f"In float, it is within {check['difference']:.1g} of the original on {check['images']} images"
        f"{'' if check['from_files'] else ' of noise'}.",
        soft_wrap=True,
    )
    if result["validation"]:
        _print_int8(result["validation"])


def _print_int8(measured: dict[str, Any]) -> None:
    sides = (measured["float"], measured["int8"])
    table = new_table(f"{measured['images']} validation images", "Float", "int8")
    for key, title in _ROWS.items():
        table.add_row(title, *(figure(side[key]) for side in sides))
    table.add_row("Images a second, network alone", *(f"{side['images_per_second']:.1f}" for side in sides))
    out.print(
        f"{measured['int8_layers']} of the backbone's {measured['layers']} layers are in int8, "
        f"with {measured['int8_work']:.0%} of their work.\n",
        soft_wrap=True,
    )
    out.print(table)
