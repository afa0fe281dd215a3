"""Turns a user's words into a checked request to train, new or resumed."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from farzoo.data.options import DataOptions
from farzoo.data.read import read_table
from farzoo.data.table import ImageTable
from farzoo.errors import FarzooError
from farzoo.progress import log
from farzoo.registry.resolve import check_task, resolve_recipe, with_paths
from farzoo.registry.tables import MANY_CLASSES, as_settings, has_variant, is_file_reference, nest
from farzoo.registry.validation import validate
from farzoo.runs.folder import SPLIT, Request, Run, latest_split
from farzoo.runs.samples import sample_folder

_FEW_CLASSES = 15


def data_options(values: Any) -> DataOptions:
    """The options with absolute paths, so that a run finds its files from any folder."""
    options = validate(DataOptions, values, "data")
    return options.model_copy(
        update={key: value.absolute() for key, value in options if isinstance(value, Path)}
    )


def only_tables(settings: Mapping[str, Any], *names: str) -> list[dict[str, Any]]:
    """The settings under each of these names, for a command that takes no others."""
    tables = nest(settings)
    if any(name not in names or not isinstance(table, dict) for name, table in tables.items()):
        raise FarzooError(
            f"Here --set takes only keys such as {' or '.join(f'{name}.KEY' for name in names)}."
        )
    return [tables.get(name, {}) for name in names]


def data_path(data: str | Path | None) -> Path | None:
    """Absolute, but a labels file that is a link stays where it is, since its images lie beside it."""
    if not data:
        return None
    return Path(data).resolve() if Path(data).is_dir() else Path(data).parent.resolve() / Path(data).name


def make_request(
    recipe: str | Path, data: str | Path | None, settings: Mapping[str, Any], seed: int
) -> Request:
    changes = nest(settings)
    options = data_options(changes.pop("data", {}))
    for table in (changes.get("training"), *_inner_tables(changes.get("stages"))):
        if isinstance(table, dict) and "epochs" in table:
            table.setdefault("min_steps", 0)  # a number of epochs that the user gives is meant exactly
    exact = {"largest_image_size": None} if "image_size" in changes else {}  # and so is a size
    return Request(
        recipe=with_paths(resolve_recipe(recipe, exact | changes), Path.absolute),
        reference=str(Path(recipe).absolute() if is_file_reference(recipe) else recipe),
        settings=dict(as_settings(changes)),
        data=data_path(data),
        options=options,
        seed=seed,
    )


def request_with_labels(
    recipe: str | Path, data: str | Path | None, settings: Mapping[str, Any], seed: int
) -> tuple[Request, ImageTable]:
    """The labels are read first only if the recipe depends on them, so that other mistakes fail at once."""
    path, changes, table = data_path(data), nest(settings), None
    if path and MANY_CLASSES not in changes and has_variant(recipe):
        table = read_table(path, data_options(changes.get("data", {})))
        if table.task.exclusive and len(table.labels) > _FEW_CLASSES:
            log.info(f"The data has many classes, so the recipe's '{MANY_CLASSES}' settings apply.")
            settings = {**settings, MANY_CLASSES: True}
    request = make_request(recipe, data, settings, seed)
    if request.data is None and request.recipe.sample:
        log.info("With no --data, this trains on a synthetic sample, drawn by code.")
    table = table or read_table(data_of(request), request.options)
    check_task(request.recipe, table.task)
    return request, table


def data_of(request: Request) -> Path:
    return request.data or sample_folder(request.recipe)


def _inner_tables(table: Any) -> list[Any]:
    return list(table.values()) if isinstance(table, dict) else []


def check_resumable(
    run: Run, recipe: str | Path, data: str | Path | None, settings: Mapping[str, Any], seed: int | None
) -> None:
    """A resumed run keeps its own request, so whatever the user repeats must be the same."""
    asked = run.request
    if settings or str(recipe) != asked.recipe.name:
        from_data = {key: value for key, value in asked.settings.items() if key == MANY_CLASSES}
        again = make_request(recipe, asked.data, {**from_data, **(settings or asked.settings)}, 0)
        asked = asked.model_copy(
            update={"recipe": again.recipe} | ({"options": again.options} if settings else {})
        )
    given = {"data": data_path(data), "seed": seed}
    require_same(
        run, asked.model_copy(update={key: value for key, value in given.items() if value is not None})
    )


def require_same(run: Run, asked: Request) -> None:
    before, now = run.request.model_dump(mode="json"), asked.model_dump(mode="json")
    for field, words in {"data": "data", "seed": "seed", "recipe": "settings", "options": "settings"}.items():
        if before[field] != now[field]:
            raise FarzooError(
                f"The run in {run.folder} began with other {words}, so it cannot be resumed like this.\n"
                f"To go on as it began: farzoo train {run.request.recipe.name} --out {run.folder} --resume"
            )


def earlier_split(request: Request, out: Path | None, split_from: str | Path | None) -> Path | None:
    """The split whose assignments a run keeps."""
    if request.chosen and out and (out / SPLIT).exists():
        return out / SPLIT
    if split_from is None:
        return latest_split(request.data, out)
    split = Path(split_from) / SPLIT if Path(split_from).is_dir() else Path(split_from)
    if not split.is_file():
        raise FarzooError(f"--split-from takes a run folder, but there is no {split}.")
    return split
