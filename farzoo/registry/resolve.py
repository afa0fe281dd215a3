"""From a recipe's name and a user's settings to a checked recipe."""

from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from farzoo.errors import FarzooError
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import SLOTS, DecisionOptions, Recipe, SlotName, Stage
from farzoo.registry.specs import PartSpec
from farzoo.registry.tables import MANY_CLASSES, Table, extend, overlay, recipe_table
from farzoo.registry.validation import Slot, resolve_slot, validate

_SIGNAL_WORDS = {"vector": "one vector", "per-label": "per-label features"}


def resolve_recipe(reference: str | Path, changes: Mapping[str, Any] | None = None) -> Recipe:
    """The recipe with the overrides in `changes`. Parts that cannot work together are refused."""
    changes = dict(changes or {})
    if (many_classes := str(changes.pop(MANY_CLASSES, False)).lower()) not in ("true", "false"):
        raise FarzooError(f"As a setting, '{MANY_CLASSES}' is true or false.")
    return resolve_table(extend(recipe_table(reference, many_classes == "true"), changes))


def with_paths(recipe: Recipe, change: Callable[[Path], Any]) -> Recipe:
    """The recipe with each path among its parts' options changed."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: changed(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [changed(item) for item in value]
        return change(value) if isinstance(value, Path) else value

    # Resolved again, because a recipe that was read from JSON holds its paths as text.
    return resolve_table(changed(resolve_table(recipe.model_dump()).model_dump()))


def resolve_table(table: Table) -> Recipe:
    shared = table.pop("training", {})
    for kind in (*SLOTS, "sample"):
        if kind in table:
            table[kind] = _optional_slot(kind, table[kind], kind)
    table["decision"] = validate(DecisionOptions, table.get("decision", {}), "decision")
    if isinstance(table.get("stages"), Mapping):
        table["stages"] = _resolve_stages(table["stages"], shared, has_relation=bool(table.get("relation")))
    recipe = validate(Recipe, table)
    _check_chain(recipe.slots(), "")
    for name, stage in recipe.stages.items():
        _check_chain(recipe.slots(stage), f" in the stage '{name}'")
    return recipe


def _is_off(value: Any) -> bool:
    if isinstance(value, Mapping):
        return value.get("part") == "none"
    return str(value).lower() in ("none", "false")


def _optional_slot(kind: str, slot: Any, where: str) -> Slot | None:
    return None if _is_off(slot) else resolve_slot(kind, slot, where)


def _resolve_stages(tables: Table, shared: Any, *, has_relation: bool) -> dict[str, Stage]:
    if not isinstance(shared, Mapping):
        raise FarzooError("'training' must be a table of settings that all stages share.")
    validate(Stage, {"learn": SLOTS, **shared, "views": None}, "training")
    stages = {}
    for name, own in tables.items():
        if _is_off(own):
            continue
        where = f"stages.{name}"
        table = overlay(shared, own) if isinstance(own, Mapping) else own
        if isinstance(table, dict):
            if "learn" not in table:
                raise FarzooError(
                    f"'{where}' is a new stage, so it needs 'learn'. The stages: {', '.join(tables)}."
                )
            table["views"] = _optional_slot("views", table.get("views"), f"{where}.views")
        stage = validate(Stage, table, where)
        stand_ins = {
            kind: resolve_slot(kind, slot, f"{where}.stand_ins.{kind}")
            for kind, slot in stage.stand_ins.items()
        }
        relation_is_there = (has_relation or "relation" in stand_ins) and "relation" not in stage.skip
        learn = tuple(
            slot for slot in SLOTS if slot in stage.learn and (slot != "relation" or relation_is_there)
        )
        if learn:  # a stage that trains only the relation goes when the relation goes
            stages[name] = stage.model_copy(update={"learn": learn, "stand_ins": stand_ins})
    return stages


def _specs(slots: Mapping[SlotName, Slot]) -> list[tuple[SlotName, PartSpec]]:
    return [(kind, catalog().find(kind, slot["part"]).value) for kind, slot in slots.items()]


def _check_chain(slots: Mapping[SlotName, Slot], place: str) -> None:
    for (kind, spec), (next_kind, next_spec) in pairwise(_specs(slots)):
        if spec.gives != next_spec.takes:
            others = catalog().of_kind(next_kind).items()
            fitting = ", ".join(name for name, entry in others if entry.value.takes == spec.gives)
            advice = f"Set {next_kind}.part to one of: {fitting}." if fitting else f"Set {next_kind}=none."
            raise FarzooError(
                f"The {next_kind} '{next_spec.name}' takes {_SIGNAL_WORDS[next_spec.takes]}, but "
                f"the {kind} '{spec.name}' gives {_SIGNAL_WORDS[spec.gives]}{place}.\n{advice}"
            )


def _unsuited_part(recipe: Recipe, task: str) -> str | None:
    """The first part that does not serve the task."""
    specs = [pair for stage in (None, *recipe.stages.values()) for pair in _specs(recipe.slots(stage))]
    specs += [
        ("views", catalog().find("views", stage.views["part"]).value)  # type: ignore[misc]
        for stage in recipe.stages.values()
        if stage.views
    ]
    return next((f"{kind} '{spec.name}'" for kind, spec in specs if task not in spec.tasks), None)


def check_task(recipe: Recipe, task: str) -> None:
    """Refuses a recipe that cannot serve the task, and names those that can."""
    if part := _unsuited_part(recipe, task):
        fitting = [name for name in catalog().of_kind("recipe") if _serves(name, task)]
        raise FarzooError(
            f"The data is {task}, which the {part} of '{recipe.name}' does not serve.\n"
            f"Recipes that fit: {', '.join(fitting)}."
        )


def _serves(name: str, task: str) -> bool:
    try:
        return _unsuited_part(resolve_recipe(name), task) is None
    except FarzooError:  # another plugin's faulty recipe is not this user's mistake
        return False
