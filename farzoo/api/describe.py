"""`list` and `show`: what is installed, and what a recipe, part or model holds."""

from pathlib import Path
from typing import Any

from farzoo.errors import unknown_name
from farzoo.registry.catalog import HOOKS, Entry, catalog
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.specs import Options, PartSpec
from farzoo.registry.tables import MANY_CLASSES, is_file_reference

_LISTS = {"recipes": ("recipe",), "parts": tuple(HOOKS), "plugins": ("plugin",)}


def available(what: str | None = None) -> list[dict[str, Any]]:
    """One record for each of the "recipes", "parts" or "plugins", or for all of them."""
    if what is not None and what not in _LISTS:
        raise unknown_name("list", what, _LISTS)
    records = [
        {"name": name, "kind": kind, "plugin": entry.plugin.name, "summary": _summary(entry)}
        for kind in ("recipe", *HOOKS)
        for name, entry in catalog().of_kind(kind).items()
    ]
    records += [
        {
            "name": plugin.name,
            "kind": "plugin",
            "plugin": plugin.name,
            "summary": f"{plugin.package} {plugin.version}",
        }
        for plugin in catalog().plugins
    ]
    return [record for record in records if what is None or record["kind"] in _LISTS[what]]


def _summary(entry: Entry) -> str:
    return entry.value.get("summary", "") if entry.kind == "recipe" else entry.value.summary


def show(name: str | Path) -> dict[str, Any]:
    """A recipe with every option filled in, a part with its options, or a model's record."""
    text = str(name)
    if text in catalog().of_kind("recipe") or is_file_reference(text):
        return _recipe(text)
    for kind in HOOKS:
        if entry := catalog().of_kind(kind).get(text):
            return _part(entry)
    if not Path(name).exists():
        raise catalog().unknown("recipe, part or model", text, {name for _, name in catalog().entries})

    from farzoo.runs.models import find_model  # NumPy and Pillow are needed for a model alone

    return {"kind": "model", **find_model(name).record().model_dump(mode="json")}


def _recipe(reference: str) -> dict[str, Any]:
    usual, many = (
        resolve_recipe(reference, {MANY_CLASSES: choice}).model_dump(mode="json") for choice in (False, True)
    )
    differing = {key: value for key, value in many.items() if value != usual[key]}
    return {"kind": "recipe", **usual} | ({MANY_CLASSES: differing} if differing else {})


def _part(entry: Entry) -> dict[str, Any]:
    spec = entry.value
    record = {"kind": entry.kind, "name": entry.name, "plugin": entry.plugin.name, "summary": spec.summary}
    if isinstance(spec, PartSpec):
        record |= {"takes": spec.takes, "gives": spec.gives, "tasks": list(spec.tasks)}
    return record | {"options": option_rows(spec.options)}


def option_rows(options: type[Options]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "default": field.get("default"),
            "required": options.model_fields[name].is_required(),
            "choices": field.get("enum"),
            "description": " ".join(field.get("description", "").split()),
        }
        for name, field in options.model_json_schema()["properties"].items()
    ]
