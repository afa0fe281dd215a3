"""The plain classifiers, which the papers' methods are compared with."""

from functools import partial

from pydantic import Field

from farzoo.parts import Options, PartSpec, hookimpl


class LinearOptions(Options):
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """Share of the input dropped in training."""


class LinearSvmOptions(Options):
    c: float = Field(default=3.0, ge=1e-4, le=1e3)
    """The cost of a row inside the margin, with the features scaled to unit length on average."""
    folds: int = Field(default=5, ge=2, le=20)
    """Folds of the training images, whose held-out scores calibrate the probabilities."""


class RbfSvmOptions(Options):
    c: float = Field(default=1.0, ge=1e-4, le=1e4)
    """The cost of a row inside the margin."""
    gamma: float = Field(default=1.0, ge=1e-4, le=1e4)
    """The kernel's sharpness, as a multiple of scikit-learn's `gamma="scale"`."""
    folds: int = Field(default=5, ge=2, le=20)
    """Folds of the training images, whose held-out scores calibrate the probabilities."""


class KnnOptions(Options):
    neighbours: int = Field(default=5, ge=1)
    """How many training images vote."""


class NaiveBayesOptions(Options):
    smoothing: float = Field(default=1e-9, ge=1e-12, le=1e3)
    """The share of the largest variance that is added to every variance."""


class TreeOptions(Options):
    max_depth: int | None = Field(default=None, ge=1)
    """The most questions on the way to a leaf. By default there is no limit."""
    min_leaf: int = Field(default=1, ge=1)
    """The fewest training images in a leaf."""


class ForestOptions(TreeOptions):
    trees: int = Field(default=100, ge=1, le=10_000)
    """How many trees vote."""


class CnnRnnOptions(Options):
    embedding: int = Field(default=128, ge=1, le=8192)
    """The width of the space that the labels and the image share."""
    hidden: int = Field(default=256, ge=1, le=8192)
    """The width of the LSTM."""
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """Share of the image's features dropped in training."""
    beams: int = Field(default=5, ge=1, le=1000)
    """How many sequences the search keeps at each step."""
    max_labels: int = Field(default=10, ge=1, le=1000)
    """The longest sequence searched. Raise it if an image may have more labels."""


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    either = partial(PartSpec, takes="vector", gives="scores")
    single = partial(either, tasks=("single-label",))
    return [
        either(
            name="linear",
            summary="One linear layer, trained by gradient",
            target="farzoo_baselines.linear:Linear",
            options=LinearOptions,
        ),
        either(
            name="cnn-rnn",
            summary="An LSTM that emits the labels in sequence, decoded by beam search",
            target="farzoo_baselines.cnn_rnn:CnnRnn",
            options=CnnRnnOptions,
        ),
        either(
            name="linear-svm",
            summary="One linear SVM for each label, calibrated on held-out scores",
            target="farzoo_baselines.linear_svm:FlatSvm",
            options=LinearSvmOptions,
        ),
        single(
            name="rbf-svm",
            summary="scikit-learn's SVC with a Gaussian kernel, calibrated on held-out scores",
            target="farzoo_baselines.rbf_svm:RbfSvm",
            options=RbfSvmOptions,
        ),
        single(
            name="knn",
            summary="A vote among the nearest training images",
            target="farzoo_baselines.knn:NearestNeighbours",
            options=KnnOptions,
        ),
        single(
            name="gaussian-nb",
            summary="scikit-learn's Gaussian naive Bayes",
            target="farzoo_baselines.naive_bayes:NaiveBayes",
            options=NaiveBayesOptions,
        ),
        single(
            name="random-forest",
            summary="scikit-learn's random forest",
            target="farzoo_baselines.trees:RandomForest",
            options=ForestOptions,
        ),
        single(
            name="decision-tree",
            summary="scikit-learn's decision tree",
            target="farzoo_baselines.trees:DecisionTree",
            options=TreeOptions,
        ),
    ]
