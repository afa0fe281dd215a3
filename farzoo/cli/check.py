"""`farzoo check`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farzoo.cli import common
from farzoo.cli.common import command, new_table, out, parse_settings, print_json
from farzoo.errors import FarzooError

if TYPE_CHECKING:
    from farzoo.api.check import CheckReport


@command
def check(
    data: Annotated[Path, typer.Argument(help="A labels file, or a folder of labelled images.")],
    images: common.Images = None,
    taxonomy: common.TaxonomyFile = None,
    map_file: common.MapFile = None,
    group: common.Group = None,
    settings: common.Settings = None,
    json: common.Json = False,
) -> None:
    """Show what training would see in your data. Exits with 0 when training can go ahead."""
    from farzoo.api import check as workflow

    given = parse_settings(settings, images=images, taxonomy=taxonomy, map=map_file, group=group)
    size = str(given.pop("image_size", workflow.USUAL_IMAGE_SIZE))
    if not size.isdecimal() or int(size) == 0:
        raise FarzooError(f"image_size cannot be '{size}'. Give a number of pixels, such as 224.")
    if other := next((key for key in given if not key.startswith("data.")), None):
        raise FarzooError(
            f"check takes --set image_size=N and --set data.KEY=VALUE, but was given '{other}'."
        )
    options = {key.removeprefix("data."): value for key, value in given.items()}
    report = workflow.check(data, image_size=int(size), **options)
    if json:
        print_json(report.to_json())
    else:
        _print(report)
    if not report.trainable:
        blocking = [problem.message for problem in report.problems if problem.blocks]
        raise FarzooError("\n".join([f"Cannot train on {data}.", *blocking]))


def _print(report: "CheckReport") -> None:
    table, splits = report.table, report.split_counts()
    kind = f"synthetic {table.task}" if table.synthetic else table.task
    heading = f"{table.source}: {kind} data. Usable images: {len(table):,}. Labels: {len(table.labels):,}."
    out.print(heading, style="bold", soft_wrap=True)
    for note in (*table.notes, *_size_notes(report), *_region_notes(report)):
        out.print(f"  {note}", soft_wrap=True)

    if len(table):
        counts = new_table("label", "all", *splits)
        columns = [report.label_counts(split) for split in (None, *splits)]
        for label in table.labels:
            counts.add_row(label, *(f"{column[label]:,}" for column in columns))
        counts.add_row("(images)", *(f"{count:,}" for count in (len(table), *splits.values())), style="bold")
        out.print()
        out.print(counts)
    if pairs := report.together():
        together = new_table("often together", "images")
        for one, other, count in pairs:
            together.add_row(f"{one} + {other}", f"{count:,}")
        out.print()
        out.print(together)

    out.print()
    for problem in report.problems:
        if not problem.blocks:
            out.print(f"Warning: {problem.message}", style="yellow", soft_wrap=True)
    if report.trainable:
        out.print("Training can go ahead.", style="green")


def _size_notes(report: "CheckReport") -> list[str]:
    (height, width), spec = report.usual_size, report.decoding
    if report.shrink < 1.1:
        return [f"Images are usually {width} x {height}, and need no shrinking."] if height else []
    advice = " Small defects may vanish: crop the photos, or raise image_size." if report.shrink >= 4 else ""
    return [
        f"Images are usually {width} x {height}. At an input of {spec.width} x {spec.height} "
        f"they are shrunk {report.shrink:.1f} times.{advice}"
    ]


def _region_notes(report: "CheckReport") -> list[str]:
    regions, spec = report.regions, report.decoding
    if regions.small is None:
        return []
    counts = ", ".join(f"{label or '(no label)'} {count:,}" for label, count in regions.by_label.items())
    return [
        f"Regions: {len(regions.pixels):,} on {regions.images:,} images ({counts}). At an input of "
        f"{spec.width} x {spec.height}, the smallest tenth have {math.ceil(regions.small):,} pixels or fewer."
    ]
