"""Finds the installed plugins, and what each of them offers."""

import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points, version
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import pluggy

from farzoo.errors import FarzooError, unknown_name
from farzoo.progress import log
from farzoo.registry import hooks
from farzoo.registry.specs import TASKS, DatasetSpec, Options, PartSpec, ReaderSpec, Signal

HOOKS = {
    "backbone": "farzoo_backbones",
    "head": "farzoo_heads",
    "relation": "farzoo_relations",
    "classifier": "farzoo_classifiers",
    "views": "farzoo_views",
    "sample": "farzoo_datasets",
    "reader": "farzoo_readers",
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

    def load(self) -> Any:
        """Imports the code that the spec names."""
        with _loading(f"The {self.kind} '{self.name}' of the plugin '{self.plugin.name}' failed to load"):
            return resolve_name(self.value.target)


@dataclass(frozen=True)
class Refusal:
    """Why a plugin, or one thing that it offers, is left out."""

    plugin: Plugin
    reason: str


@dataclass
class Catalog:
    plugins: list[Plugin] = field(default_factory=list)
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)
    refusals: list[Refusal] = field(default_factory=list)

    def of_kind(self, kind: str) -> dict[str, Entry]:
        return {name: entry for (its_kind, name), entry in self.entries.items() if its_kind == kind}

    def find(self, kind: str, name: str) -> Entry:
        if entry := self.entries.get((kind, name)) or self.entries.get((kind, name.lower())):
            return entry
        raise self.unknown(kind, name, self.of_kind(kind))

    def unknown(self, what: str, name: str, known: Iterable[str]) -> FarzooError:
        """The error for a name that does not exist. It may belong to a plugin that is left out."""
        causes = [f"This may be why: {refusal.reason}" for refusal in self.left_out()]
        return FarzooError("\n".join([str(unknown_name(what, name, known)), *causes]))

    def left_out(self) -> list[Refusal]:
        """The plugins that are installed, but of which nothing is used."""
        return [refusal for refusal in self.refusals if refusal.plugin not in self.plugins]

    def add(self, plugin: Plugin, load: Callable[[], object]) -> None:
        """Registers what a plugin offers, except under names that are taken, or nothing if it fails."""
        if namesake := next((other for other in self.plugins if other.name == plugin.name), None):
            return self._refuse(
                plugin,
                f"Plugin '{plugin.name}' of {plugin.package} is left out, since {namesake.package} "
                "has a plugin of that name. Rename its entry point.",
            )
        try:
            with _loading(f"Plugin '{plugin.name}' failed to load and is left out"):
                offers = list(_offers(plugin, load()))
        except FarzooError as error:
            return self._refuse(plugin, str(error))
        self.plugins.append(plugin)
        for entry in offers:
            # `find` forgives a user's capitals, so "ARL" would take the place of "arl".
            key = (entry.kind, entry.name)
            if holder := self.entries.get(key) or self.entries.get((entry.kind, entry.name.lower())):
                self._refuse(
                    plugin,
                    f"Plugin '{plugin.name}' offers the {entry.kind} '{entry.name}', but "
                    f"'{holder.plugin.name}' has that name. The first one is kept, so rename this one.",
                )
            else:
                self.entries[key] = entry

    def _refuse(self, plugin: Plugin, reason: str) -> None:
        self.refusals.append(Refusal(plugin, reason))
        log.warning(reason)


@contextmanager
def _loading(failure: str) -> Iterator[None]:
    """Runs a plugin's imports, which may neither end the process nor print among a command's results."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise FarzooError(f"{failure}: {type(error).__name__}: {error}") from error


def _offers(plugin: Plugin, module: object) -> Iterator[Entry]:
    # A manager for each plugin, so that every result and every failure has a known origin.
    manager = pluggy.PluginManager("farzoo")
    manager.add_hookspecs(hooks)
    manager.register(module, plugin.name)
    manager.check_pending()
    for kind, hook in HOOKS.items():
        for specs in getattr(manager.hook, hook)():
            for spec in specs:
                _check_spec(kind, spec)
                yield Entry(kind, spec.name, plugin, spec)
    for recipes in manager.hook.farzoo_recipes():
        for name, table in recipes.items():
            if not isinstance(table, Mapping) or not _all_text(name, table.get("summary", "")):
                raise TypeError(f"the recipe {name!r} must be a table, with text for its name and summary")
            yield Entry("recipe", name, plugin, table)


def _all_text(*values: object) -> bool:
    return all(isinstance(value, str) for value in values)


def _check_spec(kind: str, spec: Any) -> None:
    """Refuses now what would otherwise break `farzoo list`, or a command that does not use the part."""
    record: type[Any] = {"sample": DatasetSpec, "reader": ReaderSpec}.get(kind, PartSpec)
    if not isinstance(spec, record) or not _all_text(spec.name, spec.summary, spec.target):
        raise TypeError(
            f"{HOOKS[kind]} must return {record.__name__}s with text for name, summary and target"
        )
    what = f"the {kind} '{spec.name}'"
    if not (isinstance(spec.options, type) and issubclass(spec.options, Options)):
        raise TypeError(f"the options of {what} must be a subclass of Options")
    if not isinstance(spec, PartSpec):
        return
    if (spec.takes, spec.gives) not in _SIGNALS[kind]:
        allowed = (f"takes '{takes}' and gives '{gives}'" for takes, gives in sorted(_SIGNALS[kind]))
        raise ValueError(f"{what} must be a PartSpec that {' or '.join(allowed)}")
    if not spec.tasks or not set(spec.tasks) <= set(TASKS):
        raise ValueError(f"the tasks of {what} must be one or both of {TASKS}")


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
    found.add(Plugin("core", "farzoo", version("farzoo")), _BuiltInRecipes)
    loaders = {
        Plugin(point.name, point.dist.name, point.dist.version): point.load
        for point in entry_points(group="farzoo")
        if point.dist
    }
    for plugin in sorted(loaders, key=lambda one: (one.package != "farzoo", one.name, one.package)):
        found.add(plugin, loaders[plugin])
    return found
