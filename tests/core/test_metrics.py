import numpy as np
import pytest
from sklearn import metrics as reference

from farzoo.data.taxonomy import Taxonomy
from farzoo.evaluation.intervals import Scored, paired_difference, weighted_map
from farzoo.evaluation.metrics import measure
from farzoo.tasks import Task


def problem(seed, count=200, noise=1.0):
    targets = (np.random.default_rng(0).random((count, 3)) < 0.4).astype(np.int8)
    scores = (targets + np.random.default_rng(seed + 1).normal(0, noise, targets.shape)).round(1)
    names = np.arange(count).astype(str)
    return Scored(names, names, targets, scores.astype(np.float32))


def test_multi_label_metrics_are_scikit_learns():
    scored = problem(0)
    targets, scores, predicted = scored.targets, scored.probabilities, scored.probabilities > 0.5
    overall, per_label = measure(Task("multi-label"), "abc", targets, scores, predicted, None)
    assert overall == pytest.approx(
        {
            "map": reference.average_precision_score(targets, scores),
            "micro_f1": reference.f1_score(targets, predicted, average="micro"),
            "macro_f1": reference.f1_score(targets, predicted, average="macro"),
            "exact_match": reference.accuracy_score(targets, predicted),
        }
    )
    assert per_label["b"]["precision"] == pytest.approx(
        reference.precision_score(targets[:, 1], predicted[:, 1])
    )


def test_unknown_targets_and_absent_labels_count_for_nothing():
    targets = np.array([[1, 0], [0, 0], [-1, 0]], np.int8)
    scores = np.array([[0.8, 0.1], [0.2, 0.1], [0.9, 0.1]])
    overall, per_label = measure(Task("multi-label"), "ab", targets, scores, scores > 0.5, None)
    assert set(overall.values()) == {1.0}
    assert per_label["b"] == {"ap": None, "precision": None, "recall": None, "f1": None, "support": 0}


def test_single_label_metrics_by_hand():
    tree = Taxonomy(edges=(("a", "ab"), ("b", "ab"), ("ab", "root"), ("c", "root")))
    targets, predicted = np.eye(3, dtype=np.int8)[[0, 0, 0, 2]], np.eye(3, dtype=bool)[[0, 1, 2, 2]]
    overall, _ = measure(Task("single-label"), "abc", targets, predicted.astype(float), predicted, tree)
    assert overall["accuracy"] == 0.5
    assert overall["rmse"] == pytest.approx((5 / 4) ** 0.5)
    assert overall["tree_distance"] == (0 + 2 + 3 + 0) / 4
    assert overall["hierarchical_f1"] == pytest.approx(2 * (2 + 1 + 0 + 1) / (7 + 6))


@pytest.mark.parametrize("seed", range(3))
def test_resampled_map_is_scikit_learns_even_with_ties(seed):
    scored = problem(seed)
    weights = np.random.default_rng(seed).poisson(1, (4, 200)).astype(np.float32)
    expected = [
        reference.average_precision_score(scored.targets, scored.probabilities, sample_weight=w)
        for w in weights
    ]
    assert weighted_map(scored, weights) == pytest.approx(expected)


def test_the_paired_interval_tells_a_gain_from_noise():
    low, high = paired_difference(Task("multi-label"), [problem(0)], [problem(0)])
    assert 0 < high == -low < 0.02
    low, high = paired_difference(Task("multi-label"), [problem(0), problem(1)], [problem(2), problem(3)])
    assert low < 0 < high
    assert paired_difference(Task("multi-label"), [problem(0, noise=0.4)], [problem(1)])[0] > 0


def test_copies_within_a_group_do_not_narrow_the_interval():
    def repeated(scored):
        fields = (
            np.repeat(values, 5, axis=0) for values in (scored.groups, scored.targets, scored.probabilities)
        )
        return Scored(np.arange(1000).astype(str), *fields)

    once = paired_difference(Task("multi-label"), [problem(0)], [problem(1)])
    assert paired_difference(
        Task("multi-label"), [repeated(problem(0))], [repeated(problem(1))]
    ) == pytest.approx(once)
