"""Finds the model that a user means: a file, a run folder, or a recipe's latest run."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from farzoo.data.fingerprints import Digests
from farzoo.errors import FarzooError
from farzoo.inference.exported import Exported, is_exported
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import Record, read_digests, read_record
from farzoo.progress import log
from farzoo.registry.catalog import catalog
from farzoo.runs.folder import MODEL, RUNS, Run, known_runs, latest_run, open_run


class NotTrainedYet(FarzooError):
    """The name is a recipe's, but it has no finished run."""


@dataclass(frozen=True)
class Found:
    file: Path
    run: Run | None

    def record(self) -> Record:
        return Exported(self.file).record if is_exported(self.file) else read_record(self.file)

    def learnt_digests(self) -> Digests:
        """Of the images that the model learnt from, its calibration included."""
        if is_exported(self.file):
            return Exported(self.file).digests()
        return read_digests(self.file, "trained", "held_out")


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


def find_original(reference: str | Path, command: str) -> Found:
    """For a command that looks inside the model, which it cannot do in an export."""
    found = find_model(reference)
    if is_exported(found.file):
        raise FarzooError(
            f"`{command}` cannot use an ONNX file. Give the model that {found.file} was exported from."
        )
    return found


def runs_near(file: Path) -> list[Run]:
    """The finished runs under ./runs, and beside this file."""
    runs = known_runs([file.parent, *(model.parent for model in file.parent.glob(f"*/{MODEL}"))])
    return [run for run in runs if run.is_finished]


def exported_from(file: Path) -> Run | None:
    """An export holds no path, so its run is found by the model's id."""
    origin = Exported(file).record.id.partition("-")[0]
    for run in runs_near(file):
        with suppress(FarzooError):  # another run's damaged model is no concern here
            if read_record(run.model).id == origin:
                return run
    return None


def open_model(file: Path, device: str) -> Predictor:
    if is_exported(file):
        predictor = Exported(file).predictor(device)
    else:
        from farzoo.model.storage import read_model  # torch takes seconds to import, and an export needs none

        predictor = read_model(file).predictor(device)
    if predictor.record.synthetic:
        log.warning("This model was trained on synthetic images. It says nothing about real ones.")
    return predictor
