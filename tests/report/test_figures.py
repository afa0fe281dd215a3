"""The numbers in a report, against values worked out by hand or by scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, f1_score

from farzoo.evaluation.intervals import share_interval, weighted_macro_f1
from farzoo.evaluation.metrics import calibration_error, confusion
from farzoo.reports import examples, findings, outcomes
from farzoo.reports.page import percent
from farzoo.reports.tree import node_accuracies, tree_order

TREE = (("a", "x"), ("b", "y"), ("c", "x"), ("x", "top"), ("y", "top"))


def weaknesses(measured):
    line, confused = outcomes.inspection(measured), findings.most_confused(measured)
    return " ".join(
        findings.weaknesses(measured, measured.summary(), line, outcomes.review(measured), confused)
    )


def test_calibration_error_weighs_bins_by_their_known_pairs():
    targets = np.array([[1, 0], [0, 0], [1, -1]], np.int8)
    scores = np.array([[1.0, 0.05], [0.92, 0.05], [0.55, 0.99]])
    assert calibration_error(targets, scores) == pytest.approx((2 * 0.46 + 2 * 0.05 + 0.45) / 5)
    assert calibration_error(targets[:0], scores[:0]) is None


def test_confusion_and_resampled_f1_are_scikit_learns():
    random = np.random.default_rng(0)
    true, predicted, weights = random.integers(4, size=(3, 50))
    targets, given = np.eye(4, dtype=np.int8)[true], np.eye(4, dtype=bool)[predicted]
    np.testing.assert_array_equal(confusion(targets, given)[:-1, :-1], confusion_matrix(true, predicted))
    assert weighted_macro_f1(targets, given, weights[None].astype(np.float32)) == pytest.approx(
        f1_score(true, predicted, average="macro", sample_weight=weights)
    )


def test_confusion_of_several_labels():
    targets = np.array([[1, 0], [1, 1], [0, 0], [-1, 1]], np.int8)
    given = np.array([[0, 1], [0, 1], [1, 0], [1, 1]], bool)
    assert confusion(targets, given).tolist() == [[0, 1, 1], [0, 2, 0], [1, 0, 0]]


def test_a_rate_of_zero_is_not_certain():
    assert share_interval(np.zeros(100, bool), np.arange(100)) == pytest.approx((0, 0.0362), abs=1e-4)
    assert share_interval(np.ones(100, bool), np.arange(100) // 10) == pytest.approx((0.6915, 1), abs=1e-4)


def test_precision_falls_with_the_defect_rate(results):
    targets = [[1, 0]] * 60 + [[0, 1]] * 40 + [[-1, -1]]
    scores = [[0.9, 0.1]] * 57 + [[0.1, 0.9]] * 2 + [[0.1, 0.1]] + [[0.9, 0.1]] * 2 + [[0.1, 0.9]] * 39
    measured = results(targets, scores, ["crack", "good"], normal=1)
    line = outcomes.inspection(measured)
    assert (line.escapes.count, line.escapes.total, line.unreviewed_escapes) == (3, 60, 2)
    assert (line.false_rejects.count, line.false_rejects.total) == (2, 40)
    assert line.precision(line.own_prevalence) == pytest.approx(57 / 59)
    assert line.precision(0.01) == pytest.approx(0.0095 / (0.0095 + 0.0495))
    assert line.precision_range[0] < line.precision(0.01) < line.precision_range[1]
    assert "83.9% of the rejects would be good" in weaknesses(measured)
    review = outcomes.review(measured)
    assert (review.sent.count, review.wrong_if_sent.count, review.wrong_otherwise.count) == (1, 1, 4)


def test_no_false_reject_among_few_good_images_proves_little(results):
    targets = np.array([[1]] * 50 + [[0]] * 50)
    assert "up to 88.3% of the rejects" in weaknesses(results(targets, targets, ["crack"]))


def test_a_claimed_recall_is_questioned_only_beyond_noise(results):
    targets, scores = [[1]] * 100, [[0.9]] * 90 + [[0.1]] * 10
    assert "claims" not in weaknesses(results(targets, scores, ["crack"], bounds={"crack": 0.92}))
    assert "reaches 90.0%" in weaknesses(results(targets, scores, ["crack"], bounds={"crack": 0.99}))


def test_groups_widen_the_intervals(results):
    targets, scores = [[1, 0]] * 200, [[0.9, 0.1]] * 140 + [[0.1, 0.9]] * 60
    alone, grouped = (
        findings.headline_intervals(results(targets, scores, ["a", "b"], "single-label", groups=groups))
        for groups in (None, [str(row // 20) for row in range(200)])
    )
    assert grouped["accuracy"][0] < alone["accuracy"][0] < 0.7 < alone["accuracy"][1] < grouped["accuracy"][1]


def test_one_escape_in_twenty_allows_a_quarter(results):
    line = outcomes.inspection(results([[1]] * 20, [[0.9]] * 19 + [[0.1]], ["crack"]))
    assert line.escapes.interval == pytest.approx((0.0013, 0.2487), abs=1e-4)


def test_a_few_perfect_answers_prove_little(results):
    true = np.eye(3)[[0, 1, 2] * 4]
    measured = results(true, true, ["a", "b", "c"], "single-label", taxonomy=TREE)
    found = findings.headline_intervals(measured)
    assert found["accuracy"] == pytest.approx((0.025 ** (1 / 12), 1))
    assert found["tree_distance"] == pytest.approx((0, 4 * (1 - 0.025 ** (1 / 12))), abs=1e-3)
    assert 0.5 < found["macro_f1"][0] < found["accuracy"][0]
    assert "could be as low as 39.8%" in weaknesses(measured)


def test_each_node_has_its_accuracy(results):
    true, given = np.eye(3)[[0, 0, 2, 2, 1]], np.eye(3)[[0, 2, 2, 1, 1]]
    measured = results(true, given, ["a", "b", "c"], "single-label", taxonomy=TREE)
    (top,) = node_accuracies(measured)
    assert [(node.name, node.images, node.accuracy, node.exact) for node in (top, *top.children)] == [
        ("top", 5, 1, 0.6),
        ("x", 4, 0.75, 0.5),
        ("y", 1, 1, 1),
    ]
    assert tree_order(measured.record) == [0, 2, 1]


def test_the_worst_mistakes_come_first_and_leave_room_for_other_kinds(results):
    scores = [[0.01 * (10 - row), 0] for row in range(10)] + [[1, 0.6], [1, 0]]
    gallery = examples.worst_mistakes(results([[1, 0]] * 12, scores, ["a", "b"]), None)
    assert gallery.total == 11
    assert [mistake.name for mistake in gallery.mistakes] == [f"{row}.png" for row in (9, 8, 7, 6, 5, 10)]


def test_a_rare_event_is_not_rounded_away():
    assert [percent(share) for share in (0, 1e-4, 0.25, 0.9999, 1)] == [
        "0%",
        "<0.1%",
        "25.0%",
        ">99.9%",
        "100%",
    ]
