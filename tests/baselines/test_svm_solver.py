import pytest
import torch
from sklearn.svm import LinearSVC
from torch.nn import functional

from farzoo.parts import LinearSvm, fit_svms, grouped_folds, sigmoid_weights, softmax_weights
from farzoo.parts.resampling import bootstrap


@pytest.mark.parametrize("width", [10, 200], ids=["more rows", "more features"])
def test_it_finds_liblinears_solution(blobs, width):
    x, targets, unseen, _ = blobs((30, 20, 40), width, spread=0.5)
    weights = torch.randint(3, (len(x),)).float()
    svm = LinearSvm(x, c=2.0)
    weight, bias = svm.layer(svm.solve(2 * targets - 1, weights[:, None], tolerance=1e-5))

    def standard(rows):
        return ((rows - x.mean(0)) / (x - x.mean(0)).square().sum(1).mean().sqrt()).numpy()

    reference = LinearSVC(C=2.0, tol=1e-8, dual=False).fit(standard(x), targets.argmax(1), weights.numpy())
    expected = reference.decision_function(standard(unseen))
    assert functional.linear(unseen, weight, bias).numpy() == pytest.approx(expected, abs=2e-3)


def test_the_features_scale_does_not_matter(blobs):
    x, targets, _, _ = blobs((20, 20))
    small, large = (fit_svms(x * scale, targets, torch.arange(40), 3.0, 3) for scale in (1e-3, 1e3))
    assert small.weight * 1e-3 == pytest.approx(large.weight * 1e3, abs=0.01)


def test_unknown_targets_are_left_out(blobs):
    x, targets, _, _ = blobs((20, 20))
    signs = (2 * targets - 1) * (torch.arange(40) >= 10)[:, None]
    targets[:10] = -1
    svms = fit_svms(x, targets, torch.arange(40), 3.0, 3)
    svm = LinearSvm(x, 3.0)
    assert svms.weight == pytest.approx(svm.layer(svm.solve(signs, torch.ones(40, 1)))[0], abs=0.01)
    assert svms.usable.all(1).tolist() == [False] * 10 + [True] * 30


def test_copies_in_one_group_do_not_leak_into_held_out_scores():
    x, targets = torch.randn(60, 300).repeat(3, 1), torch.randint(2, (60, 1)).repeat(3, 1)

    def accuracy(groups):
        return ((fit_svms(x, targets, groups, 3.0, 5).held_out > 0) == targets).float().mean()

    assert accuracy(torch.arange(180)) > 0.9
    assert accuracy(torch.arange(60).repeat(3)) < 0.7


def test_folds_and_bootstraps_keep_groups_whole_and_classes_even():
    groups = torch.arange(21).repeat(2) * 7
    targets = functional.one_hot(groups // 70).float()  # 10, 10 and 1 groups
    fold, drawn = grouped_folds(targets, groups, 5), bootstrap(targets, groups)
    assert torch.equal(fold[:21], fold[21:])
    assert torch.equal(drawn[:21], drawn[21:])
    assert (functional.one_hot(fold).float().T @ targets)[:, :2].unique().tolist() == [4]
    assert (drawn @ targets).tolist() == [20, 20, 2]
    assert (drawn == 0).any()


def test_folds_follow_torchs_seed():
    def folds(seed):
        torch.manual_seed(seed)
        return grouped_folds(torch.eye(2).repeat(20, 1), torch.arange(40), 5)

    assert torch.equal(folds(0), folds(0))
    # Other rows share a fold, which is more than the folds being numbered anew.
    assert not torch.equal(folds(0)[:, None] == folds(0), folds(1)[:, None] == folds(1))


def test_classes_of_one_image_are_spread_over_the_folds():
    assert grouped_folds(torch.eye(10), torch.arange(10), 5).bincount().tolist() == [2] * 5


def test_calibration_recovers_the_weights_that_drew_the_labels():
    terms = torch.randn(4000, 3, 2)
    classes = (terms @ torch.tensor([2.0, 0.5])).softmax(1).multinomial(1)[:, 0]
    assert softmax_weights(terms, classes).tolist() == pytest.approx([2, 0.5], abs=0.15)

    margins, truth = terms[:, 0], torch.tensor([[3.0, -1], [1, 1]])
    positive = torch.rand(4000, 2) < (margins * truth[:, 0] + truth[:, 1]).sigmoid()
    assert sigmoid_weights(margins, positive, torch.ones_like(positive)) == pytest.approx(truth, abs=0.25)
