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
from tiny import shrunk

HEADS, RELATIONS, CLASSIFIERS = (
    {name: entry.value for name, entry in catalog().of_kind(kind).items()}
    for kind in ("head", "relation", "classifier")
)


def check_saved_model(run, data):
    """The loaded model gives the scores that training ended with, whatever the batch, and on any device."""
    scored = Scored.load(run.folder / "test-scores.npz")
    model, paths = farzoo.load(run, device="cpu"), [data / name for name in scored.names]
    together = [list(prediction.scores.values()) for prediction in model.predict(paths)]
    np.testing.assert_allclose(together, scored.probabilities, atol=1e-5)
    np.testing.assert_allclose(list(model.predict(paths[1])[0].scores.values()), together[1], atol=5e-3)

    # On the meta device, a tensor that a part made on the CPU raises, as it would on a GPU.
    on_meta = Runtime(torch.device("meta"), "fp32").place(read_model(run.folder / "model.safetensors").model)
    probabilities, novelty = on_meta(torch.empty(2, 3, 48, 48, dtype=torch.uint8, device="meta"))
    assert (probabilities.shape, novelty.shape) == ((2, 3), (2,))


@pytest.mark.parametrize("recipe", catalog().of_kind("recipe"))
def test_recipe(recipe, defects, classes):
    data = classes if recipe.startswith("forest") else defects
    check_saved_model(farzoo.train(recipe, data, settings=shrunk(recipe), device="cpu"), data)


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
    return farzoo.train("pairing.toml", data, device="cpu")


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
