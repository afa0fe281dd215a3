from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import logit
from scipy.stats import norm

import farzoo
from farzoo import FarzooError
from farzoo.inference.decision import Decision, fit_decision, normal_label
from farzoo.model.calibration import Calibration
from farzoo.model.novelty import Novelty
from farzoo.registry.recipe import DecisionOptions
from farzoo.tasks import Task
from farzoo.tasks.thresholds import Validation, recall_bound
from tiny import draw_defects, shrunk


def honest_scores(count, labels=2, seed=0):
    """Log-odds, and targets that are drawn with just those probabilities."""
    generator = torch.Generator().manual_seed(seed)
    scores = 3 * torch.randn(count, labels, generator=generator)
    return scores, torch.bernoulli(scores.sigmoid(), generator=generator).to(torch.int8)


def test_calibration_undoes_overconfidence_and_a_label_with_no_examples_takes_the_shared_one():
    scores, targets = honest_scores(4000, 3)
    targets[:, 2] = -1
    calibration = Calibration(Task("multi-label"), 3)
    calibration.fit(2 * scores + 1, targets)
    assert (calibration(2 * scores + 1) - scores.sigmoid()).abs().max() < 0.06


def test_temperature_undoes_overconfidence():
    scores, _ = honest_scores(3000, 4)
    drawn = torch.multinomial(scores.softmax(1), 1, generator=torch.Generator().manual_seed(1))[:, 0]
    calibration = Calibration(Task("single-label"), 4)
    calibration.fit(3 * scores, torch.eye(4)[drawn])
    assert calibration.slope.tolist() == pytest.approx([1 / 3] * 4, rel=0.1)

    with_absent_class = Calibration(Task("single-label"), 5)
    drawn[:10] = 4
    with_absent_class.fit(torch.nn.functional.pad(3 * scores, (0, 1), value=-1e4), torch.eye(5)[drawn])
    assert with_absent_class.slope.tolist() == pytest.approx([1 / 3] * 5, rel=0.1)


def test_a_few_perfect_examples_do_not_make_a_model_certain():
    calibration = Calibration(Task("multi-label"), 1)
    calibration.fit(torch.tensor([[2.0], [2.0], [-2.0], [-2.0]]), torch.tensor([[1], [1], [0], [0]]))
    assert 0.6 < calibration(torch.tensor([[2.0]])) < 0.9


def decide(scores, targets, groups=None, task="multi-label", normal=None, chose_epoch=False, **options):
    probabilities = (scores.sigmoid() if task == "multi-label" else scores.softmax(1)).numpy()
    groups = np.arange(len(scores)) if groups is None else groups
    labels = "abcd"[: scores.shape[1]]
    held_out = probabilities, targets.numpy(), groups
    return fit_decision(
        DecisionOptions(**options), Task(task), Validation(labels, normal, *held_out, chose_epoch)
    )


def test_a_rare_labels_threshold_stays_near_one_half():
    scores, targets = honest_scores(100)
    targets[:, 0] = 0
    targets[scores[:, 0].argmin(), 0] = 1
    assert 0.44 < decide(scores, targets).thresholds[0] <= 0.5


def test_the_claimed_recall_is_a_lower_bound():
    future, truth = honest_scores(50_000, 1, seed=999)
    held = []
    for seed in range(100):
        decision = decide(*honest_scores(400, 1, seed), min_recall=0.95)
        assert decision.recall_bounds["a"] >= 0.95
        held.append(
            decision.predicted(future.sigmoid().numpy())[truth.numpy() == 1].mean()
            >= decision.recall_bounds["a"]
        )
    assert np.mean(held) >= 0.9


@pytest.mark.parametrize("min_recall", [None, 0.9])
def test_the_claimed_recall_holds_though_its_images_chose_the_epoch(min_recall):
    """Twenty epochs are equally good, a fifth of their noise is their own, and the luckiest is kept."""
    random, targets, held = np.random.default_rng(0), (np.arange(300) < 100).astype(np.int8), []
    for _ in range(400):
        epochs = 3 * targets + random.normal(0, 0.8**0.5, 300) + random.normal(0, 0.2**0.5, (20, 300))
        ranked = targets[np.argsort(-epochs)]
        kept = epochs[(ranked * ranked.cumsum(axis=1) / np.arange(1, 301)).sum(axis=1).argmax()]
        scores = torch.from_numpy(3 * kept - 5.2)[:, None]
        decision = decide(scores, torch.from_numpy(targets)[:, None], chose_epoch=True, min_recall=min_recall)
        recall = norm.sf(logit(decision.thresholds[0]), loc=9 - 5.2, scale=3)
        held.append(recall >= decision.recall_bounds["a"])
    assert np.mean(held) >= 0.95


def test_too_few_groups_cannot_show_a_recall_and_say_how_many_could(caplog):
    scores, targets = honest_scores(400, 1)
    decision = decide(scores, targets, groups=np.arange(400) % 10, min_recall=0.98)
    assert decision.recall_bounds["a"] == pytest.approx(0.05**0.1) == recall_bound(10, 10, 0.05)
    assert decision.predicted(scores.sigmoid().numpy())[targets.numpy() == 1].all()
    assert "takes 149" in caplog.text


