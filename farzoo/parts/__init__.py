"""All that a plugin imports. Names that need torch or NumPy load on first use, so hooks stay light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farzoo.errors import FarzooError
from farzoo.progress import log, progress
from farzoo.registry.hooks import hookimpl
from farzoo.registry.specs import DatasetSpec, Options, PartSpec, Task

if TYPE_CHECKING:
    from farzoo.data.taxonomy import Taxonomy
    from farzoo.parts.contract import Backbone, Classifier, Context, Part, Rows, Shape, Shapes
    from farzoo.parts.views import Views, warp

_LAZY = {
    "farzoo.data.taxonomy": ("Taxonomy",),
    "farzoo.parts.contract": ("Backbone", "Classifier", "Context", "Part", "Rows", "Shape", "Shapes"),
    "farzoo.parts.views": ("Views", "warp"),
}

__all__ = [
    "Backbone",
    "Classifier",
    "Context",
    "DatasetSpec",
    "FarzooError",
    "Options",
    "Part",
    "PartSpec",
    "Rows",
    "Shape",
    "Shapes",
    "Task",
    "Taxonomy",
    "Views",
    "hookimpl",
    "log",
    "progress",
    "warp",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
