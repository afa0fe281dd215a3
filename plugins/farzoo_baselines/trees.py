"""Decision trees and random forests: scikit-learn grows them, and tensors walk them."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from farzoo.parts import Classifier, Context, Rows, Shapes
from farzoo_baselines import TreeOptions
from farzoo_baselines.votes import log_shares


class DecisionTree(Classifier):
    """The nodes of any number of trees, end to end. A leaf is its own child, so all walks are as long."""

    roots: Tensor
    feature: Tensor
    threshold: Tensor
    branches: Tensor
    outcome: Tensor
    """Each node's row of `shares`. Most leaves are pure, so few rows differ."""
    shares: Tensor
    levels: Tensor
    """Only its length is used, the greatest depth: a shape is known when the model is exported."""

    def __init__(self, options: TreeOptions, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        for name in ("roots", "feature", "outcome", "levels"):
            self.register_buffer(name, torch.zeros(1, dtype=torch.long))
        self.register_buffer("threshold", torch.zeros(1))
        self.register_buffer("branches", torch.zeros(1, 2, dtype=torch.long))
        self.register_buffer("shares", torch.zeros(1, len(context.labels)))

    def grow(self, x: np.ndarray, classes: np.ndarray, **settings: Any) -> list[Any]:
        from sklearn.tree import DecisionTreeClassifier

        return [DecisionTreeClassifier(**settings).fit(x, classes).tree_]

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        classes = targets.argmax(1).numpy()
        trees = self.grow(
            features[torch.arange(len(features))].cpu().numpy(),
            classes,
            max_depth=self.options.max_depth,
            min_samples_leaf=self.options.min_leaf,
            random_state=torch.initial_seed() % 2**32,
        )
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum(sizes) - sizes
        branches = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        leaf = branches[:, :1] < 0
        branches = np.where(leaf, np.arange(len(leaf))[:, None], branches + roots.repeat(sizes)[:, None])

        kinds: dict[bytes, int] = {}
        outcome = np.zeros(len(leaf), dtype=np.int64)
        outcome[leaf[:, 0]] = [
            kinds.setdefault(shares.tobytes(), len(kinds))
            for tree in trees
            for shares in tree.value[tree.children_left < 0]
        ]
        shares = np.zeros((len(kinds), targets.shape[1]), dtype=np.float32)
        shares[:, np.unique(classes)] = [np.frombuffer(kind) for kind in kinds]

        fitted = {
            "roots": roots,
            "feature": np.concatenate([tree.feature for tree in trees]).clip(min=0),
            "threshold": _round_down(np.concatenate([tree.threshold for tree in trees])),
            "branches": branches,
            "outcome": outcome,
            "shares": shares,
            "levels": np.arange(max(1, *(tree.max_depth for tree in trees))),
        }
        for name, array in fitted.items():
            setattr(self, name, torch.from_numpy(array).to(self.get_buffer(name)))

    def forward(self, features: Tensor) -> Tensor:
        node = self.roots.expand(features.shape[0], -1)  # N x trees
        for _ in range(len(self.levels)):
            right = features.gather(1, self.feature[node]) > self.threshold[node]
            node = self.branches[node, right.long()]
        return log_shares(self.shares[self.outcome[node]].mean(1))


class RandomForest(DecisionTree):
    def grow(self, x: np.ndarray, classes: np.ndarray, **settings: Any) -> list[Any]:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.options.trees, n_jobs=torch.get_num_threads(), **settings)
        return [tree.tree_ for tree in forest.fit(x, classes).estimators_]


def _round_down(thresholds: np.ndarray) -> np.ndarray:
    """To fp32, such that every fp32 feature falls on the same side as before."""
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)
