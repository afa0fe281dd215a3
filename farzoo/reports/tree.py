"""The taxonomy as the report shows it: each node once, with its accuracy."""

from dataclasses import dataclass, field

from farzoo.evaluation.results import Results
from farzoo.inference.record import Record


@dataclass(frozen=True)
class Node:
    name: str
    images: int
    accuracy: float | None
    """The share of its images whose predicted label is at or under it."""
    exact: float | None
    """The share whose own label is predicted."""
    children: list["Node"] = field(default_factory=list)


def tree_order(record: Record) -> list[int]:
    """The labels' places, with relatives next to each other."""
    tree = record.tree
    places = range(len(record.labels))
    return sorted(places, key=lambda place: tree.path(record.labels[place])[:-1]) if tree else list(places)


def node_accuracies(results: Results) -> list[Node]:
    """The roots. A node with several parents stands under the one that its path goes through."""
    tree = results.record.tree
    if tree is None:
        return []
    true, predicted = results.table.targets == 1, results.predicted
    nodes: dict[str, Node] = {}
    roots: list[Node] = []
    for name, covered in zip(tree.nodes, tree.covers(results.record.labels), strict=True):
        if not covered.any():
            continue
        images = true[:, covered].any(axis=1)
        accuracy, exact = (
            float(hits[images][:, covered].any(axis=1).mean()) if images.any() else None
            for hits in (predicted, predicted & true)
        )
        nodes[name] = Node(name, int(images.sum()), accuracy, exact)
        above = tree.path(name)[-2:-1]
        (nodes[above[0]].children if above else roots).append(nodes[name])
    return roots
