import csv
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import farzoo
import farzoo.data.read
from farzoo import FarzooError
from farzoo.parts import Part
from farzoo.training.loop import TrainingLoop
from tiny import NETWORK, draw_defects, picture, shrunk


def train(data, recipe="jujube-farnet", seed=0, **settings):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    return farzoo.train(recipe, data, settings=shrunk(recipe, **settings), seed=seed, device="cpu")


def model_bytes(run):
    return (run.folder / "model.safetensors").read_bytes()


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_farnet_learns_through_four_stages(defects):
    run = train(defects, epochs_scale=6, training__batch_size=8)
    assert run.metrics["metrics"]["map"] > 0.95
    stages = dict.fromkeys(row["stage"] for row in table(run.folder / "history.csv"))
    assert list(stages) == ["backbone", "head", "relation", "all"]
    assert not (run.folder / "checkpoint.safetensors").exists()


def test_a_seed_repeats_exactly_with_a_warm_cache_and_never_moves_the_split(defects):
    first, again, other = train(defects), train(defects), train(defects, seed=1)
    assert model_bytes(first) == model_bytes(again) != model_bytes(other)
    assert table(first.folder / "split.csv") == table(other.folder / "split.csv")


def test_each_stage_changes_only_what_it_names(defects, monkeypatch):
    changed, original = {}, TrainingLoop.train_epoch

    def watched(self, epoch, advance):
        before = {name: tensor.clone() for name, tensor in self.plan.pipeline.state_dict().items()}
        loss = original(self, epoch, advance)
        after = self.plan.pipeline.state_dict()
        changed[self.plan.name] = {name for name in before if not torch.equal(before[name], after[name])}
        return loss

    monkeypatch.setattr(TrainingLoop, "train_epoch", watched)
    train(defects)
    slots = {stage: {name.split(".")[0] for name in names} for stage, names in changed.items()}
    assert slots == {
        "backbone": {"backbone", "classifier"},
        "head": {"head", "classifier"},
        "relation": {"relation"},
        "all": {"backbone", "head", "relation", "classifier"},
    }
    assert not any(
        name.startswith(("backbone.network.conv1", "backbone.network.bn1")) for name in changed["all"]
    )


def test_the_best_epoch_is_kept(defects, monkeypatch):
    original = TrainingLoop.train_epoch

    def ruinous_at_the_end(self, epoch, advance):
        loss = original(self, epoch, advance)
        if (self.plan.name, epoch) == ("all", self.plan.stage.epochs):
            self.plan.pipeline.classifier.scale.data *= -1
        return loss

    monkeypatch.setattr(TrainingLoop, "train_epoch", ruinous_at_the_end)
    run = train(defects, epochs_scale=2)
    scores = [float(row["val_score"]) for row in table(run.folder / "history.csv") if row["stage"] == "all"]
    assert scores[-1] < max(scores) - 0.1
    assert farzoo.evaluate(run, split="val", device="cpu")["metrics"]["map"] == pytest.approx(
        max(scores), abs=0.01
    )


def test_test_labels_have_no_say(tmp_path):
    lines = (draw_defects(tmp_path, 30) / "labels.csv").read_text().splitlines()[1:]
    weights = []
    for test_label in ("red", "blue;green"):
        rows = [f"{line},train" for line in lines[:24]] + [
            f"{line[:7]},{test_label},test" for line in lines[24:]
        ]
        (tmp_path / "labels.csv").write_text("\n".join(["image,labels,split", *rows]))
        weights.append(load_file(train(tmp_path).folder / "model.safetensors"))
    assert all(torch.equal(weights[0][name], weights[1][name]) for name in weights[0])


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_reduced_precision(defects, precision, any_precision):
    run = train(defects, precision=precision, epochs_scale=0.5)
    assert farzoo.evaluate(run, device="cpu")["metrics"] == pytest.approx(run.metrics["metrics"])


@pytest.mark.parametrize("count", [1, 2, 5, 17])
@pytest.mark.parametrize(
    "labels", [["red", ""], ["red;blue", "red", "blue"]], ids=["one label", "two labels"]
)
def test_very_small_sets_train(tmp_path, count, labels):
    random, rows = np.random.default_rng(0), ["image,labels"]
    for index in range(count):
        picture(random, labels[index % len(labels)]).save(tmp_path / f"{index}.png")
        rows.append(f"{index}.png,{labels[index % len(labels)]}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (prediction,) = farzoo.load(train(tmp_path, data__task="multi-label")).predict(tmp_path / "0.png")
    assert prediction.error is None


def test_old_images_keep_their_splits_when_more_are_added(tmp_path):
    before = table(train(draw_defects(tmp_path, 30), "fast").folder / "split.csv")
    after = table(train(draw_defects(tmp_path, 45), "fast").folder / "split.csv")
    assert [row["split"] for row in after[:30]] == [row["split"] for row in before]


def test_every_bad_file_is_listed_before_a_run_starts(defects, tmp_path):
    data = shutil.copytree(defects, tmp_path / "data")
    (data / "003.png").unlink()
    (data / "004.png").write_bytes(b"")
    with pytest.raises(FarzooError, match=r"(?s)003\.png.*004\.png"):
        train(data)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        (
            "jujube-farnet",
            {"stages__relation": False, "stages__all": False},
            "No stage trains the relation 'arl'",
        ),
        ("jujube-farnet", {"stages__backbone__learn": ["backbone"]}, "never trains its stand-in classifier"),
        ("jujube-inception", {"classifier__part": "linear-svm"}, "under a stand-in classifier"),
    ],
)
def test_stages_that_cannot_work_are_refused(defects, recipe, settings, message):
    settings = {key.replace("__", "."): value for key, value in settings.items()}
    with pytest.raises(FarzooError, match=message):
        farzoo.train(recipe, defects, settings={"backbone": dict(NETWORK), **settings})


def test_a_backbone_can_be_tuned_under_a_stand_in_for_a_fitted_classifier(classes):
    Path("tuned.toml").write_text("""
        extends = "forest-linear"
        [stages]
        fit = false
        [stages.tune]
        learn = ["backbone", "classifier"]
        backbone_depth = 0.5
        stand_ins = { head.part = "pool", classifier.part = "linear" }
        [stages.svm]
        learn = ["head", "classifier"]
    """)
    run = train(classes, "tuned.toml")
    assert farzoo.evaluate(run, device="cpu")["metrics"] == run.metrics["metrics"]
    assert run.metrics["metrics"]["accuracy"] > 0.6


@pytest.mark.parametrize("recipe", ["fast", "jujube-farnet"])
def test_a_run_parses_its_labels_once_and_builds_each_part_once(defects, monkeypatch, recipe):
    calls, settings, build, read = Counter(), shrunk(recipe), Part.__init__, farzoo.data.read.read_labels

    def building(part, *arguments):
        calls[type(part).__name__] += 1
        build(part, *arguments)

    def reading(*arguments):
        calls["labels"] += 1
        return read(*arguments)

    monkeypatch.setattr(Part, "__init__", building)
    monkeypatch.setattr("farzoo.data.read.read_labels", reading)
    run = farzoo.train(recipe, defects, settings=settings, device="cpu", report=False)
    counted = calls.copy()
    parts = farzoo.load(run, device="cpu").score.model.pipeline.parts.values()
    assert {counted[name] for name in ("labels", *(type(part).__name__ for part in parts))} == {1}
