"""Seeded simulations of how often a 95% interval holds the true figure."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom, binomtest, norm

from farzoo.evaluation.intervals import (
    Scored,
    headline_interval,
    macro_f1_interval,
    mean_interval,
    paired_difference,
    share_interval,
)
from farzoo.tasks import Task

COVERAGE = 0.93
SIZES = {
    "4 of 5": [5] * 4,
    "10 of 10": [10] * 10,
    "60 of 5": [5] * 60,
    "unequal": [30, 12, 6, 4, 3, 2, 1, 1, 1],
    "one giant": [100] + [2] * 50,
}


def groups_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def flagged(sizes, counts):
    return np.concatenate([np.arange(size) for size in sizes]) < np.repeat(counts, sizes)


def beta_binomial(random, sizes, rate, correlation):
    """Each group's count of errors, with this correlation between two images of a group."""
    if correlation in (0, 1):
        rates = random.random(len(sizes)) < rate if correlation else rate
    else:
        rates = random.beta(*np.array([rate, 1 - rate]) * (1 / correlation - 1), len(sizes))
    return random.binomial(sizes, rates)


def coverage(intervals, truth):
    return np.mean([low <= truth <= high for low, high in intervals])


def answers(right, groups=None):
    """A single-label run that has these images right."""
    names, classes = np.arange(len(right)), np.eye(2, dtype=np.int8)
    given = classes[np.asarray(right, int)].astype(np.float32)
    return Scored(names, names if groups is None else groups, classes[np.ones_like(names)], given)


@pytest.mark.parametrize("images", [20, 50, 300])
def test_a_rate_of_single_images_gets_the_exact_interval(images):
    rows, counts = np.arange(images), np.arange(images + 1)
    low, high = np.array([share_interval(rows < count, rows) for count in counts]).T
    for count in (0, 1, 7, images):
        exact = binomtest(count, images).proportion_ci()
        assert (low[count], high[count]) == pytest.approx(exact)
        assert mean_interval(rows < count, rows, (0, 1)) == pytest.approx(exact, abs=0.02)
    for rate in np.arange(1, 21) / 100:
        assert binom.pmf(counts, images, rate) @ ((low <= rate) & (rate <= high)) >= 0.95


@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_a_rate_of_grouped_images_is_covered(sizes):
    random, groups = np.random.default_rng(0), groups_of(sizes)
    interval = cache(lambda counts: share_interval(flagged(sizes, counts), groups))
    for rate, correlation in product((0.01, 0.05, 0.2), (0, 0.3, 1)):
        draws = (beta_binomial(random, sizes, rate, correlation) for _ in range(200))
        # Groups of one size are interchangeable, so sorting them saves most of the work.
        found = (interval(tuple(counts[np.lexsort((counts, np.negative(sizes)))])) for counts in draws)
        assert coverage(found, rate) >= COVERAGE, (rate, correlation)


@pytest.mark.parametrize("sizes", [[1] * 20, SIZES["4 of 5"], SIZES["unequal"]])
def test_one_more_error_never_looks_safer(sizes):
    groups = groups_of(sizes)
    for order in (np.arange(len(groups)), np.random.default_rng(0).permutation(len(groups))):
        ends = [share_interval(order < count, groups) for count in range(len(groups) + 1)]
        assert (np.diff(ends, axis=0) >= -1e-6).all()


def test_groups_cost_little_where_their_errors_are_independent():
    rows = np.arange(300)
    flags = np.random.default_rng(0).random(300) < 0.1
    alone, grouped = (np.ptp(share_interval(flags, groups)) for groups in (rows, rows // 5))
    assert grouped < 1.4 * alone
    assert grouped < 0.65 * np.ptp(share_interval(np.sort(flags), rows // 5))


@pytest.mark.parametrize(("labels", "images", "size"), [(3, 20, 1), (3, 100, 10), (6, 60, 1)])
@pytest.mark.parametrize("separation", [1, 2.5, 4])
def test_map_and_macro_f1_are_covered(labels, images, size, separation):
    """A fifth of the groups have each label. Scores are normal, and a group's images are alike."""
    recalls, threshold = (np.arange(10_000) + 0.5) / 10_000, separation / 2 + 0.5
    true_map = np.mean(recalls / (recalls + 4 * norm.sf(norm.isf(recalls) + separation)))
    recall = norm.sf(threshold - separation)
    true_f1 = 2 * recall / (1 + recall + 4 * norm.sf(threshold))
    random, names, maps, f1s = np.random.default_rng(0), np.arange(images), [], []
    groups = names // size
    for _ in range(100):
        targets = (random.random((images, labels)) < 0.2)[groups].astype(np.int8)
        shared, own = random.normal(0, 0.5**0.5, (2, images, labels))
        scores = (separation * targets + shared[groups] + own).astype(np.float32)
        maps.append(headline_interval(Task("multi-label"), [Scored(names, groups, targets, scores)]))
        f1s.append(macro_f1_interval(targets, scores > threshold, groups))
    assert coverage(maps, true_map) >= COVERAGE
    assert coverage(f1s, true_f1) >= COVERAGE


@pytest.mark.parametrize(("images", "rate"), [(20, 0.05), (20, 0.2), (100, 0.02), (100, 0.2)])
def test_tree_distance_is_covered(images, rate):
    random = np.random.default_rng(0)
    draws = random.choice([0, 2, 6], (300, images), p=[1 - rate, 0.7 * rate, 0.3 * rate])
    assert (
        coverage((mean_interval(steps, np.arange(images), (0, 6)) for steps in draws), 3.2 * rate) >= COVERAGE
    )


@pytest.mark.parametrize(
    ("wins", "losses"), [(3, 0), (4, 0), (5, 0), (6, 0), (7, 1), (10, 1), (12, 5), (20, 5)]
)
def test_a_recipe_is_better_where_the_exact_sign_test_says_so(wins, losses):
    rows = np.arange(100)
    low, _ = paired_difference(Task("single-label"), [answers(rows >= losses)], [answers(rows < 100 - wins)])
    assert (low > 0) == (binomtest(wins, wins + losses).pvalue < 0.05)


def test_three_images_of_a_rare_label_do_not_make_a_recipe_better():
    names = np.arange(200)
    targets = np.column_stack([names < 3, names % 2, names % 3 == 0]).astype(np.int8)
    perfect, blind = (
        Scored(names, names, targets, (targets * signs).astype(np.float32)) for signs in (1, [-1, 1, 1])
    )
    assert paired_difference(Task("multi-label"), [perfect], [blind])[0] < 0


@pytest.mark.parametrize("sizes", [SIZES["4 of 5"], SIZES["unequal"], [1] * 100])
def test_equal_recipes_are_within_noise(sizes):
    random, groups = np.random.default_rng(0), groups_of(sizes)

    def run():
        return [answers(~flagged(sizes, beta_binomial(random, sizes, 0.2, 0.5)), groups)]

    assert (
        coverage((paired_difference(Task("single-label"), run(), run()) for _ in range(200)), 0) >= COVERAGE
    )


@pytest.mark.parametrize("seeds", [2, 3])
def test_lucky_seeds_do_not_make_a_recipe_better(seeds):
    random = np.random.default_rng(0)
    difficulty = random.random(200)

    def runs():
        return [answers(difficulty < skill) for skill in random.normal(0.7, 0.1, seeds)]

    assert (
        coverage((paired_difference(Task("single-label"), runs(), runs()) for _ in range(150)), 0) >= COVERAGE
    )
