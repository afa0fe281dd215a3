"""Every recipe exports, and a part that cannot is named."""

from pathlib import Path

import numpy as np
import pytest
import torch

import farzoo
from farzoo import FarzooError
from farzoo.evaluation.intervals import Scored
from farzoo.registry.catalog import catalog
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.tables import nest
from farzoo_baselines.linear import Linear
from tiny import NETWORK, shrunk

STEM = NETWORK | {"keep": 0.1}


def one_of_each():
    """A recipe for each set of parts and options. Converting is slow, so the networks are cut short."""
    recipes = {}
    for name in catalog().of_kind("recipe"):
        settings = shrunk(name)
        if "backbone" in settings:
            settings["backbone"] = STEM
        elif "backbone.members" in settings:
            resizing = STEM | {"name": "test_vit", "size": 32}
            settings["backbone.members"] = [STEM, resizing] if name in ("best", "forest-ontobag") else [STEM]
        if name == "forest-rf":
            settings["classifier.max_depth"] = 2
        parts = repr(resolve_recipe(name, nest(settings)).slots())
        recipes.setdefault(parts, pytest.param(name, settings, id=name))
    many_classes = shrunk("fast", many_classes=True, backbone=NETWORK | {"keep": 0.4, "read": [0.5]})
    return [*recipes.values(), pytest.param("fast", many_classes, id="many-classes")]


@pytest.mark.parametrize(("recipe", "settings"), one_of_each())
def test_the_file_gives_the_scores_that_training_ended_with(recipe, settings, defects, classes):
    data = classes if recipe.startswith("forest") or "many_classes" in settings else defects
    run = farzoo.train(recipe, data, settings=settings, device="cpu")
    assert farzoo.export(run, out="model.onnx")["check"]["from_files"]
    scored = Scored.load(run.folder / "test-scores.npz")
    predictions = farzoo.load("model.onnx").predict([data / name for name in scored.names])
    np.testing.assert_allclose(
        [list(one.scores.values()) for one in predictions], scored.probabilities, atol=5e-3
    )


def branching(self, features):
    return self.layer(features if features.sum() > 0 else -features)


def two_faced(self, features):
    return self.layer(features) + 5 * torch.compiler.is_exporting()


@pytest.mark.parametrize(("forward", "cause"), [(branching, "data-dependent"), (two_faced, "differ from")])
def test_a_part_that_cannot_be_exported_is_named(forward, cause, defects, monkeypatch, capfd):
    settings = shrunk("jujube-inception", backbone=STEM)
    run = farzoo.train("jujube-inception", defects, settings=settings, device="cpu")
    monkeypatch.setattr(Linear, "forward", forward)
    with pytest.raises(FarzooError, match=f"The classifier 'linear' cannot be exported: .*{cause}"):
        farzoo.export(run, out="model.onnx")
    assert not Path("model.onnx").exists()
    assert capfd.readouterr() == ("", "")
