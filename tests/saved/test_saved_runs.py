"""A run folder that a released version has saved opens, whole, in every later one.

The folders are never made again. They are as that version wrote them, on `synthetic-data`, but for the data's
path in `run.json`. `unfinished-run` was stopped halfway through its second stage, and
`unfinished-run.history.csv` is the history that the same version gave without a stop.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import farzoo
from farzoo.cli.app import app
from tiny import as_flags, shrunk

SAVED = Path(__file__).parent / "format-1"


def command(*args):
    result = CliRunner().invoke(app, [*map(str, args), "--json"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def rows(table):
    with Path(table).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def splits(run):
    return {row["image"]: row["split"] for row in rows(run / "split.csv")}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def copy_run(name, data):
    run = shutil.copytree(SAVED / name, Path("released", name))
    request = (run / "run.json").read_text(encoding="utf-8")
    (run / "run.json").write_text(request.replace('"DATA"', json.dumps(str(data))), encoding="utf-8")
    return run


def assert_saved_scores(model, data):
    with np.load(SAVED / "finished-run/test-scores.npz") as saved:
        predictions = farzoo.load(model, device="cpu").predict([data / name for name in saved["names"]])
        scores = [list(prediction.scores.values()) for prediction in predictions]
        np.testing.assert_allclose(scores, saved["probabilities"], atol=5e-3)


@pytest.fixture
def data():
    return shutil.copytree(SAVED / "synthetic-data", Path("data").resolve())


@pytest.fixture
def run(data):
    """The finished run, which no command may change."""
    folder = copy_run("finished-run", data)
    before = contents(folder)
    yield folder
    assert contents(folder) == before


@pytest.mark.usefixtures("reports")
def test_eval_gives_the_saved_metrics_and_a_report(run):
    saved, measured = json.loads((run / "metrics.json").read_bytes()), command("eval", run, "--out", "eval")
    for key in ("model", "task", "split", "images", "labels", "left_out"):
        assert measured[key] == saved[key]
    assert {name: measured["metrics"][name] for name in saved["metrics"]} == pytest.approx(saved["metrics"])
    assert Path("eval/report.html").exists()


def test_predict_gives_the_saved_scores(run, data):
    assert_saved_scores(run, data)


def test_its_recipes_name_finds_it(run):
    shutil.copytree(run, "runs/fast/20270101-000000")
    assert farzoo.evaluate("fast", report=False)["model"] == farzoo.evaluate(run, report=False)["model"]


def test_review_finds_a_wrong_label(run, data):
    assert splits(run)["000.png"] == "train"
    labels = data / "labels.csv"
    labels.write_text(labels.read_text().replace("000.png,blue", "000.png,green;red"))
    command("review", run, "--out", "review")
    assert Path(rows("review/review.csv")[0]["image"]).name == "000.png"


@pytest.mark.parametrize("with_data", [False, True])
def test_calibrate_fits_on_the_saved_validation_split(run, data, with_data):
    source = ["--data", data] if with_data else []
    fitted = command("calibrate", run, *source, "--out", "new.safetensors", "--set=decision.threshold=0.3")
    assert fitted["images"] == list(splits(run).values()).count("val")
    assert set(fitted["thresholds"].values()) == {0.3}
    (prediction,) = farzoo.load("new.safetensors", device="cpu").predict(data / "001.png")
    assert max(prediction.scores, key=prediction.scores.get) == "green"


def test_export_gives_the_saved_scores(run, data):
    command("export", run, "--out", "model.onnx")
    assert_saved_scores("model.onnx", data)


def test_split_from_keeps_its_split(run, data):
    """With fewer images, which would otherwise be split anew."""
    header, *lines = (data / "labels.csv").read_text().splitlines()
    fewer = data / "fewer.csv"
    fewer.write_text("\n".join([header, *lines[7:]]))
    train = ["train", "fast", "--data", fewer, "--no-report", *as_flags(shrunk("fast"))]
    command(*train, "--out", "anew/run")
    command(*train, "--out", "kept/run", "--split-from", run)
    expected = dict(list(splits(run).items())[7:])
    assert splits(Path("kept/run")) == expected != splits(Path("anew/run"))


def test_resuming_a_finished_run_gives_its_metrics(run):
    assert command("train", "fast", "--out", run, "--resume")["model"] == "3520721a"


def test_resume_ends_as_the_released_version_would_have(data):
    run = copy_run("unfinished-run", data)
    command("train", "edge", "--out", run, "--resume", "--no-report", "--device", "cpu")
    assert splits(run) == splits(SAVED / "unfinished-run")
    history, unbroken = rows(run / "history.csv"), rows(SAVED / "unfinished-run.history.csv")
    for epoch, expected in zip(history, unbroken, strict=True):
        assert (epoch["stage"], epoch["epoch"]) == (expected["stage"], expected["epoch"])
        assert float(epoch["val_loss"]) == pytest.approx(float(expected["val_loss"]), abs=2e-4)
    # A run that started again would give the same losses, but not the checkpoint's record of its first epoch.
    assert history[0]["seconds"].encode() in (SAVED / "unfinished-run/checkpoint.safetensors").read_bytes()
    assert farzoo.load(run, device="cpu").labels == ("blue", "green", "red")
