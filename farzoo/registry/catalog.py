"""Finds the installed plugins, and what each of them offers."""

import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from typing import Any

import pluggy

from farzoo.errors import unknown_name
from farzoo.progress import log
from farzoo.registry import hooks
from farzoo.registry.specs import PartSpec, Signal, Spec

HOOKS = {
    "backbone": "farzoo_backbones",
    "head": "farzoo_heads",
    "relation": "farzoo_relations",
    "classifier": "farzoo_classifiers",
    "views": "farzoo_views",
    "sample": "farzoo_datasets",
}
_SIGNALS: dict[str, set[tuple[Signal, Signal]]] = {
    "backbone": {("images", "maps")},
    "head": {("maps", "vector"), ("maps", "per-label")},
    "relation": {("per-label", "per-label")},
    "classifier": {("vector", "scores"), ("per-label", "scores")},
    "views": {("images", "images")},
}


@dataclass(frozen=True)
class Plugin:
    name: str
    package: str
    version: str


@dataclass(frozen=True)
class Entry:
    """A part, sample or recipe, and where it comes from."""

    kind: str
    name: str
    plugin: Plugin
    value: Any
    """A `Spec`, or a recipe's table."""


@dataclass
class Catalog:
    plugins: list[Plugin] = field(default_factory=list)
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def of_kind(self, kind: str) -> dict[str, Entry]:
        return {name: entry for (its_kind, name), entry in self.entries.items() if its_kind == kind}

    def find(self, kind: str, name: str) -> Entry:
        if entry := self.entries.get((kind, name)) or self.entries.get((kind, name.lower())):
            return entry
        raise unknown_name(kind, name, self.of_kind(kind))

    def add(self, plugin: Plugin, module: object) -> None:
        """Takes all that a plugin offers, except under names that are taken. Takes nothing if it raises."""
        for entry in list(_offers(plugin, module)):
            if (holder := self.entries.setdefault((entry.kind, entry.name), entry)) is not entry:
                log.warning(
                    f"Plugin '{plugin.name}' offers the {entry.kind} '{entry.name}', "
                    f"but '{holder.plugin.name}' has that name. The first one is kept."
                )
        self.plugins.append(plugin)


def _offers(plugin: Plugin, module: object) -> Iterator[Entry]:
    # A manager for each plugin, so that every result and every failure has a known origin.
    manager = pluggy.PluginManager("farzoo")
    manager.add_hookspecs(hooks)
    manager.register(module, plugin.name)
    manager.check_pending()
    for kind, hook in HOOKS.items():
        for specs in getattr(manager.hook, hook)():
            for spec in specs:
                _check_signals(kind, spec)
                yield Entry(kind, spec.name, plugin, spec)
    for recipes in manager.hook.farzoo_recipes():
        yield from (Entry("recipe", name, plugin, table) for name, table in recipes.items())


def _check_signals(kind: str, spec: Spec) -> None:
    if kind in _SIGNALS and not (isinstance(spec, PartSpec) and (spec.takes, spec.gives) in _SIGNALS[kind]):
        allowed = " or ".join(
            f"takes '{takes}' and gives '{gives}'" for takes, gives in sorted(_SIGNALS[kind])
        )
        raise ValueError(f"the {kind} '{spec.name}' must be a PartSpec that {allowed}")


class _BuiltInRecipes:
    @hooks.hookimpl
    def farzoo_recipes(self) -> Mapping[str, Any]:
        package = Path(__file__).parents[1]
        # A wheel holds the file inside the package, and a checkout beside it.
        places = (package / "zoo_registry.toml", package.parent / "zoo_registry.toml")
        return tomllib.loads(next(filter(Path.exists, places)).read_text(encoding="utf-8"))


@cache
def catalog() -> Catalog:
    """All that is installed. Our own plugins load first, so that no other can take their names."""
    found = Catalog()
    found.add(Plugin("core", "farzoo", version("farzoo")), _BuiltInRecipes())
    points = [
        (Plugin(point.name, point.dist.name, point.dist.version), point)
        for point in entry_points(group="farzoo")
        if point.dist
    ]
    for plugin, point in sorted(points, key=lambda pair: (pair[0].package != "farzoo", pair[0].name)):
        try:
            found.add(plugin, point.load())
        except Exception as error:
            log.warning(
                f"Plugin '{plugin.name}' failed to load and is left out: {type(error).__name__}: {error}"
            )
    return found
