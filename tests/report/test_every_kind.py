"""The report is drawn for every kind of model. A head or a classifier is tested by being registered."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import farzoo
from farzoo.registry.catalog import catalog
from tiny import NETWORK, draw_balanced, picture, shrunk

HEADS, CLASSIFIERS = (
    {name: entry.value for name, entry in catalog().of_kind(kind).items()} for kind in ("head", "classifier")
)


def covering_models():
    """Few models that have every classifier among them, and every head on each task that it serves."""
    models = [
        (head, classifier, task)
        for head, classifier in product(HEADS, CLASSIFIERS)
        for task in HEADS[head].tasks
        if HEADS[head].gives == CLASSIFIERS[classifier].takes and task in CLASSIFIERS[classifier].tasks
    ]
    covered = set()
    while models := [model for model in models if not {model[1], model[::2]} <= covered]:
        model = max(models, key=lambda model: len({model[1], model[::2]} - covered))
        covered |= {model[1], model[::2]}
        yield model


@pytest.fixture(scope="module")
def mislabelled(tmp_path_factory):
    """One test image has another's label, so that every model has a mistake to show and explain."""
    folder = draw_balanced(tmp_path_factory.mktemp("mislabelled"), "single-label", train=15, val=6, test=3)
    picture(np.random.default_rng(1), ["blue"]).save(folder / "023.png")
    return folder


def page(folder):
    return Path(folder, "report.html").read_text(encoding="utf-8")


def plots(folder):
    return {plot.stem for plot in Path(folder, "plots").iterdir()}


@pytest.mark.parametrize(("head", "classifier", "task"), list(covering_models()))
def test_each_head_classifier_and_task(head, classifier, task, mislabelled):
    parts = {"head.part": head, "classifier.part": classifier, "data.task": task}
    settings = shrunk("fast", **parts)
    run = farzoo.train("fast", mislabelled, settings=settings, device="cpu")
    assert {"calibration", "confusion", "curves"} <= plots(run)
    assert "data:image/jpeg" in page(run)
    assert ("The heat map of" in page(run)) != ("has no heat maps" in page(run))


def test_an_export(mislabelled):
    farzoo.evaluate(Path(__file__).parents[1] / "saved/format-2/farnet.onnx", mislabelled, out="measured")
    assert {"calibration", "confusion", "curves"} <= plots("measured")
    assert "has no heat maps" in page("measured")


def test_an_empty_test_split(mislabelled):
    Path("few.csv").write_text("image,labels\n000.png,blue\n001.png,green\n")
    settings = shrunk("fast", **{"data.images": mislabelled})
    run = farzoo.train("fast", "few.csv", settings=settings, device="cpu")
    assert run.metrics["images"] == 0
    assert plots(run) == {"loss"}
    assert "too few images or groups for a test split" in page(run)


def test_a_multi_label_comparison_over_seeds(defects):
    recipes = ["jujube-inception", "fast"]
    settings = {"backbone": dict(NETWORK), "image_size": 48, "precision": "fp32", "training.epochs": 1}
    farzoo.compare(recipes, defects, out="study", settings=settings, seeds=2, device="cpu")
    assert {"intervals", *(f"{recipe}-curves" for recipe in recipes)} <= plots("study")
    assert all(recipe in page("study") for recipe in recipes)


def test_a_failure_in_drawing_fails_a_test(mislabelled, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *args, **keywords: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        farzoo.train("fast", mislabelled, settings=shrunk("fast"), device="cpu")
