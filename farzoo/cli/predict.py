"""The command `predict`."""

import re
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from farzoo.cli import common
from farzoo.cli.common import command, err, out
from farzoo.errors import FarzooError
from farzoo.progress import progress

if TYPE_CHECKING:
    from farzoo.inference.predictor import Prediction

_ADDRESS = re.compile(r"auto|local|[^/\\]+:\d+")


class PredictCommand(TyperCommand):
    """Lets --ray go without a value, which Typer cannot. An existing path after it is never its address."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for place, word in enumerate(args[: args.index("--") if "--" in args else None]):
            if word != "--ray":
                continue
            following = args[place + 1] if place + 1 < len(args) else "-"
            exists = Path(following).exists()
            if exists and _ADDRESS.fullmatch(following):
                ctx.fail(f"'{following}' is an address and a path. Write --ray={following} or ./{following}")
            if exists or following.startswith("-"):
                args = [*args[:place], "--ray=local", *args[place + 1 :]]
        return super().parse_args(ctx, args)


@command
def predict(
    model: common.Model,
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    target: Annotated[Path | None, typer.Option("--out", help="Write the rows to this file.")] = None,
    show_path: Annotated[
        bool, typer.Option("--path", help="Print each image's way down the taxonomy, with probabilities.")
    ] = False,
    tile: Annotated[
        int | None, typer.Option(metavar="N", help="Map one large image in squares of N pixels.")
    ] = None,
    bands: Annotated[
        str | None, typer.Option(metavar="R,G,B", help="With --tile: three band numbers, such as 4,3,2.")
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(
            "--ray", metavar="[ADDRESS]", help="Work on a Ray cluster: HOST:PORT, auto, or else a local one."
        ),
    ] = None,
    device: common.Device = "auto",
    as_json: common.Json = False,
) -> None:
    """Label images. Prints CSV, or a line for each image on a terminal."""
    from farzoo.api import predict as api
    from farzoo.inference.predictions import write_rows

    numbers = _band_numbers(bands)
    made = api.predict(
        model, paths, out=target, as_json=as_json, tile=tile, bands=numbers, address=address, device=device
    )
    on_terminal = not target and out.is_terminal
    as_lines = not as_json and (show_path or on_terminal)
    failures = 0
    hints: Counter[str] = Counter()
    # Lines that scroll by on a terminal are their own progress, and would garble a bar.
    with closing(made), progress("Predicting", 0 if on_terminal else made.count) as advance:
        for prediction in made if target or as_lines else write_rows(made, sys.stdout, as_json):
            failures += prediction.error is not None
            if prediction.hint:
                hints[prediction.hint] += 1
            advance(1)
            if as_lines:
                out.print(_line(prediction), soft_wrap=True)
    if target:
        err.print(f"Wrote {made.count} rows to {made.rows}.", soft_wrap=True)
    for hint, count in hints.items():
        err.print(f"Sent {count} of {made.count} to review as {hint}.", style="yellow", soft_wrap=True)
    if failures:
        what = "files" if tile is None else "tiles"
        err.print(f"{failures} of {made.count} {what} could not be read. Their rows say why.", style="red")
        raise typer.Exit(1)


def _band_numbers(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise FarzooError(f"--bands takes three numbers, such as 4,3,2, but was given '{text}'.") from None


def _line(prediction: "Prediction") -> str:
    tile = prediction.tile
    if tile and tile.no_data:
        text = "no data"
    elif prediction.error:
        text = f"error: {prediction.error}"
    elif prediction.path:
        text = " > ".join(f"{node} {probability:.2f}" for node, probability in prediction.path)
    else:
        text = (
            ", ".join(f"{label} {prediction.scores[label]:.2f}" for label in prediction.labels) or "no label"
        )
    remarks = {
        "review": prediction.review,
        "unlike the training images": (prediction.novelty or 0) > 1,
        f"sure of {prediction.sure_of}": prediction.sure_of,
        f"{prediction.hint}": prediction.hint,
    }
    notes = "; ".join(remark for remark, holds in remarks.items() if holds)
    place = f", row {tile.row}, column {tile.column}" if tile else ""
    return f"{prediction.image}{place}: {text}" + (f"  ({notes})" if notes else "")
