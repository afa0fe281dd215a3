"""The command `predict`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import farzoo
from farzoo.cli import common
from farzoo.cli.common import command, err, out
from farzoo.progress import progress

if TYPE_CHECKING:
    from farzoo.inference.predictor import Prediction


@command
def predict(
    model: common.Model,
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.")],
    target: Annotated[Path | None, typer.Option("--out", help="Write the rows to this file.")] = None,
    show_path: Annotated[
        bool, typer.Option("--path", help="Print each image's way down the taxonomy, with probabilities.")
    ] = False,
    device: common.Device = "auto",
    as_json: common.Json = False,
) -> None:
    """Label images. Prints CSV, or a line for each image on a terminal."""
    from farzoo.workflows.predict import image_files, output_file, write_csv_rows, write_json_rows

    files = image_files(paths)
    failures = 0

    def watched(predictions: Iterable["Prediction"]) -> Iterator["Prediction"]:
        nonlocal failures
        # Lines that scroll by on a terminal are their own progress, and would garble a bar.
        with progress("Predicting", len(files) if target or not out.is_terminal else 0) as advance:
            for prediction in predictions:
                failures += prediction.error is not None
                advance(1)
                if show_path and target and not as_json:
                    out.print(_line(prediction), soft_wrap=True)
                yield prediction

    with ExitStack() as stack:
        file = stack.enter_context(output_file(target, as_json=as_json)) if target else sys.stdout
        predictor = farzoo.load(model, device=device)
        predictions = watched(predictor.stream(files))
        if as_json:
            write_json_rows(predictions, file)
        elif not target and (show_path or out.is_terminal):
            for prediction in predictions:
                out.print(_line(prediction), soft_wrap=True)
        else:
            write_csv_rows(predictions, predictor.record, file)
    if target:
        err.print(f"Wrote {len(files)} rows to {target}.", soft_wrap=True)
    if failures:
        err.print(f"{failures} of {len(files)} files could not be read. Their rows say why.", style="red")
        raise typer.Exit(1)


def _line(prediction: "Prediction") -> str:
    if prediction.error:
        verdict = f"error: {prediction.error}"
    elif prediction.path:
        verdict = " > ".join(f"{node} {probability:.2f}" for node, probability in prediction.path)
    else:
        verdict = (
            ", ".join(f"{label} {prediction.scores[label]:.2f}" for label in prediction.labels) or "no label"
        )
    remarks = {
        "review": prediction.review,
        "unlike the training images": (prediction.novelty or 0) > 1,
        f"sure of {prediction.sure_of}": prediction.sure_of,
    }
    said = "; ".join(remark for remark, holds in remarks.items() if holds)
    return f"{prediction.image}: {verdict}" + (f"  ({said})" if said else "")
