"""`train`: from a recipe and labelled images to a finished run folder."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from farzoo.data.read import read_table
from farzoo.errors import FarzooError
from farzoo.progress import log
from farzoo.registry.resolve import check_task
from farzoo.registry.tables import recipe_table
from farzoo.runs.folder import (
    METRICS,
    SPLIT,
    Request,
    Run,
    latest_run,
    latest_split,
    open_run,
    require_unused,
)
from farzoo.runs.request import check_resumable, make_request
from farzoo.runs.samples import sample_folder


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
    lead = partial(_lead, recipe, data, out, settings, seed, resume, split_from, report)
    if not _under_torchrun():
        return lead(device)

    from farzoo.training.distributed import join_process_group
    from farzoo.training.workers import run_worker

    with join_process_group(device) as (process_group, own_device):
        return (
            process_group.broadcast(lead(own_device))
            if process_group.is_rank_zero
            else run_worker(process_group, own_device)
        )


def _under_torchrun() -> bool:
    # Not WORLD_SIZE alone, which schedulers also set for jobs that know nothing of each other.
    return "TORCHELASTIC_RUN_ID" in os.environ and int(os.environ["WORLD_SIZE"]) > 1


def is_worker() -> bool:
    """True in all but one of the processes that torchrun starts. They have nothing of their own to say."""
    return _under_torchrun() and os.environ["RANK"] != "0"


def _lead(
    recipe: str | Path,
    data: str | Path | None,
    out: str | Path | None,
    settings: Mapping[str, Any],
    seed: int | None,
    resume: bool,
    split_from: str | Path | None,
    report: bool,
    device: str,
) -> Trained:
    folder, earlier = Path(out) if out else None, None
    if resume:
        earlier = open_run(folder) if folder else latest_run(recipe_table(recipe)["name"], finished=False)
        if earlier is None and not (data or settings):
            raise FarzooError(
                "There is no unfinished run to resume. Repeat the first command, without --resume."
            )
        if earlier is None:
            log.info("There is no unfinished run to resume, so a new one starts.")
    if earlier is None:
        request = make_request(recipe, data, settings, seed or 0)
        return run_request(request, folder, device, split_for(request, folder, split_from), report=report)
    check_resumable(earlier, recipe, data, settings, seed)
    return resume_run(earlier, device, report=report)


def resume_run(run: Run, device: str, *, report: bool) -> Trained:
    if run.is_finished:
        log.info(f"The run in {run.folder} has already finished.")
        return _finished(run.folder)
    log.info(f"Going on with {run.folder}, on {run.request.data or 'the synthetic sample'}.")
    split = run.folder / SPLIT
    earlier_split = split if split.exists() else split_for(run.request, run.folder, None)
    return run_request(run.request, run.folder, device, earlier_split, report=report)


def _finished(folder: Path) -> Trained:
    return Trained(folder, json.loads((folder / METRICS).read_bytes()))


def split_for(request: Request, out: Path | None, split_from: str | Path | None) -> Path | None:
    """The earlier split whose assignments a new run keeps."""
    if split_from is None:
        return latest_split(request.data, out)
    split = Path(split_from) / SPLIT if Path(split_from).is_dir() else Path(split_from)
    if not split.is_file():
        raise FarzooError(f"--split-from takes a run folder, but there is no {split}.")
    return split


def run_request(
    request: Request, out: Path | None, device: str, earlier_split: Path | None, *, report: bool
) -> Trained:
    """Makes the checks that need no torch, and then trains."""
    if out and not request.data_digest:
        require_unused(out)
    if request.data is None and request.recipe.sample:
        log.info("With no --data, this trains on a synthetic sample, drawn by code.")
    table = read_table(request.data or sample_folder(request.recipe), request.options)
    check_task(request.recipe, table.task)

    from farzoo.training.run import fit_run  # torch takes seconds to import, so mistakes fail first

    return _finished(fit_run(request, table, out, device, earlier_split, report=report))
