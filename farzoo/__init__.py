"""Train, evaluate and run image classifiers. Each function loads on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farzoo.errors import FarzooError

if TYPE_CHECKING:
    from farzoo.api.calibrate import calibrate
    from farzoo.api.check import check
    from farzoo.api.compare import compare
    from farzoo.api.describe import available, show
    from farzoo.api.evaluate import evaluate
    from farzoo.api.explain import explain
    from farzoo.api.export import export
    from farzoo.api.fetch import fetch
    from farzoo.api.plugins import check_plugin, new_plugin
    from farzoo.api.predict import load
    from farzoo.api.ray import predict_on_ray
    from farzoo.api.review import review
    from farzoo.api.serve import serve
    from farzoo.api.taxonomy import build_taxonomy, show_taxonomy
    from farzoo.api.tiles import predict_tiles
    from farzoo.api.train import train

_MODULES = {
    "available": "describe",
    "build_taxonomy": "taxonomy",
    "calibrate": "calibrate",
    "check": "check",
    "check_plugin": "plugins",
    "compare": "compare",
    "evaluate": "evaluate",
    "explain": "explain",
    "export": "export",
    "fetch": "fetch",
    "load": "predict",
    "new_plugin": "plugins",
    "predict_on_ray": "ray",
    "predict_tiles": "tiles",
    "review": "review",
    "serve": "serve",
    "show": "describe",
    "show_taxonomy": "taxonomy",
    "train": "train",
}

__all__ = [
    "FarzooError",
    "available",
    "build_taxonomy",
    "calibrate",
    "check",
    "check_plugin",
    "compare",
    "evaluate",
    "explain",
    "export",
    "fetch",
    "load",
    "new_plugin",
    "predict_on_ray",
    "predict_tiles",
    "review",
    "serve",
    "show",
    "show_taxonomy",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"farzoo.api.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
