import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from farzoo.cli.taxonomy import app


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture
def photos():
    for shade, name in enumerate(["Oak", "scots pine"]):
        Path("photos", name).mkdir(parents=True)
        Image.new("L", (8, 8), 200 * shade).save(Path("photos", name, "1.png"))
    return "photos"


@pytest.fixture
def trees(write):
    return write("trees.csv", "child,parent\noak,tree\npine,conifer\nfir,conifer\nconifer,tree\n")


def test_show_draws_a_shared_branch_once_and_markup_as_text(write):
    result = run("show", write("t.csv", "child,parent\na,top\nb,top\nc,a\nc,b\n[red]:oak:[/x],c\nalone,\n"))
    assert result.stdout.splitlines() == [
        "top",
        "├── a",
        "│   └── c",
        "│       └── [red]:oak:[/x]",
        "└── b",
        "    └── c (see above)",
        "alone",
    ]


def test_show_json(write):
    result = run("show", write("t.csv", "child,parent\noak,tree\nmoss,\n"), "--json")
    assert json.loads(result.stdout) == {
        "edges": [["oak", "tree"]],
        "roots": ["tree", "moss"],
        "nodes": ["tree", "oak", "moss"],
    }


def test_build_stops_for_a_map_then_writes_owl(photos, trees):
    command = ["build", photos, "--from", trees, "--out", "mine.owl"]
    stopped = run(*command)
    assert stopped.exit_code == 2
    assert "--map trees-map.csv" in stopped.stderr
    assert not Path("mine.owl").exists()

    table = Path("trees-map.csv")
    table.write_bytes(table.read_bytes().replace(b"scots pine,", b"scots pine,pine"))
    assert run(*command, "--map", table).exit_code == 0
    edges = json.loads(run("show", "mine.owl", "--json").stdout)["edges"]
    assert edges == [["conifer", "tree"], ["Oak", "tree"], ["scots pine", "conifer"]]


def test_build_takes_the_options_for_reading_data(photos, trees, write):
    write("sheet.csv", "image,guess,truth\nOak/1.png,pine,oak\nscots pine/1.png,oak,fir\n")
    options = ["--images", photos, "--set", "data.label_column=truth", "--json"]
    result = run("build", "sheet.csv", "--from", trees, "--out", "mine.owl", *options)
    assert json.loads(result.stdout)["edges"] == [["conifer", "tree"], ["fir", "conifer"], ["oak", "tree"]]


@pytest.mark.parametrize(
    ("out", "cause"), [("big.owl", "never overwritten"), ("mine.ttl", "End it with .owl")]
)
def test_build_refuses_a_wrong_destination(photos, write, out, cause):
    source = write("big.owl", "precious")
    result = run("build", photos, "--from", source, "--out", out)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert source.read_text() == "precious"


def test_any_hash_seed_gives_the_same_bytes_and_a_table_needs_no_heavy_import(trees):
    script = (
        "import sys, pathlib; from farzoo.data.taxonomy import load_taxonomy, write_owl\n"
        "taxonomy = load_taxonomy('trees.csv', ['oak', 'fir', 'pine'])\n"
        "assert not {'torch', 'rdflib', 'owlready2', 'sklearn'} & set(sys.modules)\n"
        "write_owl(taxonomy, pathlib.Path(sys.argv[1]))"
    )
    for seed in "12":
        subprocess.run(
            [sys.executable, "-c", script, seed], env=os.environ | {"PYTHONHASHSEED": seed}, check=True
        )
    assert Path("1").read_bytes() == Path("2").read_bytes()
