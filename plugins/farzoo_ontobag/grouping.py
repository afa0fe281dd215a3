"""Semantic grouping (section 5.1): which classes each node of a taxonomy gathers."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from farzoo.parts import Taxonomy

Group = frozenset[int]
"""Classes, by their numbers."""


@dataclass(frozen=True)
class Hierarchy:
    """The M one-against-all SVMs to fit: one for each of the C classes, then those of the hypernyms."""

    covers: Tensor
    """M x C: true where the class's images are positives of that SVM."""
    competes: Tensor
    """M: true for a class's direct parent, and for a class that stands for itself, having none."""


def hierarchy(taxonomy: Taxonomy | None, labels: Sequence[str], present: Sequence[bool]) -> Hierarchy:
    """A node with no negatives gets no SVM, and nodes with the same training images share one."""
    trained = frozenset(number for number, seen in enumerate(present) if seen)
    below = {node: group & trained for node, group in _below(taxonomy, labels).items()}
    useful = {node: group for node, group in below.items() if group and group != trained}
    classes = [frozenset([number]) for number in range(len(labels))]
    groups = list(dict.fromkeys([*classes, *useful.values()]))
    rivals: set[Group] = set()
    for number in trained:
        parents = taxonomy.parents(labels[number]) if taxonomy else ()
        rivals.update([useful[parent] for parent in parents if parent in useful] or [classes[number]])
    covers = torch.tensor([[number in group for number in range(len(labels))] for group in groups])
    return Hierarchy(covers, torch.tensor([group in rivals for group in groups]))


def contrasts(taxonomy: Taxonomy | None, labels: Sequence[str]) -> list[tuple[Group, Group]]:
    """At each node, each child's classes against the rest of that node's.

    A class that is an inner node counts as one of its own children. With no taxonomy, there is one node.
    """
    own = {label: frozenset([number]) for number, label in enumerate(labels)}
    families = [list(own.values())]
    if taxonomy is not None:
        below = _below(taxonomy, labels)
        families = [[below[root] for root in taxonomy.roots]]
        for node in taxonomy.nodes:
            families.append(
                [own.get(node, frozenset()), *(below[child] for child in taxonomy.children(node))]
            )
    pairs = ((child, frozenset().union(*family) - child) for family in families for child in family)
    return list(dict.fromkeys(pair for pair in pairs if all(pair)))


def _below(taxonomy: Taxonomy | None, labels: Sequence[str]) -> dict[str, Group]:
    if taxonomy is None:
        return {}
    rows = zip(taxonomy.nodes, taxonomy.covers(labels), strict=True)
    return {node: frozenset(row.nonzero()[0].tolist()) for node, row in rows}
