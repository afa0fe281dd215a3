import json

import pytest

from farzoo import FarzooError
from farzoo.registry.catalog import catalog
from plugins.making import farzoo, hook
from tiny import run_python

RECIPES = "from farzoo.parts import hookimpl\n@hookimpl\ndef farzoo_recipes(): return "


def listed(result):
    return {(row["kind"], row["name"]): row["plugin"] for row in json.loads(result.stdout)}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_library", "No module named 'absent_library'"),
        ("def (", "SyntaxError"),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        (hook("head").replace("farzoo_heads", "farzoo_head"), "unknown hook 'farzoo_head'"),
        (hook("head", takes="'images'"), "takes 'maps'"),
        (hook("head", options="dict"), "subclass of Options"),
        (hook("head", tasks="'single-label'"), "one or both of"),
        (hook("head", summary="None"), "text for name, summary and target"),
        (hook("head") + RECIPES + "{'mine': 'fast'}", "must be a table"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_only_what_needs_it(install, source, cause):
    install("bad", source)
    install("good", hook("head", name="sound"), package="third_party_too")
    result = farzoo("list", "--json")
    assert "Plugin 'bad' failed to load" in result.stderr
    assert cause in result.stderr
    assert "bad" not in listed(result).values()
    assert listed(result)["head", "sound"] == "good"

    error = farzoo("train", "fast", "--set", "head.part=mine", code=2).stderr.partition("Error: ")[2]
    assert "Plugin 'bad' failed to load" in error
    assert cause in error


def test_printing_at_import_leaves_the_json_whole(install):
    install("loud", "print('Welcome')\n" + hook("head"))
    result = run_python("from farzoo.cli import main; main()", "list", "--json")
    assert (result.returncode, result.stderr) == (0, "Welcome\n")
    assert listed(result)["head", "mine"] == "loud"


@pytest.mark.parametrize(("kind", "name"), [("head", "pool"), ("head", "Pool"), ("recipe", "fast")])
def test_a_taken_name_replaces_nothing(install, kind, name):
    claim = hook(kind, name=name) if kind == "head" else RECIPES + f"{{{name!r}: {{}}}}\n"
    install("a", claim + hook("relation"))
    result = farzoo("list", "--json")
    assert f"Plugin 'a' offers the {kind} '{name}'" in result.stderr
    assert catalog().find(kind, name).plugin.package == "farzoo"
    assert listed(result)["relation", "mine"] == "a"


@pytest.mark.parametrize("name", ["farnet", "core"])
def test_a_plugin_with_the_name_of_another_is_left_out(install, name):
    install(name, hook("head"))
    result = farzoo("list", "--json")
    assert f"Plugin '{name}' of third_party is left out" in result.stderr
    assert ("head", "mine") not in listed(result)
    assert listed(result)["relation", "arl"] == "farnet"


def test_a_part_that_fails_to_import_is_worded_when_it_is_needed(install, capsys):
    install("lazy", hook("head"), part="print('Welcome'); raise SystemExit('no licence')")
    with pytest.raises(
        FarzooError, match="'mine' of the plugin 'lazy' failed to load: SystemExit: no licence"
    ):
        catalog().find("head", "mine").load()
    assert capsys.readouterr() == ("", "Welcome\n")
