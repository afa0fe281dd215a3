"""Finds the model that a user means: a file, a run folder, or a recipe's latest run."""

from dataclasses import dataclass
from pathlib import Path

from farzoo.errors import FarzooError
from farzoo.inference.predictor import Predictor
from farzoo.progress import log
from farzoo.registry.catalog import catalog
from farzoo.workflows.runs import MODEL, RUNS, Run, latest_run, open_run


class NotTrainedYet(FarzooError):
    """The name is a recipe's, but it has no finished run."""


@dataclass(frozen=True)
class Found:
    file: Path
    run: Run | None


def find_model(reference: str | Path) -> Found:
    path = Path(reference)
    if path.is_file():
        return Found(path, open_run(path.parent) if path.name == MODEL else None)
    if (path / MODEL).is_file():
        return Found(path / MODEL, open_run(path))
    if open_run(path):
        raise FarzooError(
            f"The run in {path} has not finished. Go on with: farzoo train RECIPE --out {path} --resume"
        )
    if run := latest_run(str(reference), finished=True):
        log.info(f"Using {run.folder}, trained on {run.request.data or 'the synthetic sample'}.")
        return Found(run.model, run)
    if str(reference) in catalog().of_kind("recipe"):
        raise NotTrainedYet(
            f"'{reference}' has no finished run under ./{RUNS}.\n"
            f"Train one with: farzoo train {reference} --data PATH"
        )
    raise FarzooError(
        f"There is no model '{reference}'. Give a model file, a run folder or a trained recipe's name."
    )


def load(model: str | Path, *, device: str = "auto") -> Predictor:
    """Opens a model file, a run folder, or a recipe's latest run under ./runs."""
    return open_model(find_model(model).file, device)


def open_model(file: Path, device: str) -> Predictor:
    from farzoo.model.storage import read_model  # torch takes seconds to import, so a wrong name fails first

    predictor = read_model(file).predictor(device)
    if predictor.record.synthetic:
        log.warning("This model was trained on synthetic images. It says nothing about real ones.")
    return predictor
