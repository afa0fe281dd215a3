"""Recipes as nested dicts: loading, inheritance through `extends`, and overrides."""

import json
import tomllib
from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from farzoo.errors import FarzooError, unknown_name
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import Recipe
from farzoo.text import decode_text

Table = dict[str, Any]

MANY_CLASSES = "many_classes"
"""The key of a recipe's settings for single-label data with many classes."""


def is_file_reference(reference: str | Path) -> bool:
    return str(reference).lower().endswith(".toml") or ".toml:" in str(reference).lower()


def recipe_table(reference: str | Path, many_classes: bool = False) -> Table:
    """The recipe with this name, or in `FILE.toml` or `FILE.toml:NAME`, merged with what it extends."""
    text = str(reference)
    if not is_file_reference(text):
        return _inherit(text, {}, (), many_classes) | {"name": catalog().find("recipe", text).name}
    file, _, name = (text, "", "") if text.lower().endswith(".toml") else text.rpartition(":")
    tables = _read(Path(file))
    if not name and len(tables) != 1:
        raise FarzooError(f"{file} holds {len(tables)} recipes ({', '.join(tables)}). Name one: {file}:NAME")
    name = name or next(iter(tables))
    if name not in tables:
        raise unknown_name(f"recipe in {file}", name, tables)
    return _inherit(name, tables, (), many_classes) | {"name": name}


def has_variant(reference: str | Path) -> bool:
    """Whether the recipe has `many_classes` settings, its own or inherited."""
    return recipe_table(reference) != recipe_table(reference, many_classes=True)


def _read(path: Path) -> Table:
    if not path.is_file():
        raise FarzooError(f"There is no recipe file {path}.")
    if (decoded := decode_text(path.read_bytes())) is None:
        raise FarzooError(f"{path} is not text in a usual encoding. Save it as UTF-8.")
    try:
        tables = tomllib.loads("\n".join(decoded[0].splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise FarzooError(f"{path} is not valid TOML: {error}.") from None
    if not tables:
        raise FarzooError(f"{path} is empty.")
    if any(
        key.lower() in (*Recipe.model_fields, MANY_CLASSES) or not isinstance(value, dict)
        for key, value in tables.items()
    ):
        tables = {path.stem: tables}  # one recipe, with no heading
    return {name: _lower_keys(table) for name, table in tables.items()}


def _lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    lowered = {key.lower(): _lower_keys(item) for key, item in value.items()}
    if len(lowered) < len(value):
        raise FarzooError(f"A key is given twice, in different letter case, among: {', '.join(value)}.")
    return lowered


def _inherit(name: str, local: Mapping[str, Table], children: tuple[str, ...], many_classes: bool) -> Table:
    if name in local:
        # Dropping the name lets a user's recipe extend the built-in one that it is named after.
        table, local = dict(local[name]), {key: value for key, value in local.items() if key != name}
    elif name in children and (children.count(name) > 1 or name not in catalog().of_kind("recipe")):
        raise FarzooError(f"Recipes extend each other in a circle: {' -> '.join((*children, name))}.")
    else:
        table = dict(catalog().find("recipe", name).value)
    parent = table.pop("extends", None)
    if not isinstance(variant := table.pop(MANY_CLASSES, {}), Mapping):
        raise FarzooError(f"In the recipe '{name}', '{MANY_CLASSES}' must be a table of settings.")
    whole = extend(_inherit(str(parent), local, (*children, name), many_classes), table) if parent else table
    return extend(whole, variant) if many_classes else whole


def extend(recipe: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """Applies overrides to a recipe. Those under `training` also replace what its stages set themselves."""
    stages, shared = recipe.get("stages"), changes.get("training")
    if isinstance(stages, Mapping) and isinstance(shared, Mapping):
        replaced = {
            name: {key: value for key, value in shared.items() if key in stage}
            for name, stage in stages.items()
            if isinstance(stage, Mapping)
        }
        recipe = overlay(recipe, {"stages": replaced})
    return overlay(recipe, changes)


def _part(table: Mapping[str, Any]) -> str:
    return str(table.get("part", "")).lower()


def overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """A deep merge. A slot that names another part starts afresh, since its options differ."""
    merged = dict(base) if _part(changes) in ("", _part(base)) else {}
    for key, change in changes.items():
        below = merged.get(key)
        if isinstance(change, Mapping):
            merged[key] = overlay(below if isinstance(below, Mapping) else {}, change)
        else:
            merged[key] = change
    return merged


def nest(settings: Mapping[str, Any]) -> Table:
    """Turns dotted keys into tables. Text that is no list or table is left for the options to convert."""
    table: Table = {}
    for dotted, value in settings.items():
        *parents, key = dotted.lower().split(".")
        inner = table
        for parent in parents:
            inner = inner.setdefault(parent, {})
            if not isinstance(inner, dict):
                raise FarzooError(f"'{dotted}' cannot be set together with '{parent}'.")
        inner[key] = deepcopy(_parse(dotted, value))
    return table


def as_settings(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """The reverse of `nest`: dotted keys, with their values as text."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from as_settings(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value) if isinstance(value, str | Path) else _as_toml(value)


def _as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        pairs = (f"{key} = {_as_toml(item)}" for key, item in value.items() if item is not None)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return "none" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def _parse(key: str, value: Any) -> Any:
    # A data option may be a regular expression, which can start with a bracket too.
    if not isinstance(value, str) or not value.startswith(("[", "{")):
        return value
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        if key.startswith("data."):
            return value
        raise FarzooError(
            f"The value of '{key}' is not a TOML list or table. Quote words: [\"head\"]."
        ) from None
