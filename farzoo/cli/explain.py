"""The command `explain`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, err, out, print_json


@command
def explain(
    model: common.Model,
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    folder: Annotated[
        Path | None,
        typer.Option("--out", help="The folder for the PNG files. By default, a new one in runs/."),
    ] = None,
    labels: Annotated[
        list[str] | None, typer.Option("--label", help="Draw this label, predicted or not. May be repeated.")
    ] = None,
    device: common.Device = "auto",
    as_json: common.Json = False,
) -> None:
    """Paint where the model finds each label over the image."""
    explanations = farzoo.explain(model, paths, out=folder, labels=labels or (), device=device)
    maps = [(explanation.image, heat) for explanation in explanations for heat in explanation.maps]
    if as_json:
        print_json([asdict(explanation, dict_factory=_plain) for explanation in explanations])
    else:
        for image, heat in maps:
            verdict = f"{heat.label} {heat.probability:.2f}{'' if heat.given else ' (not predicted)'}"
            out.print(f"{image}: {verdict} -> {heat.file}", soft_wrap=True)
    if maps:
        err.print(f"The heat maps are in {maps[0][1].file.parent}.", soft_wrap=True)
    failures = [explanation for explanation in explanations if explanation.error]
    for failure in failures:
        err.print(f"Cannot read {failure.image}: {failure.error}", style="red", soft_wrap=True)
    if failures:
        raise typer.Exit(1)


def _plain(fields: list[tuple[str, object]]) -> dict[str, object]:
    return {name: str(value) if isinstance(value, Path) else value for name, value in fields}
