"""`train`: from a recipe and labelled images to a finished run folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from farzoo.data.read import read_table
from farzoo.errors import FarzooError
from farzoo.progress import log
from farzoo.registry.tables import recipe_table
from farzoo.runs.folder import Run, latest_run, open_run, read_metrics, require_unused
from farzoo.runs.request import check_resumable, data_of, earlier_split, request_with_labels


@dataclass(frozen=True)
class Trained:
    """A finished run. `farzoo.load` and `farzoo.evaluate` take it, as they take its folder."""

    folder: Path
    metrics: dict[str, Any]
    """What `metrics.json` holds."""

    def __fspath__(self) -> str:
        return str(self.folder)


def train(
    recipe: str | Path,
    data: str | Path | None = None,
    *,
    out: str | Path | None = None,
    taxonomy: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    device: str = "auto",
    resume: bool = False,
    split_from: str | Path | None = None,
    time_limit: float | str | None = None,
    report: bool = True,
) -> Trained:
    """Trains a recipe on `data`, or on its synthetic sample. `settings` holds the keys of `--set`.

    `time_limit` is in seconds, or text such as "10m". Under torchrun, the processes train together.
    """
    flags = {"data.taxonomy": taxonomy, "time_limit": time_limit}
    settings = {**(settings or {}), **{key: value for key, value in flags.items() if value is not None}}
    run = partial(
        _train, recipe, data, Path(out) if out else None, settings, seed, resume, split_from, report
    )
    if not _under_torchrun():
        return run(device)

    from farzoo.training.distributed import join_process_group
    from farzoo.training.workers import run_worker

    with join_process_group(device) as (group, own_device):
        return group.broadcast(run(own_device)) if group.is_rank_zero else run_worker(group, own_device)


def _under_torchrun() -> bool:
    # Not WORLD_SIZE alone, which schedulers also set for jobs that know nothing of each other.
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def is_worker() -> bool:
    """True in all but one of the processes that torchrun starts. They have nothing of their own to say."""
    return _under_torchrun() and os.environ["RANK"] != "0"


def _train(
    recipe: str | Path,
    data: str | Path | None,
    folder: Path | None,
    settings: Mapping[str, Any],
    seed: int | None,
    resume: bool,
    split_from: str | Path | None,
    report: bool,
    device: str,
) -> Trained:
    if resume and (run := _run_to_resume(recipe, folder, may_start=bool(data or settings))):
        check_resumable(run, recipe, data, settings, seed)
        if run.is_finished:
            log.info(f"The run in {run.folder} has already finished.")
            return Trained(run.folder, read_metrics(run.folder))
        log.info(f"Going on with {run.folder}, on {run.request.data or 'the synthetic sample'}.")
        request, folder = run.request, run.folder
        table = read_table(data_of(request), request.options)
    else:
        if folder:
            require_unused(folder)
        request, table = request_with_labels(recipe, data, settings, seed or 0)
    split = earlier_split(request, folder, split_from)

    # torch takes seconds to import, so mistakes fail first.
    from farzoo.reports.drawing import report_run
    from farzoo.training.run import train_run

    done = train_run(request, table, folder, device, split)
    if report:  # only now, so that neither a crash nor Ctrl-C while drawing can lose the model
        report_run(done.folder, done.results, done.runner, done.problems, list(map(vars, done.history)))
    return Trained(done.folder, read_metrics(done.folder))


def _run_to_resume(recipe: str | Path, folder: Path | None, *, may_start: bool) -> Run | None:
    run = open_run(folder) if folder else latest_run(recipe_table(recipe)["name"], finished=False)
    if run is None and not may_start:
        raise FarzooError("There is no unfinished run to resume. Repeat the first command, without --resume.")
    if run is None:
        log.info("There is no unfinished run to resume, so a new one starts.")
    return run