def test_min_recall_on_single_label_data_guards_the_good_class():
    scores, _ = honest_scores(2000, 3)
    drawn = torch.multinomial(scores.softmax(1), 1, generator=torch.Generator().manual_seed(1))[:, 0]
    plain, strict = (
        decide(
            scores, torch.eye(3, dtype=torch.int8)[drawn], task="single-label", normal=0, min_recall=wanted
        )
        for wanted in (None, 0.99)
    )
    assert plain.recall_bounds["any defect"] < 0.99 <= strict.recall_bounds["any defect"]
    assert (strict.predicted(scores.softmax(1).numpy()).sum(axis=1) == 1).all()


@pytest.mark.parametrize(
    ("labels", "rows", "named", "expected"),
    [
        (("Healthy", "rust"), [[1, 0], [0, 1]], "auto", 0),
        (("healthy", "rust"), [[1, 1], [0, 1]], "auto", None),
        (("good", "ok"), [[1, 0], [0, 1]], "auto", None),
        (("crack", "rust"), [[1, 0], [0, 1]], "auto", None),
        (("healthy", "rust"), [[1, 0], [0, 1]], "none", None),
        (("bad", "i.O."), [[1, 0], [0, 1]], "i.O.", 1),
    ],
)
def test_the_no_defect_label(labels, rows, named, expected):
    assert (
        normal_label(DecisionOptions(normal=named), Task("multi-label"), labels, np.array(rows)) == expected
    )


def test_in_a_conflict_the_defect_stands_and_no_verdict_goes_to_review():
    decision = Decision(task="multi-label", thresholds=(0.5, 0.5), normal=0, margin=0.5)
    probabilities = np.array([[0.99, 0.9], [0.99, 0.01], [0.01, 0.01], [0.99, 0.45]], np.float32)
    assert decision.predicted(probabilities).tolist() == [
        [False, True],
        [True, False],
        [False, False],
        [True, False],
    ]
    assert decision.needs_review(probabilities, np.zeros(4)).tolist() == [False, False, True, True]
    assert decision.needs_review(probabilities, np.full(4, 1.5)).all()


def test_copies_do_not_shrink_what_is_usual():
    generator = torch.Generator().manual_seed(0)
    usual, new = torch.nn.functional.normalize(4 + torch.randn(2, 100, 32, generator=generator), dim=2)
    novelty = Novelty(1)
    novelty.fit(usual.repeat(2, 1), torch.arange(100).repeat(2), 200)
    assert (novelty(new) > 1).float().mean() < 0.05
    assert (novelty(-new) > 1).all()


@pytest.fixture
def run(defects):
    return farzoo.train("fast", defects, settings=shrunk("fast", epochs_scale=5), device="cpu")


def test_a_covered_lens_goes_to_review(run):
    (prediction,) = farzoo.load(run).predict(Image.new("RGB", (48, 48)))
    assert prediction.novelty > 1
    assert prediction.review


def test_calibrate_needs_only_the_file_and_changes_only_the_decision(run, defects):
    alone = (run.folder / "model.safetensors").rename("alone.safetensors")
    same = farzoo.calibrate(alone, out="same.safetensors")
    assert same["model"] == run.metrics["model"]
    strict = farzoo.calibrate(alone, out="strict.safetensors", settings={"decision.threshold": 1e-6})
    before, after = (
        farzoo.load(file).predict(defects / "000.png")[0] for file in (alone, "strict.safetensors")
    )
    assert (after.labels, after.scores) == (["blue", "green", "red"], before.scores)
    assert set(strict["false_alarms"].values()) == {1.0}
    assert after.model == strict["model"] != before.model
    with pytest.raises(FarzooError, match="never overwritten"):
        farzoo.calibrate(alone, out=alone)
    with pytest.raises(FarzooError, match=r"decision\.KEY"):
        farzoo.calibrate(alone, out="x", settings={"image_size": 9})


def test_calibration_and_test_images_stay_apart_even_in_a_copy_of_the_data(run, defects, tmp_path):
    held_out = (run.folder / "split.csv").read_text().count(",val,")
    assert farzoo.calibrate(run, defects, out="own.safetensors")["images"] == held_out
    more = draw_defects(tmp_path, 70)
    assert farzoo.calibrate(run, more, out="more.safetensors")["images"] == held_out + 10
    unseen = farzoo.evaluate(Path("more.safetensors"), more)["images"]
    assert unseen == run.metrics["images"]


def test_validation_photos_of_a_training_object_prove_no_recall(defects):
    rows = (defects / "labels.csv").read_text().splitlines()[1:]
    marked = [f"{row},{('train', 'val', 'test')[place % 3]},{place // 3}" for place, row in enumerate(rows)]
    Path("leaky.csv").write_text("\n".join(["image,labels,split,group", *marked]))
    run = farzoo.train("fast", "leaky.csv", settings=shrunk("fast", **{"data.images": defects}), device="cpu")
    assert set(run.metrics["recall_bounds"].values()) == {0}


def test_an_unsure_prediction_names_the_node_that_it_is_sure_of(classes):
    model = farzoo.load(farzoo.train("fast", classes, settings=shrunk("fast"), device="cpu"))
    torn, sure = (
        model.prediction("x", np.array(scores), 0.5) for scores in ([0.5, 0.45, 0.05], [0.98, 0.01, 0.01])
    )
    assert (torn.labels, torn.sure_of, torn.review) == (["blue"], "cold", True)
    assert (sure.sure_of, sure.review) == (None, False)
