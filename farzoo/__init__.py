"""Train, evaluate and run image classifiers. Each function loads on first use, so importing is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from farzoo.errors import FarzooError

if TYPE_CHECKING:
    from farzoo.workflows.calibrate import calibrate
    from farzoo.workflows.check import check
    from farzoo.workflows.compare import compare
    from farzoo.workflows.describe import available, show
    from farzoo.workflows.evaluate import evaluate
    from farzoo.workflows.explain import explain
    from farzoo.workflows.export import export
    from farzoo.workflows.fetch import fetch
    from farzoo.workflows.models import load
    from farzoo.workflows.plugins import check_plugin, new_plugin
    from farzoo.workflows.review import review
    from farzoo.workflows.serve import serve
    from farzoo.workflows.spread import predict_on_ray
    from farzoo.workflows.taxonomy import build_taxonomy, show_taxonomy
    from farzoo.workflows.tiles import predict_tiles
    from farzoo.workflows.train import train

_WORKFLOWS = {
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
    "load": "models",
    "new_plugin": "plugins",
    "predict_on_ray": "spread",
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
    if name not in _WORKFLOWS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"farzoo.workflows.{_WORKFLOWS[name]}"), name)


def __dir__() -> list[str]:
    return __all__
