import re
import runpy
import tomllib

import timm

from farzoo.registry.catalog import HOOKS, catalog
from farzoo.registry.resolve import resolve_recipe
from pages import ROOT

FOLDER = ROOT / "docs" / "reference"
LICENCES = (ROOT / "docs" / "licences.md").read_text(encoding="utf-8")


def test_the_reference_is_up_to_date():
    pages = runpy.run_path(str(FOLDER / "generate.py"))["pages"]()
    written = {path.name: path.read_text(encoding="utf-8") for path in FOLDER.glob("*.md")}
    stale = sorted(name for name in {*pages, *written} if pages.get(name) != written.get(name))
    assert not stale, f"Out of date: {', '.join(stale)}. Run: python docs/reference/generate.py"
    assert all(f"`{hook}`" in pages["hooks.md"] for hook in (*HOOKS.values(), "farzoo_recipes"))


def test_every_dependency_has_its_licence_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        needs for extra, needs in project["optional-dependencies"].items() if extra not in ("bench", "dev")
    ]
    names = {re.match(r"[\w-]+", need)[0] for needs in (project["dependencies"], *extras) for need in needs}
    assert {name for name in names - {"farzoo"} if f"`{name}`" not in LICENCES} == set()


def test_every_recipes_weights_have_their_licence_listed():
    own = [name for name, entry in catalog().of_kind("recipe").items() if entry.plugin.package == "farzoo"]
    backbones = [resolve_recipe(name).backbone for name in own]
    names = {
        one["name"] for backbone in backbones for one in backbone.get("members", [backbone]) if "name" in one
    }
    assert names
    for name in names:
        row = f"| `{name}` | {timm.models.get_pretrained_cfg(name).license} |"
        assert row.lower() in LICENCES.lower(), f"docs/licences.md needs the row: {row}"
