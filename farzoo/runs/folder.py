"""Run folders: making one, finding one, and what it remembers."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from farzoo.data import fingerprints
from farzoo.data.options import DataOptions
from farzoo.errors import FarzooError
from farzoo.files import remove_drafts, write_text
from farzoo.registry.recipe import Recipe
from farzoo.runs.outputs import require_folder

RUNS = Path("runs")
MODEL = "model.safetensors"
CHECKPOINT = "checkpoint.safetensors"
REQUEST = "run.json"
SPLIT = "split.csv"
METRICS = "metrics.json"
HISTORY = "history.csv"
SCORES = "test-scores.npz"
FINGERPRINTS = fingerprints.FILE_NAME
REPORT = "report.html"
PLOTS = "plots"
_CONTENTS = (MODEL, CHECKPOINT, REQUEST, SPLIT, METRICS, HISTORY, SCORES, FINGERPRINTS, REPORT, PLOTS)


class Request(BaseModel):
    """What a run was asked to do. Unlike the model, it holds paths of this machine."""

    recipe: Recipe
    reference: str
    """The recipe's name or file, as `train` takes it."""
    settings: dict[str, str]
    """The user's changes to it, as `--set` takes them."""
    data: Path | None
    """None for the recipe's sample."""
    options: DataOptions
    seed: int
    command: str = "train"
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    data_digest: str = ""
    chosen: Recipe | None = None
    """The recipe with every choice from the data and the clock made."""


@dataclass(frozen=True)
class Run:
    folder: Path
    request: Request

    @property
    def model(self) -> Path:
        return self.folder / MODEL

    @property
    def is_finished(self) -> bool:
        return self.model.exists()

    def save(self) -> None:
        write_text(self.folder / REQUEST, self.request.model_dump_json(indent=2))


def open_run(folder: Path) -> Run | None:
    try:
        return Run(folder, Request.model_validate_json((folder / REQUEST).read_bytes()))
    except (OSError, ValidationError):
        return None


def read_metrics(folder: Path) -> dict[str, Any]:
    return json.loads((folder / METRICS).read_bytes())


def known_runs(also: Iterable[Path] = ()) -> list[Run]:
    """The runs under ./runs and in these folders, the latest first."""
    folders = [*(path.parent for path in RUNS.rglob(REQUEST)), *also]
    return sorted(filter(None, map(open_run, folders)), key=lambda run: run.request.started, reverse=True)


def latest_run(recipe: str, *, finished: bool) -> Run | None:
    runs = (
        run for run in known_runs() if run.request.command == "train" and run.request.recipe.name == recipe
    )
    return next((run for run in runs if run.is_finished == finished), None)


def latest_split(data: Path | None, out: Path | None) -> Path | None:
    """The split of the latest run on this data, under ./runs or beside `out`."""
    beside = [path.parent for path in out.absolute().parent.glob(f"*/{REQUEST}")] if out else []
    splits = (run.folder / SPLIT for run in known_runs(beside) if data and run.request.data == data)
    return next(filter(Path.exists, splits), None)


def safe_name(name: str, otherwise: str = "recipe") -> str:
    """A folder name that is valid on any system, and cannot lead out of its parent."""
    return re.sub(r"[^\w-]+", "-", name).strip("-") or otherwise


def new_folder(name: str) -> Path:
    """Makes `runs/<name>/<time>`, numbered if two runs start in one second."""
    stem = RUNS / safe_name(name) / datetime.now().strftime("%Y%m%d-%H%M%S")
    for attempt in count(1):
        folder = stem if attempt == 1 else stem.with_name(f"{stem.name}-{attempt}")
        try:
            folder.mkdir(parents=True)
            break
        except FileExistsError:
            if not folder.exists():  # it is a parent that is in the way
                raise
    return folder


def require_unused(folder: Path) -> None:
    require_folder(folder)
    if (run := open_run(folder)) and not run.is_finished:
        raise FarzooError(
            f"{folder} holds an unfinished run. Add --resume to go on with it, or choose another --out."
        )
    for name in _CONTENTS:
        if (folder / name).exists():
            raise FarzooError(
                f"{folder} already holds {name}, and a run never overwrites. Choose another --out."
            )


@contextmanager
def occupying(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a run's folder. The system frees the lock if this one is killed."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".farzoo.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise FarzooError(f"Another process is training in {folder}.") from None
    try:
        for name in _CONTENTS:
            remove_drafts(folder / name)
        yield
    finally:
        lock.release()
        if (folder / MODEL).exists():
            Path(lock.lock_file).unlink(missing_ok=True)
