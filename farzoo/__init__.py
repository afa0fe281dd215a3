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
    from farzoo.api.predict import load, predict_on_ray, predict_tiles
    from farzoo.api.review import review
    from farzoo.api.serve import serve
    from farzoo.api.taxonomy import build_taxonomy, show_taxonomy
    from farzoo.api.train import train

# Any other function is in the module of its own name.
_MODULES = {
    "available": "describe",
    "build_taxonomy": "taxonomy",
    "check_plugin": "plugins",
    "load": "predict",
    "new_plugin": "plugins",
    "predict_on_ray": "predict",
    "predict_tiles": "predict",
    "show": "describe",
    "show_taxonomy": "taxonomy",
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
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"farzoo.api.{_MODULES.get(name, name)}"), name)


def __dir__() -> list[str]:
    return __all__
