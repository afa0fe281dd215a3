"""Builds a part from its slot in a recipe."""

from farzoo.parts.contract import Context, Part, Shapes
from farzoo.registry.catalog import catalog
from farzoo.registry.validation import Slot, options_of, validate


def build_part(kind: str, slot: Slot, shapes: Shapes, context: Context) -> Part:
    """The part of this kind that the slot names. A part that holds other parts builds them with this too."""
    entry = catalog().find(kind, slot["part"])
    options = validate(entry.value.options, options_of(slot), kind)
    part = entry.load()(options, shapes, context)
    part.origin = entry
    return part


def part_class(kind: str, name: str) -> type[Part]:
    """The class of an installed part, for a plugin to subclass without importing the plugin that has it."""
    return catalog().find(kind, name).load()
