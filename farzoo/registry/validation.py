"""Validates settings with pydantic, and turns its errors into messages for the user."""

from collections.abc import Mapping
from types import NoneType
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from farzoo.errors import FarzooError, unknown_name
from farzoo.registry.catalog import catalog

Model = TypeVar("Model", bound=BaseModel)

Slot = dict[str, Any]
"""A part's name under `part`, and its options."""


def validate(model: type[Model], values: Any, where: str = "") -> Model:
    """Builds `model` from a table of values. `where` is the table's dotted key."""
    prefix = f"{where}." if where else ""
    if not isinstance(values, Mapping):
        raise FarzooError(f"'{where}' must be a table of settings, not {values!r}.")
    fields = {name.lower(): name for name in model.model_fields}
    values = {fields.get(key.lower(), key): value for key, value in values.items()}
    for key in values:
        if key not in model.model_fields:
            raise unknown_name("key", prefix + key, (prefix + name for name in model.model_fields))
        kinds = get_args(model.model_fields[key].annotation)
        if values[key] == "none" and NoneType in kinds and str not in kinds:
            values[key] = None  # neither TOML nor a command line has another way to say it
    try:
        return model.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = prefix + str(fault["loc"][0]) if fault["loc"] else where
        if fault["type"] == "missing" and len(fault["loc"]) == 1:
            raise FarzooError(f"'{key}' needs a value. Give one with --set {key}=...") from None
        reason = fault["msg"].removeprefix("Value error, ")
        raise FarzooError(f"'{key}' cannot be {fault['input']!r}: {reason}.") from None


def resolve_slot(kind: str, slot: Any, where: str) -> Slot:
    """The slot with its part looked up and every option filled in, so that no default can change it later."""
    if not isinstance(slot, Mapping) or not isinstance(slot.get("part"), str):
        names = ", ".join(catalog().of_kind(kind))
        raise FarzooError(f"'{where}' needs a part. Set {where}.part to one of: {names}.")
    spec = catalog().find(kind, slot["part"]).value
    return {"part": spec.name, **validate(spec.options, options_of(slot), where).model_dump()}


def options_of(slot: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in slot.items() if key != "part"}
