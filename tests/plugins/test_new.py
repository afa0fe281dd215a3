import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from farzoo import new_plugin
from plugins.making import farzoo


@pytest.mark.parametrize(
    ("name", "said"),
    [
        *(
            (name, "cannot be")
            for name in ("", "../up", "a/b", "Acme", "2d", "a b", "a-", "a\n", "é", "a" * 41)
        ),
        ("class", "a keyword"),
        ("json", "the Python module 'json'"),
        ("farzoo-farnet", "the Python module 'farzoo_farnet'"),
        ("baselines", "an installed plugin"),
        ("fast", "the recipe 'fast'"),
        ("arl", "the relation 'arl'"),
    ],
)
def test_a_name_that_cannot_work_is_refused_and_nothing_is_written(name, said):
    assert said in farzoo("plugin", "new", name, code=2).stderr
    assert not list(Path().iterdir())


def test_nothing_is_overwritten():
    Path("acme").mkdir()
    Path("acme/README.md").write_text("mine")
    assert "already exists" in farzoo("plugin", "new", "acme", code=2).stderr
    assert [path.read_text() for path in Path("acme").iterdir()] == ["mine"]


@pytest.mark.parametrize("name", ["my-parts", "my_parts", "farzoo-my-parts"])
def test_one_folder_is_written_whose_entry_point_has_the_name(name):
    assert json.loads(farzoo("plugin", "new", name, "--json").stdout)["folder"] == name
    assert list(Path().iterdir()) == [Path(name)]
    project = tomllib.loads(Path(name, "pyproject.toml").read_text())["project"]
    assert (project["name"], project["entry-points"]) == (
        "farzoo-my-parts",
        {"farzoo": {name: "farzoo_my_parts"}},
    )
    assert Path(name, "src/farzoo_my_parts/py.typed").is_file()


@pytest.mark.parametrize("words", [["check", "--select=B,E,F,I"], ["format", "--check"]])
def test_the_written_code_passes_ruff(words):
    command = [sys.executable, "-m", "ruff", *words]
    result = subprocess.run(command, cwd=new_plugin("acme"), capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
