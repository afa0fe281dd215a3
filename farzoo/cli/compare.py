"""The command `compare`."""

from pathlib import Path
from typing import Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, err, new_table, out, parse_settings, print_json
from farzoo.cli.train import Report, mention_report


@command
def compare(
    recipes: Annotated[list[str], typer.Argument(help="Recipes or TOML files. The first is the reference.")],
    data: common.Data = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many times to train each recipe.")] = 1,
    folder: Annotated[Path | None, typer.Option("--out", help="The folder for the runs and tables.")] = None,
    images: common.Images = None,
    taxonomy: common.TaxonomyFile = None,
    map_file: common.MapFile = None,
    group: common.Group = None,
    settings: common.Settings = None,
    device: common.Device = "auto",
    resume: Annotated[
        bool, typer.Option("--resume", help="Keep the runs in --out, and do the rest.")
    ] = False,
    split_from: common.SplitFrom = None,
    report: Report = True,
    as_json: common.Json = False,
) -> None:
    """Train several recipes on one split, and show which differences are more than noise."""
    comparison = farzoo.compare(
        recipes,
        data,
        seeds=seeds,
        out=folder,
        settings=parse_settings(settings, images=images, taxonomy=taxonomy, map=map_file, group=group),
        device=device,
        resume=resume,
        split_from=split_from,
        report=report,
    )
    if as_json:
        print_json(comparison)
    else:
        from farzoo.reports.tables import text_tables

        for text in text_tables(comparison):
            table = new_table(*text.header)
            for row in text.rows:
                table.add_row(*row)
            common.print_whole(f"\n{text.title}\n", table)
            if text.note:
                out.print(text.note)
    tables = " and ".join(Path(table).name for table in comparison["tables"])
    err.print(f"\nThe runs, {tables} are in {comparison['folder']}.", soft_wrap=True)
    mention_report(Path(comparison["folder"]))
    for name, cause in comparison["failures"].items():
        err.print(f"{name} failed: {cause}", style="red", soft_wrap=True)
    if comparison["failures"]:
        raise typer.Exit(1)
