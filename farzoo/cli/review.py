"""The command `review`."""

from pathlib import Path
from typing import Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, err, figure, new_table, out, parse_settings, print_json
from farzoo.data.names import counted

_ROWS_SHOWN = 10


@command
def review(
    model: common.Model,
    data: common.Data = None,
    unlabelled: Annotated[Path | None, typer.Option(help="A folder of images to propose labels for.")] = None,
    folder: Annotated[
        Path | None, typer.Option("--out", help="A new or empty folder. By default, one in runs/review/.")
    ] = None,
    images: common.Images = None,
    group: common.Group = None,
    settings: common.Settings = None,
    device: common.Device = "auto",
    as_json: common.Json = False,
) -> None:
    """Find labels that are probably wrong, and the unlabelled images that are most useful to label."""
    changes = parse_settings(settings, images=images, group=group)
    found = farzoo.review(model, data, unlabelled=unlabelled, out=folder, settings=changes, device=device)
    for cause, count in found["left_out"].items():
        err.print(f"Left out as {cause}: {counted(count, 'unlabelled image')}.", soft_wrap=True)
    if unreadable := len(found["unreadable"]):
        message = f"Could not read {counted(unreadable, 'unlabelled image')}. See the table's last rows."
        err.print(message, style="yellow", soft_wrap=True)
    if as_json:
        return print_json(found)

    synthetic = " (synthetic)" if found["synthetic"] else ""
    out.print(
        f"\nTo check: {len(found['suspects']):,} of {counted(found['images'], 'labelled image')}{synthetic}"
    )
    if found["suspects"]:
        table = new_table("Image", "Labelled", "Suggested", "Split", "Doubt", text_columns=4)
        for row in found["suspects"][:_ROWS_SHOWN]:
            given, suggested = ("; ".join(row[key]) or "-" for key in ("labels", "suggested"))
            table.add_row(Path(row["image"]).name, given, suggested, row["split"], figure(row["doubt"]))
        out.print("", table)
    if unlabelled or found["proposals"]:
        out.print(f"\nModel-labelled: {counted(len(found['proposals']), 'image')}")
    err.print(
        f"\nLook through {found['page']}, correct {found['table']}, and then:\n  {found['train']}",
        soft_wrap=True,
    )
