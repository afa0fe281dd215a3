"""A recipe or a part is tested by being registered."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

import farzoo
from farzoo import FarzooError
from farzoo.evaluation.intervals import Scored
from farzoo.model.runtime import Runtime
from farzoo.model.storage import read_model
from farzoo.registry.catalog import catalog
from farzoo.registry.resolve import check_task, resolve_recipe
from farzoo.registry.tables import has_variant
from tiny import draw_balanced, shrunk

HEADS, RELATIONS, CLASSIFIERS = (
    {name: entry.value for name, entry in catalog().of_kind(kind).items()}
    for kind in ("head", "relation", "classifier")
)
HEADLINE = {"multi-label": "map", "single-label": "accuracy"}
LEARNT = 0.8
"""By chance, mAP is about 0.55 and accuracy 0.33."""
EPOCHS = {"jujube-farnet-paper": 7, "jujube-inception": 12, "jujube-vgg16": 20}
"""For each stage, if not 5. From random weights, these need more steps at their learning rates."""


def check_saved_model(run, data):
    """The loaded model gives the scores that training ended with, whatever the batch, and on any device."""
    scored = Scored.load(run.folder / "test-scores.npz")
    model, paths = farzoo.load(run, device="cpu"), [data / name for name in scored.names]
    together = [list(prediction.scores.values()) for prediction in model.predict(paths)]
    np.testing.assert_allclose(together, scored.probabilities, atol=1e-5)
    np.testing.assert_allclose(list(model.predict(paths[1])[0].scores.values()), together[1], atol=5e-3)

    # On the meta device, a tensor that a part made on the CPU raises, as it would on a GPU.
    on_meta = Runtime(torch.device("meta"), "fp32").place(read_model(run.folder / "model.safetensors").model)
    probabilities, novelty, *_ = on_meta(torch.empty(2, 3, 48, 48, dtype=torch.uint8, device="meta"))
    assert (probabilities.shape, novelty.shape) == ((2, 3), (2,))


def serves(recipe, many_classes, task):
    if many_classes and (task != "single-label" or not has_variant(recipe)):
        return False
    try:
        check_task(resolve_recipe(recipe, {"many_classes": many_classes}), task)
    except FarzooError:
        return False
    return True


USES = [use for use in product(catalog().of_kind("recipe"), (False, True), HEADLINE) if serves(*use)]


@pytest.fixture(scope="module")
def balanced(tmp_path_factory):
    """For each task, data with every label equally often in each split."""
    return {task: draw_balanced(tmp_path_factory.mktemp(task), task) for task in HEADLINE}


def he_initialise(convolution):
    """Stands in for AlexNet's pretrained weights. With no norms, PyTorch's default lets the signal vanish."""
    torch.nn.init.kaiming_normal_(convolution.weight)
    torch.nn.init.zeros_(convolution.bias)


def train_briefly(recipe, many_classes, data, seed=0):
    """With the recipe's own stages, optimiser, learning rates and augmentation, but small batches."""
    settings = shrunk(recipe, many_classes=many_classes)
    for stage in resolve_recipe(recipe, {"many_classes": many_classes}).stages:
        settings |= {f"stages.{stage}.epochs": EPOCHS.get(recipe, 5), f"stages.{stage}.batch_size": 6}
    with pytest.MonkeyPatch.context() as patch:
        if recipe == "jujube-alexnet":
            patch.setattr(torch.nn.Conv2d, "reset_parameters", he_initialise)
        return farzoo.train(recipe, data, settings=settings, seed=seed, device="cpu", report=False)


def test_no_recipe_is_left_out():
    assert {recipe for recipe, _, _ in USES} == set(catalog().of_kind("recipe"))


@pytest.mark.parametrize(("recipe", "many_classes", "task"), USES)
def test_recipe_learns(recipe, many_classes, task, balanced):
    run = train_briefly(recipe, many_classes, balanced[task])
    assert (run.metrics["task"], run.metrics["images"]) == (task, 30)
    assert run.metrics["metrics"][HEADLINE[task]] >= LEARNT
    check_saved_model(run, balanced[task])


def fits(head, relation, classifier):
    return HEADS[head].gives == CLASSIFIERS[classifier].takes and (
        not relation or HEADS[head].gives == "per-label"
    )


def train_pairing(head, relation, classifier, data):
    Path("pairing.toml").write_text(f"""
        image_size = 48
        precision = "fp32"
        backbone = {{ part = "timm", name = "test_resnet", pretrained = false }}
        head.part = "{head}"
        relation.part = "{relation or "none"}"
        classifier.part = "{classifier}"
        stages.all = {{ learn = ["head", "relation", "classifier"], epochs = 1 }}
    """)
    return farzoo.train("pairing.toml", data, device="cpu", report=False)


PAIRINGS = list(product(HEADS, [None, *RELATIONS], CLASSIFIERS))


@pytest.mark.parametrize(
    ("head", "relation", "classifier", "task"),
    [
        (head, relation, classifier, task)
        for head, relation, classifier in PAIRINGS
        for task in HEADS[head].tasks
        if fits(head, relation, classifier) and task in CLASSIFIERS[classifier].tasks
    ],
)
def test_pairing(head, relation, classifier, task, defects, classes):
    data = defects if task == "multi-label" else classes
    check_saved_model(train_pairing(head, relation, classifier, data), data)


def test_pairings_that_cannot_work_are_refused_before_the_data_is_opened():
    refused = [pairing for pairing in PAIRINGS if not fits(*pairing)]
    assert refused
    for pairing in refused:
        with pytest.raises(FarzooError, match=r"takes .*, but the .* gives"):
            train_pairing(*pairing, "no such folder")
