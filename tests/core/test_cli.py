import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.registry.catalog import Entry, catalog
from farzoo.registry.tables import nest, overlay, recipe_table
from tiny import as_flags, run_python, shrunk

FAST = as_flags(shrunk("fast"))


def farzoo(*args, code=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


LISTS_HEAVY_IMPORTS = """
import atexit, sys
atexit.register(lambda: print("heavy:", sorted({"torch", "sklearn", "numpy"} & set(sys.modules))))
from farzoo.cli import main
main()
"""


@pytest.mark.parametrize("args", [["--help"], ["list"], ["show", "jujube-farnet"], ["show", "ontobag"]])
def test_looking_around_imports_nothing_heavy(args):
    result = run_python(LISTS_HEAVY_IMPORTS, *args)
    assert result.returncode == 0
    assert result.stdout.endswith("heavy: []\n")


def test_list_as_json():
    kinds = {
        record["name"]: record["kind"] for record in json.loads(farzoo("list", "parts", "--json").stdout)
    }
    assert (kinds["timm"], kinds["farnet"], kinds["arl"], kinds["knn"]) == (
        "backbone",
        "head",
        "relation",
        "classifier",
    )


def test_train_eval_show_and_predict_by_the_recipes_name(defects):
    trained = json.loads(farzoo("train", "fast", "--data", defects, "--json", *FAST).stdout)
    assert trained == json.loads(next(Path("runs/fast").glob("*/metrics.json")).read_text())
    assert (trained["task"], trained["split"], trained["synthetic"]) == ("multi-label", "test", False)
    evaluated = farzoo("eval", "fast", "--json")
    assert json.loads(evaluated.stdout)["metrics"] == pytest.approx(trained["metrics"])
    assert str(defects) in evaluated.stderr
    assert (
        json.loads(farzoo("show", next(Path("runs/fast").iterdir()), "--json").stdout)["labels"]
        == trained["labels"]
    )

    Path("empty.jpg").touch()
    result = farzoo("predict", "fast", defects / "000.png", "empty.jpg", "absent.jpg", code=1)
    good, *bad = csv.DictReader(io.StringIO(result.stdout))
    assert list(good) == ["image", "labels", "review", "error", "model", "p:blue", "p:green", "p:red"]
    assert not good["error"]
    assert [(bool(row["error"]), row["review"], row["labels"], row["p:red"]) for row in bad] == [
        (True, "true", "", "")
    ] * 2
    (row,) = json.loads(farzoo("predict", "fast", defects / "000.png", "--json").stdout)
    assert list(row) == ["image", "labels", "scores", "review", "error", "model"]


def test_predict_replaces_earlier_predictions_but_no_other_file(defects):
    farzoo("train", "fast", "--data", defects, *FAST)
    for _ in range(2):
        farzoo("predict", "fast", defects, "--out", "rows.csv")
    assert len(Path("rows.csv").read_text().splitlines()) == 61
    labels = Path(shutil.copy(defects / "labels.csv", "."))
    farzoo("predict", "fast", defects, "--out", labels, code=2)
    assert labels.read_bytes() == (defects / "labels.csv").read_bytes()


def test_predict_shows_the_way_down_the_taxonomy(classes):
    farzoo(
        "train",
        "forest-ontobag",
        "--data",
        classes,
        *as_flags(
            shrunk("forest-ontobag", **{"backbone.members": "test_resnet", "backbone.pretrained": False})
        ),
    )
    (row,) = json.loads(farzoo("predict", "forest-ontobag", classes / "blue/0.png", "--json").stdout)
    scores = row["scores"]
    assert [step["node"] for step in row["path"]] == ["colour", "cold", "blue"]
    expected = [1, scores["blue"] + scores["green"], scores["blue"]]
    assert [step["probability"] for step in row["path"]] == pytest.approx(expected, abs=1e-5)
    assert (
        "colour 1.00 > cold" in farzoo("predict", "forest-ontobag", classes / "blue/0.png", "--path").stdout
    )


def test_eval_of_an_untrained_recipe_trains_on_the_sample_and_all_outputs_say_so(monkeypatch, defects):
    small = nest(shrunk("jujube-farnet", **{"sample.images": 30, "sample.size": 48}))
    entry = Entry("recipe", "small", catalog().plugins[0], overlay(recipe_table("jujube-farnet"), small))
    monkeypatch.setitem(catalog().entries, ("recipe", "small"), entry)
    first = farzoo("eval", "small", "--json")
    assert "no run yet" in first.stderr
    assert json.loads(first.stdout)["synthetic"] is True
    assert "synthetic" in farzoo("eval", "small").stdout
    assert "-synthetic" in farzoo("predict", "small", defects / "000.png").stdout


def test_labels_stay_text(defects, tmp_path):
    data = shutil.copytree(defects, tmp_path / "data")
    text = (
        (data / "labels.csv")
        .read_text()
        .replace("red", "[red]x[/b]")
        .replace("blue", "=1")
        .replace("green", "裂果")
    )
    (data / "labels.csv").write_text(text, encoding="utf-8")
    assert (
        "[red]x[/b]"
        in farzoo("train", "fast", "--data", data, "--set=decision.threshold=0.001", *FAST).stdout
    )
    (row,) = csv.DictReader(io.StringIO(farzoo("predict", "fast", data / "000.png").stdout))
    assert row["labels"] == "'=1;[red]x[/b];裂果"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["train", "fats"], "Did you mean 'fast'"),
        (["train", "fast"], "--data"),
        (["train", "fast", "--data", "nowhere"], "nowhere"),
        (["train", "fast", "--set", "oops"], "KEY=VALUE"),
        (["train", "fast", "--set", "data.shet=1"], "Did you mean 'data.sheet'"),
        (["eval", "fast"], "farzoo train fast"),
        (["predict", "nothing", "a.jpg"], "no model 'nothing'"),
        (["show", "arll"], "Did you mean 'arl'"),
        (["list", "part"], "Did you mean 'parts'"),
    ],
)
def test_a_mistake_exits_with_2_and_a_few_lines(args, message):
    result = farzoo(*args, code=2)
    assert message in result.stderr
    assert not result.stdout
    with pytest.raises(FarzooError):
        farzoo(*args, "--debug")


