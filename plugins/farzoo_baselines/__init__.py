"""The plain classifiers, which the papers' methods are compared with."""

from functools import partial

from farzoo.parts import PartSpec, hookimpl
from farzoo_baselines import options


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    either = partial(PartSpec, takes="vector", gives="scores")
    single = partial(either, tasks=("single-label",))
    return [
        either(
            name="linear",
            summary="One linear layer, trained by gradient",
            target="farzoo_baselines.linear:Linear",
            options=options.LinearOptions,
        ),
        either(
            name="cnn-rnn",
            summary="An LSTM that emits the labels in sequence, decoded by beam search",
            target="farzoo_baselines.cnn_rnn:CnnRnn",
            options=options.CnnRnnOptions,
        ),
        either(
            name="linear-svm",
            summary="One linear SVM for each label, calibrated on held-out scores",
            target="farzoo_baselines.linear_svm:FlatSvm",
            options=options.LinearSvmOptions,
        ),
        single(
            name="rbf-svm",
            summary="scikit-learn's SVC with a Gaussian kernel, calibrated on held-out scores",
            target="farzoo_baselines.rbf_svm:RbfSvm",
            options=options.RbfSvmOptions,
        ),
        single(
            name="knn",
            summary="A vote among the nearest training images",
            target="farzoo_baselines.knn:NearestNeighbours",
            options=options.KnnOptions,
        ),
        single(
            name="gaussian-nb",
            summary="scikit-learn's Gaussian naive Bayes",
            target="farzoo_baselines.naive_bayes:NaiveBayes",
            options=options.NaiveBayesOptions,
        ),
        single(
            name="random-forest",
            summary="scikit-learn's random forest",
            target="farzoo_baselines.trees:RandomForest",
            options=options.ForestOptions,
        ),
        single(
            name="decision-tree",
            summary="scikit-learn's decision tree",
            target="farzoo_baselines.trees:DecisionTree",
            options=options.TreeOptions,
        ),
    ]
