"""`compare`: trains several recipes on one split, and sets their results side by side."""

import json
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from farzoo.data.spreadsheet import write_csv
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.evaluation.comparison import Trial, summarise
from farzoo.evaluation.intervals import Scored
from farzoo.files import write_text
from farzoo.inference.record import read_record
from farzoo.progress import log
from farzoo.registry.tables import recipe_table
from farzoo.reports.drawing import report_comparison
from farzoo.reports.tables import flat_rows, markdown, text_tables
from farzoo.runs.folder import (
    MODEL,
    PLOTS,
    REPORT,
    REQUEST,
    SCORES,
    SPLIT,
    Request,
    new_folder,
    open_run,
    read_metrics,
    safe_name,
)
from farzoo.runs.models import open_model
from farzoo.runs.outputs import require_folder, require_replaceable
from farzoo.runs.request import earlier_split, request_with_labels, require_same

_TABLES = ("comparison.csv", "comparison.md")
# What each of a comparison's files holds, and a user's own file of that name does not.
_MARKS = {_TABLES[0]: b"recipe,seeds,synthetic", _TABLES[1]: b"|---|--:|", REPORT: b"Made by farzoo"}
_SECONDS = "seconds.json"


def compare(
    recipes: Sequence[str | Path],
    data: str | Path | None = None,
    *,
    seeds: int = 1,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    resume: bool = False,
    split_from: str | Path | None = None,
    report: bool = True,
) -> dict[str, Any]:
    """Trains each recipe with each seed. One that fails is named under `failures`, and the others go on.

    `tables` names the CSV and Markdown files that were written.
    """
    if resume and out and not data:
        begun = filter(None, map(open_run, sorted(Path(out).glob("*"))))
        data = next((run.request.data for run in begun), None)
    named = _by_name(recipes, has_data=data is not None)
    folder = _choose_folder(Path(out) if out else None, resume=resume)
    tables = [folder / name for name in _TABLES]
    trials: dict[str, list[Trial]] = {name: [] for name in named}
    failures: dict[str, str] = {}
    split: Path | None = None
    # Seeds are the outer loop, so that an interrupted comparison has something to say of every recipe.
    for seed in range(seeds):
        for name, recipe in named.items():
            if name in failures:
                continue
            log.info(f"== {name}, seed {seed} ==")
            place = folder / f"{safe_name(name)}-seed{seed}"
            try:
                request, table = request_with_labels(recipe, data, settings or {}, seed)
                request = request.model_copy(update={"command": "compare"})
                trials[name].append(_trial(request, table, place, device, split or split_from))
            except Exception as error:  # a plugin's own fault must not cost the other recipes their results
                failures[name] = (
                    str(error) if isinstance(error, FarzooError) else f"{type(error).__name__}: {error}"
                )
                log.warning(f"{name} failed: {failures[name]}")
            else:
                split = split or place / SPLIT
                tables = _write(summarise(trials, failures), *tables)
    comparison = summarise(trials, failures)
    if not comparison["recipes"]:
        raise FarzooError("No recipe could be trained.\n" + "\n".join(dict.fromkeys(failures.values())))
    if report:
        report_comparison(folder, comparison, trials)
    return {**comparison, "folder": str(folder), "tables": list(map(str, tables))}


def _by_name(recipes: Sequence[str | Path], *, has_data: bool) -> dict[str, str | Path]:
    tables = [recipe_table(recipe) for recipe in recipes]
    for name, count in Counter(safe_name(table["name"]).lower() for table in tables).items():
        if count > 1:
            raise FarzooError(f"Two of the recipes are named '{name}'. Give each a name of its own.")
    if not has_data and any(table.get("sample") != tables[0].get("sample") for table in tables):
        raise FarzooError("These recipes do not share one sample. Give your images with --data PATH.")
    return {table["name"]: recipe for table, recipe in zip(tables, recipes, strict=True)}


def _choose_folder(out: Path | None, *, resume: bool) -> Path:
    if out is None:
        if resume:
            raise FarzooError("To resume a comparison, name its folder with --out.")
        return new_folder("compare")
    if open_run(out):
        raise FarzooError(f"{out} is a single run's folder. Choose another --out.")
    require_folder(out)
    for name in _MARKS:
        require_replaceable(
            out / name, "from a comparison", lambda path: _MARKS[path.name] in path.read_bytes()
        )
    taken = [out / name for name in (*_MARKS, PLOTS)]
    if not resume and (any(out.glob(f"*/{REQUEST}")) or any(path.exists() for path in taken)):
        raise FarzooError(
            f"{out} already holds results. Add --resume to keep and add to them, or choose another --out."
        )
    return out


def _trial(request: Request, table: ImageTable, folder: Path, device: str, split: str | Path | None) -> Trial:
    from farzoo.training.run import train_run  # torch takes seconds to import, so mistakes fail first

    start = time.perf_counter()
    if earlier := open_run(folder):
        require_same(earlier, request)
        request = earlier.request
    if earlier and earlier.is_finished:
        log.info(f"The run in {folder} has already finished.")
    else:
        train_run(request, table, folder, device, earlier_split(request, folder, split))
    scored = Scored.load(folder / SCORES)
    if not (folder / _SECONDS).exists():
        training = None if earlier else time.perf_counter() - start  # an earlier part's time is unknown
        testing = _time_testing(table, folder, scored, device) if request.seed == 0 else None
        write_text(folder / _SECONDS, json.dumps({"training": training, "testing_per_image": testing}))
    seconds = json.loads((folder / _SECONDS).read_bytes())
    return Trial(read_metrics(folder), scored, seconds, read_record(folder / MODEL))


def _time_testing(table: ImageTable, folder: Path, scored: Scored, device: str) -> float | None:
    """Seconds for each image, from file to verdict and with no cache, over one batch."""
    predictor = open_model(folder / MODEL, device)
    path_of = dict(zip(table.names, table.paths, strict=True))
    paths = [path_of[name] for name in scored.names[: predictor.batch_size]]
    predictor.predict(paths[:1])
    start = time.perf_counter()
    predictor.predict(paths)
    return (time.perf_counter() - start) / len(paths) if paths else None


def _write(comparison: Mapping[str, Any], csv_file: Path, markdown_file: Path) -> list[Path]:
    rows = flat_rows(comparison)
    return [
        write_csv(csv_file, list(rows[0]), [row.values() for row in rows]),
        write_text(markdown_file, markdown(text_tables(comparison))),
    ]
