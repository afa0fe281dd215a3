"""Plugins' source, and commands, for the tests of this folder."""

from typer.testing import CliRunner

from farzoo.cli.app import app
from farzoo.registry.catalog import HOOKS

SIGNALS = {
    "backbone": ("images", "maps"),
    "head": ("maps", "vector"),
    "relation": ("per-label", "per-label"),
    "classifier": ("vector", "scores"),
    "views": ("images", "images"),
}


def hook(kind, name="mine", target="third_party.part:Mine", **changes):
    """A plugin that offers one part. `changes` holds the source of its spec's other arguments."""
    takes, gives = map(repr, SIGNALS[kind])
    spec = {"name": repr(name), "summary": "'A part'", "target": repr(target), "takes": takes, "gives": gives}
    arguments = ", ".join(f"{key}={value}" for key, value in (spec | changes).items())
    return (
        "from farzoo.parts import Options, PartSpec, hookimpl\n"
        f"@hookimpl\ndef {HOOKS[kind]}():\n    return [PartSpec({arguments})]\n"
    )


def farzoo(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result
