"""Holds all that a plugin offers to its contract."""

from dataclasses import dataclass

from farzoo.errors import FarzooError
from farzoo.progress import progress
from farzoo.registry.catalog import Entry, catalog
from farzoo.registry.resolve import resolve_recipe


@dataclass(frozen=True)
class Verdict:
    """On one part, sample or recipe, or on the plugin as a whole."""

    kind: str
    name: str
    faults: list[str]
    """Each names the part, and says what is wrong and what to mend."""


def verdicts(plugin: str) -> list[Verdict]:
    found = catalog()
    installed = {one.name for one in found.plugins} | {one.plugin.name for one in found.refusals}
    if plugin not in installed:
        raise FarzooError(
            f"No plugin '{plugin}' is installed. Install it first, with: pip install -e FOLDER\n"
            f"Installed: {', '.join(sorted(installed))}"
        )
    entries = [entry for entry in found.entries.values() if entry.plugin.name == plugin]
    faults = [refusal.reason for refusal in found.refusals if refusal.plugin.name == plugin]
    if not entries and not faults:
        faults = [f"Plugin '{plugin}' offers nothing. Mark each of its hooks with @hookimpl."]
    results = [Verdict("plugin", plugin, faults)]
    with progress("Checking", len(entries)) as advance:
        for entry in entries:
            results.append(Verdict(entry.kind, entry.name, _faults(entry)))
            advance(1)
    return results


def _faults(entry: Entry) -> list[str]:
    try:
        if entry.kind == "recipe":
            resolve_recipe(entry.name)
            return []
        code = entry.load()
    except FarzooError as error:
        return [
            f"The recipe '{entry.name}' cannot be used: {error}" if entry.kind == "recipe" else str(error)
        ]
    if entry.kind == "sample":
        return []
    if entry.kind == "reader":
        lacking = [name for name in ("recognises", "read") if not callable(getattr(code, name, None))]
        return [f"The reader '{entry.name}' has no function `{name}`. Define it." for name in lacking]

    from farzoo.testing.parts import part_faults  # torch takes seconds to import, so a wrong name fails first

    return part_faults(entry)


def assert_conforms(plugin: str) -> None:
    """Fails a test, with every fault, if `farzoo plugin check` would fail this installed plugin."""
    __tracebackhide__ = True
    if faults := [fault for verdict in verdicts(plugin) for fault in verdict.faults]:
        raise AssertionError("\n".join(faults))
