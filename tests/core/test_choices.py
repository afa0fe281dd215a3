"""What is decided from the data and the clock, above the trainer."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import farzoo
from farzoo import FarzooError
from farzoo.data.detail import sizes_for_detail
from farzoo.data.input_spec import InputSpec
from farzoo.data.read import read_table
from farzoo.registry.resolve import resolve_recipe
from farzoo.runs.request import request_with_labels
from farzoo.training import selection
from farzoo.training.budget import Costs, StageCost, ever_shorter
from farzoo.training.loop import TrainingLoop
from tiny import shrunk

GENERAL = ["fast", "best", "edge"]


def recipe_of(run):
    return farzoo.load(run).record.recipe


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Sixteen classes, each a colour."""
    folder, random = tmp_path_factory.mktemp("many"), np.random.default_rng(0)
    for number in range(16):
        (folder / f"c{number}").mkdir()
        colour = [50 + 150 * (number & 1), 50 + 150 * (number >> 1 & 1), 30 + 60 * (number >> 2)]
        for index in range(6):
            pixels = np.uint8(colour + random.integers(-25, 25, (6, 6, 3)))
            Image.fromarray(pixels).resize((48, 48)).save(folder / f"c{number}" / f"{index}.png")
    return folder


@pytest.mark.parametrize("recipe", GENERAL)
def test_many_classes_are_fitted_in_one_go_unless_the_user_objects(recipe, many, classes):
    settings = shrunk(recipe, many_classes=True)
    del settings["many_classes"]
    run = farzoo.train(recipe, many, settings=settings, device="cpu")
    assert recipe_of(run).classifier["part"] == "lda"
    assert run.metrics["metrics"]["accuracy"] > 0.8
    for data, settings in ((classes, {}), (many, {"many_classes": "false"})):
        assert request_with_labels(recipe, data, settings, 0)[0].recipe.classifier["part"] == "label-pool"


def test_a_recipes_own_settings_win_over_its_parents_variant(many):
    Path("mine.toml").write_text('extends = "fast"\nimage_size = 96\nmany_classes.classifier.kin = 3')
    recipe = request_with_labels("mine.toml", many, {}, 0)[0].recipe
    assert (recipe.image_size, recipe.classifier["kin"]) == (96, 3)
    assert farzoo.show("mine.toml")["many_classes"]["classifier"]["part"] == "lda"


def draw_spots(folder, side):
    """Half of these 256-pixel images have a faint square of this side."""
    random, lines = np.random.default_rng(0), ["image,labels"]
    for index in range(100):
        ground = Image.fromarray(random.integers(100, 130, (16, 16), np.uint8)).resize((256, 256))
        pixels = np.array(ground) + random.integers(0, 12, (256, 256), np.uint8)
        top, left = random.integers(256 - side, size=2)
        pixels[top : top + side, left : left + side] += 70 * (index % 2)
        Image.fromarray(pixels).save(folder / f"{index}.png")
        lines.append(f"{index}.png,{'spot' if index % 2 else 'ok'}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.mark.parametrize(("side", "needy"), [(2, True), (48, False)])
def test_only_a_small_defect_asks_for_a_larger_input(side, needy, tmp_path):
    table = read_table(draw_spots(tmp_path, side))
    sizes = sizes_for_detail(table, np.full((100, 2), 256), InputSpec(height=48, width=48), 512)
    assert ("spot" in sizes) == bool(sizes) == needy
    assert all(72 <= height == width <= 256 for height, width in sizes.values())


def test_the_input_grows_only_for_a_label_learnt_badly_and_never_past_a_given_size(tmp_path, monkeypatch):
    data, settings = draw_spots(tmp_path, 2), shrunk("fast")

    def size(**more):
        return recipe_of(farzoo.train("fast", data, settings=settings | more, device="cpu")).image_size

    assert 72 <= size(largest_image_size=256)[0] <= 256
    assert size() == (48, 48)
    monkeypatch.setattr(selection, "_LEARNT_WELL", 0)
    assert size(largest_image_size=256) == (48, 48)


@pytest.mark.parametrize("recipe", [*GENERAL, "jujube-farnet", "forest-ontobag-paper"])
def test_each_shorter_plan_costs_no_more(recipe):
    stages = resolve_recipe(recipe).stages
    costs = Costs(dict.fromkeys(stages, StageCost(0.1, 0.2)), 0.1, train=500, val=100, novelty_examples=256)
    seconds = [costs.seconds(shorter) for shorter in ever_shorter(stages)]
    assert all(later <= earlier for earlier, later in pairwise(seconds))
    assert seconds[-1] < seconds[0] / 2


@pytest.fixture
def slow_machine(monkeypatch):
    """At 160 pixels, an epoch of tuning takes about an hour, and the frozen features ten minutes."""
    measure = selection.measure

    def slowly(plans, ctx):
        real, area = measure(plans, ctx), np.prod(ctx.images.spec.shape[1:]) / 160**2
        assert all(cost.step > 0 for cost in real.stages.values())
        costs = {"head": StageCost(12 * area, 0), "tune": StageCost(0, 90 * area)}
        return Costs(costs, 0, real.train, real.val, real.novelty_examples)

    monkeypatch.setattr(selection, "measure", slowly)


def limited(data, limit, **more):
    settings = shrunk("edge", **{"image_size": 160, "max_enlargement": 4, "stages.tune.epochs": 3})
    return farzoo.train("edge", data, settings=settings, time_limit=limit, device="cpu", **more)


@pytest.mark.parametrize(
    ("limit", "epochs", "shrinks"), [("9h", 3, False), ("1.5h", 1, False), (400, 0, True)]
)
def test_a_time_limit_takes_epochs_then_the_stage_then_pixels(limit, epochs, shrinks, defects, slow_machine):
    recipe = recipe_of(limited(defects, limit))
    assert getattr(recipe.stages.get("tune"), "epochs", 0) == epochs
    assert (recipe.image_size < (160, 160)) == shrinks


def test_a_limit_that_nothing_fits_is_refused_with_one_that_would(defects, slow_machine):
    with pytest.raises(FarzooError, match=r"--time-limit \d+m or more"):
        limited(defects, "20s", out="run")
    assert not Path("run").exists()
    with pytest.raises(FarzooError, match="90s, 10m"):
        limited(defects, "soon")


def test_a_resumed_run_keeps_its_choices(defects, slow_machine, monkeypatch):
    whole = limited(defects, "1.5h", out="whole")
    with monkeypatch.context() as patch:
        patch.setattr(TrainingLoop, "train_epoch", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            limited(defects, "1.5h", out="broken")
    monkeypatch.setattr(selection, "measure", None)
    resumed = limited(defects, "1.5h", out="broken", resume=True)
    assert resumed.metrics["model"] == whole.metrics["model"]


def test_rates_and_depths_must_fit_the_members(defects):
    with pytest.raises(FarzooError, match="lists 3 values, but the backbone has 2 members"):
        farzoo.train("best", defects, settings=shrunk("best", **{"stages.tune.backbone_lr": [1, 1, 1]}))
