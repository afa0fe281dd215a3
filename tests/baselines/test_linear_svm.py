import pytest
import torch

from farzoo_baselines import LinearSvmOptions
from farzoo_baselines.linear_svm import FlatSvm


def test_its_confidence_matches_its_accuracy_on_new_images(blobs, fitted):
    x, targets, unseen, truth = blobs((60, 60, 60, 60), width=300, spread=0.12)
    confidence, guess = fitted(FlatSvm, LinearSvmOptions(), x, targets)(unseen).softmax(1).max(1)
    accuracy = float((guess == truth).float().mean())
    assert 0.45 < accuracy < 0.9
    assert float(confidence.mean()) == pytest.approx(accuracy, abs=0.1)


def test_multi_label_with_unknown_targets_and_a_label_never_seen(fitted):
    x = torch.randn(300, 6)
    truth = torch.cat([x[:, :2] > 0.5, torch.zeros(300, 1)], dim=1)
    targets = truth.masked_fill(torch.rand(300, 3) < 0.3, -1)
    probabilities = fitted(FlatSvm, LinearSvmOptions(), x, targets, "multi-label")(x).sigmoid()
    assert ((probabilities > 0.5) == truth).float().mean() > 0.96
    assert probabilities[:, 2].max() < 0.05


@pytest.mark.parametrize("targets", [[[1], [1], [1]], [[1], [0], [-1]], [[-1, 1], [-1, 0], [-1, 0]]])
def test_multi_label_on_three_rows(fitted, targets):
    part = fitted(FlatSvm, LinearSvmOptions(), torch.randn(3, 5), torch.tensor(targets), "multi-label")
    assert part(torch.randn(4, 5)).isfinite().all()
