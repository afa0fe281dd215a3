"""What `train`, `eval` and `compare` write."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import farzoo
from farzoo.cli.app import app
from farzoo.reports import plots
from tiny import as_flags, shrunk


def run(*args, code=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_train_draws_every_plot_and_heat_maps(farnet, odd_data):
    drawn = {plot.stem for plot in (farnet.folder / "plots").iterdir()}
    assert drawn == {"calibration", "confidence", "confusion", "curves", "label-weights", "loss"}
    page = (farnet.folder / "report.html").read_text(encoding="utf-8")
    assert "The heat map of" in page
    assert "Split 3:1:1" in page
    assert "Synthetic" not in page
    assert str(odd_data) not in page


@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
def test_a_failure_in_drawing_leaves_the_model(defects, monkeypatch, caplog, failure):
    def fail(*args):
        raise failure

    monkeypatch.setattr(plots, "curves", fail)
    monkeypatch.delenv("FARZOO_STRICT_REPORTS")
    flags = as_flags(shrunk("fast"))
    run("train", "fast", "--data", defects, "--out", "run", *flags, code=0 if failure is MemoryError else 130)
    assert ("The report could not be drawn" in caplog.text) == (failure is MemoryError)
    assert not Path("run/report.html").exists()
    assert farzoo.load("run").labels == ("blue", "green", "red")


def test_eval_writes_beside_a_run_and_never_into_it(farnet):
    result = run("eval", farnet.folder, "--json")
    (folder,) = Path("runs/eval").iterdir()
    assert str(folder) in result.stderr
    assert json.loads((folder / "metrics.json").read_text()) == json.loads(result.stdout)
    assert "The heat map of" in (folder / "report.html").read_text(encoding="utf-8")
    assert "never overwrites" in run("eval", farnet.folder, "--out", farnet.folder, code=2).stderr

    run("eval", farnet.folder, "--no-report")
    run("eval", farnet.folder, "--no-report", "--out", "plain")
    assert list(Path("runs/eval").iterdir()) == [folder]
    assert [file.name for file in Path("plain").iterdir()] == ["metrics.json"]


def test_eval_goes_on_where_it_cannot_write(farnet):
    Path("runs").touch()
    result = run("eval", farnet.folder, "--json")
    assert json.loads(result.stdout)["images"] == farnet.metrics["images"]
    assert "--out" in result.stderr


def test_compare_draws_one_report(classes):
    recipes, settings = ["forest-ontobag", "forest-tree"], shrunk("forest-tree")
    farzoo.compare(recipes, classes, out="study", settings=settings, report=False)
    assert not list(Path("study").rglob("*.html"))
    farzoo.compare(recipes, classes, out="study", settings=settings, resume=True)
    assert list(Path("study").rglob("*.html")) == [Path("study/report.html")]
    drawn = {plot.stem for plot in Path("study/plots").iterdir()}
    assert drawn == {"intervals", *(f"{name}-{kind}" for name in recipes for kind in ("curves", "confusion"))}
    assert "95% interval" in Path("study/report.html").read_text(encoding="utf-8")


def test_a_classifier_without_heat_maps(classes):
    tree = farzoo.train("forest-tree", classes, settings=shrunk("forest-tree"), report=False)
    assert not (tree.folder / "report.html").exists()
    assert "has no heat maps" in run("explain", tree.folder, classes / "red", code=2).stderr
    assert not Path("runs/explain").exists()

    test = [line for line in (tree.folder / "split.csv").read_text().splitlines() if ",test" in line]
    mislabelled = Path("other", "green" if "green/" not in test[0] else "red", "0.png")
    mislabelled.parent.mkdir(parents=True)
    mislabelled.write_bytes((classes / test[0].split(",")[0]).read_bytes())
    Path("other/labels.csv").write_text(
        f"image,label\n{mislabelled.relative_to('other')},{mislabelled.parent.name}\n"
    )
    farzoo.evaluate(tree, "other", out="measured")
    page = Path("measured/report.html").read_text(encoding="utf-8")
    assert "has no heat maps" in page
    assert page.count("data:image/jpeg") == 1
