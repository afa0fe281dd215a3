"""All that a plugin imports. Names that need torch or NumPy load on first use, so hooks stay light."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farzoo.errors import FarzooError
from farzoo.parts.options import JitterOptions
from farzoo.progress import log, progress
from farzoo.registry.hooks import hookimpl
from farzoo.registry.specs import DatasetSpec, Options, PartSpec, ReaderSpec
from farzoo.registry.validation import Slot, resolve_slot

if TYPE_CHECKING:
    from farzoo.data.readers.reading import Reading, Source
    from farzoo.data.regions import Region
    from farzoo.data.sample import Sample
    from farzoo.data.taxonomy import Taxonomy
    from farzoo.parts.build import build_part, part_class
    from farzoo.parts.contract import Backbone, Classifier, Context, Part, Rows, Shape, Shapes
    from farzoo.parts.maps import coarsened, join_maps
    from farzoo.parts.resampling import grouped_folds
    from farzoo.parts.scaling import IMPOSSIBLE, sigmoid_weights, softmax_weights
    from farzoo.parts.svm import LinearSvm, fit_svms
    from farzoo.parts.views import Views, warp
    from farzoo.tasks import Task

_LAZY = {
    "farzoo.data.readers.reading": ("Reading", "Source"),
    "farzoo.data.regions": ("Region",),
    "farzoo.data.sample": ("Sample",),
    "farzoo.data.taxonomy": ("Taxonomy",),
    "farzoo.parts.build": ("build_part", "part_class"),
    "farzoo.parts.contract": ("Backbone", "Classifier", "Context", "Part", "Rows", "Shape", "Shapes"),
    "farzoo.parts.maps": ("coarsened", "join_maps"),
    "farzoo.parts.resampling": ("grouped_folds",),
    "farzoo.parts.scaling": ("IMPOSSIBLE", "sigmoid_weights", "softmax_weights"),
    "farzoo.parts.svm": ("LinearSvm", "fit_svms"),
    "farzoo.parts.views": ("Views", "warp"),
    "farzoo.tasks": ("Task",),
}

__all__ = [
    "IMPOSSIBLE",
    "Backbone",
    "Classifier",
    "Context",
    "DatasetSpec",
    "FarzooError",
    "JitterOptions",
    "LinearSvm",
    "Options",
    "Part",
    "PartSpec",
    "ReaderSpec",
    "Reading",
    "Region",
    "Rows",
    "Sample",
    "Shape",
    "Shapes",
    "Slot",
    "Source",
    "Task",
    "Taxonomy",
    "Views",
    "build_part",
    "coarsened",
    "fit_svms",
    "grouped_folds",
    "hookimpl",
    "join_maps",
    "log",
    "part_class",
    "progress",
    "resolve_slot",
    "sigmoid_weights",
    "softmax_weights",
    "warp",
]


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
