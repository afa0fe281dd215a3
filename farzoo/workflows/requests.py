"""Turns a user's words into a checked request to train, new or resumed."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from farzoo.data.options import DataOptions
from farzoo.errors import FarzooError
from farzoo.registry.recipe import Recipe
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.tables import nest
from farzoo.registry.validation import validate
from farzoo.workflows.runs import Request, Run

_MOST_EXTRA_EPOCHS = 4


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


def make_request(
    recipe: str | Path, data: str | Path | None, settings: Mapping[str, Any], seed: int
) -> Request:
    changes = nest(settings)
    options = data_options(changes.pop("data", {}))
    return Request(
        recipe=resolve_recipe(recipe, changes),
        data=Path(data).resolve() if data else None,
        options=options,
        seed=seed,
    )


def check_resumable(run: Run, asked: Request, *, settings_given: bool, seed_given: bool) -> None:
    """A resumed run keeps its own settings, so any that the user repeats must be the same."""
    before, now = run.request.model_dump(mode="json"), asked.model_dump(mode="json")
    differences = {
        "recipe": before["recipe"]["name"] != now["recipe"]["name"],
        "data": asked.data is not None and before["data"] != now["data"],
        "seed": seed_given and before["seed"] != now["seed"],
        "settings": settings_given
        and (before["recipe"], before["options"]) != (now["recipe"], now["options"]),
    }
    for what, differs in differences.items():
        if differs:
            raise FarzooError(
                f"The run in {run.folder} began with other {what}, so it cannot be resumed like this.\n"
                f"Use: farzoo train {run.request.recipe.name} --out {run.folder} --resume"
            )


def fit_to_data(recipe: Recipe, size: tuple[int, int], train_images: int) -> Recipe:
    """The plain recipe that the trainer runs, with every choice from the data made."""
    stages = {}
    for name, stage in recipe.stages.items():
        wanted = math.ceil(stage.min_steps / math.ceil(train_images / stage.batch_size))
        epochs = min(max(stage.epochs, wanted), _MOST_EXTRA_EPOCHS * stage.epochs)
        stages[name] = stage.model_copy(
            update={"epochs": max(1, round(epochs * recipe.epochs_scale)), "min_steps": 0}
        )
    return recipe.model_copy(update={"image_size": size, "stages": stages, "epochs_scale": 1.0})
