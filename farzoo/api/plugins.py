"""`plugin new` and `plugin check`: start a plugin, and hold it to its contract."""

import keyword
import re
from dataclasses import asdict
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from string import Template
from typing import Any

from farzoo.errors import FarzooError
from farzoo.files import write_text
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import SLOTS
from farzoo.testing.conformance import verdicts

_TEMPLATES = Path(__file__).parents[1] / "plugin_template"
_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_LONGEST_NAME = 40


def new_plugin(name: str, parent: str | Path = ".") -> Path:
    """Writes the folder `name` in `parent`: a package with a part of each kind, a recipe and tests."""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name):
        raise FarzooError(
            f"'{name}' cannot be a plugin's name. Use up to {_LONGEST_NAME} small letters, digits and "
            "hyphens, starting with a letter, as in my-parts."
        )
    folder = Path(parent, name)
    if folder.exists() or folder.is_symlink():
        raise FarzooError(f"{folder} already exists, and is left as it is. Choose another name.")
    package = f"farzoo-{name.removeprefix('farzoo-')}".replace("_", "-")
    module = package.replace("-", "_")
    if holder := _holder(name, module):
        raise FarzooError(f"The name '{name}' is taken by {holder}. Choose another.")

    words = {"name": name, "package": package, "module": module, "farzoo_version": version("farzoo")}
    folder.mkdir(parents=True)
    for template in _TEMPLATES.rglob("*.tmpl"):
        steps = template.relative_to(_TEMPLATES).with_suffix("").parts
        text = Template(template.read_text(encoding="utf-8")).substitute(words)
        write_text(folder.joinpath(*(module if step == "module" else step for step in steps)), text)
    return folder


def _holder(name: str, module: str) -> str | None:
    """What already goes by one of the names that the new plugin would use."""
    if keyword.iskeyword(name):
        return "a keyword of Python"
    found = catalog()
    if name in {plugin.name for plugin in (*found.plugins, *(one.plugin for one in found.refusals))}:
        return "an installed plugin"
    wanted = {name, *(f"{name}-{slot}" for slot in SLOTS)}
    for kind, taken in found.entries:
        if taken in wanted:
            return f"the {kind} '{taken}'"
    # The folder counts too: Python takes any folder on its path for a package.
    return next((f"the Python module '{one}'" for one in (name, module) if find_spec(one)), None)


def check_plugin(name: str) -> dict[str, Any]:
    """Checks an installed plugin. Gives `passed`, and under `checked` each part's `name` and `faults`."""
    checked = verdicts(name)
    return {
        "plugin": name,
        "passed": not any(verdict.faults for verdict in checked),
        "checked": [asdict(verdict) for verdict in checked],
    }