def test_an_absent_device(defects):
    assert (
        "Choose from: auto"
        in farzoo("train", "fast", "--data", defects, "--device=cuda:99", *FAST, code=2).stderr
    )


def test_compare_keeps_the_results_of_those_that_work_and_can_add_more(defects):
    Path("plain.toml").write_text('extends = "fast"\nhead.part = "pool"\nclassifier.part = "linear"')
    flags = ["--data", defects, "--out=study", "--seeds=2", *FAST]
    result = farzoo("compare", "fast", "forest-knn", "plain.toml", *flags, "--json", code=1)
    comparison = json.loads(result.stdout)
    assert list(comparison["failures"]) == ["forest-knn"]
    fast, plain = comparison["recipes"]
    assert (fast["seeds"], fast["difference"]) == (2, None)
    assert plain["difference"]["mean"] == pytest.approx(
        plain["metrics"]["map"]["mean"] - fast["metrics"]["map"]["mean"]
    )
    assert plain["difference"]["low"] <= plain["difference"]["high"]
    assert len({path.read_text() for path in Path("study").glob("*/split.csv")}) == 1
    assert "| plain |" in Path("study/comparison.md").read_text(encoding="utf-8")
    assert len(Path("study/comparison.csv").read_text(encoding="utf-8").splitlines()) == 3

    farzoo("compare", "fast", *flags, code=2)
    again = farzoo("compare", "fast", "plain.toml", *flags[2:], "--resume")
    assert again.stderr.count("already finished") == 4
    assert "95% interval" in again.stdout


def test_fetch_builds_every_member():
    flags = ["--set=backbone.members=test_resnet,test_vit", "--set=backbone.pretrained=false", "--json"]
    assert json.loads(farzoo("fetch", "forest-ontobag", *flags).stdout)["backbones"] == [
        "test_resnet",
        "test_vit",
    ]
