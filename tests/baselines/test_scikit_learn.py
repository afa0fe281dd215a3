import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch.nn import functional

from farzoo_baselines import (
    ForestOptions,
    KnnOptions,
    LinearSvmOptions,
    NaiveBayesOptions,
    RbfSvmOptions,
    TreeOptions,
    rbf_svm,
)
from farzoo_baselines.knn import NearestNeighbours
from farzoo_baselines.linear_svm import FlatSvm
from farzoo_baselines.naive_bayes import NaiveBayes
from farzoo_baselines.rbf_svm import RbfSvm
from farzoo_baselines.trees import DecisionTree, RandomForest

PAIRS = {
    "knn": (NearestNeighbours, KnnOptions(), KNeighborsClassifier()),
    "gaussian-nb": (NaiveBayes, NaiveBayesOptions(), GaussianNB()),
    "rbf-svm": (RbfSvm, RbfSvmOptions(), SVC()),
    "decision-tree": (DecisionTree, TreeOptions(), DecisionTreeClassifier(random_state=0)),
    "random-forest": (
        RandomForest,
        ForestOptions(trees=10),
        RandomForestClassifier(10, random_state=0),
    ),
    "shallow forest": (
        RandomForest,
        ForestOptions(trees=5, max_depth=3, min_leaf=2),
        RandomForestClassifier(5, max_depth=3, min_samples_leaf=2, random_state=0),
    ),
}
PARTS = {name: pair[:2] for name, pair in PAIRS.items()} | {"linear-svm": (FlatSvm, LinearSvmOptions())}


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("counts", [(30, 25), (20, 0, 25, 1, 20, 22, 18, 21)], ids=["two", "many"])
def test_the_saved_tensors_predict_as_scikit_learn_does(blobs, fitted, name, counts):
    kind, settings, reference = PAIRS[name]
    x, targets, unseen, _ = blobs(counts, spread=0.4)
    probabilities = fitted(kind, settings, x, targets)(unseen).softmax(1)
    reference.fit(x.numpy(), targets.argmax(1).numpy())
    assert probabilities.argmax(1).tolist() == reference.predict(unseen.numpy()).tolist()
    if name != "rbf-svm":
        expected = reference.predict_proba(unseen.numpy())
        assert probabilities[:, reference.classes_].numpy() == pytest.approx(expected, abs=1e-4)


def test_rbf_svm_is_the_same_when_the_kernel_is_too_large_to_hold(blobs, fitted, monkeypatch):
    x, targets, unseen, _ = blobs((20, 20, 20), spread=0.4)
    monkeypatch.setattr(rbf_svm, "KERNEL_ROWS", 30)
    scores = fitted(RbfSvm, RbfSvmOptions(c=3), x, targets)(unseen)
    assert scores.argmax(1).tolist() == SVC(C=3).fit(x, targets.argmax(1)).predict(unseen).tolist()


def test_rbf_svms_confidence_matches_its_accuracy(blobs, fitted):
    x, targets, unseen, truth = blobs((150, 150, 150, 150), spread=0.5, more=2000)
    confidence, guess = fitted(RbfSvm, RbfSvmOptions(), x, targets)(unseen).softmax(1).max(1)
    assert float(confidence.mean()) == pytest.approx(float((guess == truth).float().mean()), abs=0.05)


def test_a_tree_tells_adjacent_floats_apart(fitted):
    low = torch.tensor(1000.0).nextafter(torch.tensor(2000.0))
    x = torch.stack([low, low.nextafter(torch.tensor(2000.0))])[:, None]
    assert fitted(DecisionTree, TreeOptions(), x, torch.eye(2))(x).argmax(1).tolist() == [0, 1]


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("name", PARTS)
@pytest.mark.parametrize("spread", [1, 0], ids=["distinct", "identical"])
@pytest.mark.parametrize(("classes", "labels"), [([1, 2, 3], 4), ([1, 1, 1], 2), ([0, 0, 0], 1)])
def test_three_rows_are_enough_and_an_absent_class_is_never_predicted(fitted, name, spread, classes, labels):
    x, targets = torch.randn(3, 5) * spread + 0.1, functional.one_hot(torch.tensor(classes), labels)
    part, unseen = fitted(*PARTS[name], x, targets), torch.randn(20, 5) * 5
    scores = part(unseen)
    assert scores.isfinite().all()
    assert set(scores.argmax(1).tolist()) <= set(classes)
    assert part(unseen[:1]).softmax(1) == pytest.approx(scores[:1].softmax(1), abs=1e-4)
    assert part.to("meta")(unseen.to("meta")).shape == (20, labels)
