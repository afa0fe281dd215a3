"""Every recipe exports, and a part that cannot is named."""

import numpy as np
import pytest
import torch

import farzoo
from farzoo import FarzooError
from farzoo.evaluation.intervals import Scored
from farzoo.exporting.tracing import convert
from farzoo.model.storage import read_model
from farzoo.registry.catalog import catalog
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.tables import nest
from farzoo_farnet.label_pool import LabelPool
from tiny import NETWORK, shrunk

SMALL = {"forest-rf": {"classifier.trees": 3}, "jujube-cnn-rnn": {"classifier.max_labels": 2}}


def one_of_each():
    """A recipe for each set of parts and options. Converting a network is slow, so few have an ensemble."""
    recipes = {}
    for name in catalog().of_kind("recipe"):
        settings = shrunk(name) | SMALL.get(name, {})
        if name.startswith("forest") and name != "forest-ontobag":
            settings["backbone.members"] = [NETWORK | {"keep": 0.1}]
        recipes.setdefault(
            repr(resolve_recipe(name, nest(settings)).slots()), pytest.param(name, settings, id=name)
        )
    return list(recipes.values())


@pytest.mark.parametrize(("recipe", "settings"), one_of_each())
def test_the_file_gives_the_scores_that_training_ended_with(recipe, settings, defects, classes):
    data = classes if recipe.startswith("forest") else defects
    run = farzoo.train(recipe, data, settings=settings, device="cpu")
    assert farzoo.export(run, out="model.onnx")["check"]["from_files"]
    scored = Scored.load(run.folder / "test-scores.npz")
    predictions = farzoo.load("model.onnx").predict([data / name for name in scored.names])
    np.testing.assert_allclose(
        [list(one.scores.values()) for one in predictions], scored.probabilities, atol=5e-3
    )


def branching(self, features):
    return features.mean(2) if features.sum() > 0 else -features.mean(2)


def two_faced(self, features):
    return features.mean(2) + torch.compiler.is_exporting()


@pytest.mark.parametrize(("forward", "cause"), [(branching, "data-dependent"), (two_faced, "differ from")])
def test_a_part_that_cannot_be_exported_is_named(forward, cause, trained, monkeypatch, capfd):
    monkeypatch.setattr(LabelPool, "forward", forward)
    model = read_model(trained.folder / "model.safetensors").model
    with pytest.raises(FarzooError, match=f"The classifier 'label-pool' cannot be exported: .*{cause}"):
        convert(model, np.random.default_rng(0).integers(256, size=(3, 48, 48, 3), dtype=np.uint8))
    assert capfd.readouterr() == ("", "")
