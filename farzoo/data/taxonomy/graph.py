"""The taxonomy that a model holds: named nodes, and edges from child to parent."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from farzoo.errors import FarzooError, unknown_name


def alphabetical(name: str) -> tuple[str, str]:
    """The sort key that ignores case, yet never ties."""
    return name.casefold(), name


def depths(parents: Mapping[str, Iterable[str]]) -> dict[str, int]:
    """Each node's longest path to a root, in edges. Raises `CycleError`."""
    depth: dict[str, int] = {}
    for node in TopologicalSorter(parents).static_order():
        depth[node] = max((depth[parent] + 1 for parent in parents.get(node, ())), default=0)
    return depth


@dataclass(frozen=True)
class Taxonomy:
    """A directed acyclic graph. A node may have several parents, and there may be several roots."""

    edges: tuple[tuple[str, str], ...]
    """(child, parent). Kept sorted and without repeats, so equal taxonomies compare equal."""

    def __post_init__(self) -> None:
        distinct = {(child, parent) for child, parent in self.edges}
        ordered = sorted(distinct, key=lambda edge: (alphabetical(edge[0]), alphabetical(edge[1])))
        object.__setattr__(self, "edges", tuple(ordered))
        try:
            _ = self.nodes
        except CycleError as error:
            raise FarzooError(
                f"The taxonomy has a cycle: {' > '.join(error.args[1])}.\nRemove one of these links."
            ) from None

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        """Every node after all of its parents: by depth, then by name."""
        depth = depths(self._parents)
        return tuple(sorted(depth, key=lambda node: (depth[node], alphabetical(node))))

    @cached_property
    def roots(self) -> tuple[str, ...]:
        return tuple(node for node in self.nodes if not self._parents[node])

    def parents(self, node: str) -> tuple[str, ...]:
        return tuple(self._parents[self._known(node)])

    def children(self, node: str) -> tuple[str, ...]:
        return tuple(self._children[self._known(node)])

    def ancestors(self, node: str) -> tuple[str, ...]:
        """The nodes above `node`, without it, in the order of `nodes`."""
        above = (other for other in self._steps_up(node) if other != node)
        return tuple(sorted(above, key=self._position.__getitem__))

    def path(self, node: str) -> tuple[str, ...]:
        """From a root down to `node`, included. Of several parents it takes the deepest."""
        upwards = [self._known(node)]
        while parents := self._parents[upwards[-1]]:
            upwards.append(max(parents, key=self._position.__getitem__))
        return tuple(reversed(upwards))

    def distance(self, a: str, b: str) -> int:
        """The fewest edges up from `a` and down to `b`. Several roots count as children of one more."""
        from_a, from_b = self._steps_up(a), self._steps_up(b)
        over_the_top = sum(
            1 + min(count for node, count in steps.items() if not self._parents[node])
            for steps in (from_a, from_b)
        )
        return min([over_the_top, *(from_a[node] + from_b[node] for node in from_a if node in from_b)])

    def covers(self, labels: Sequence[str]) -> NDArray[np.bool_]:
        """Nodes x labels: true where the label is that node or lies below it."""
        covered = np.zeros((len(self.nodes), len(labels)), dtype=np.bool_)
        for column, label in enumerate(labels):
            covered[[self._position[node] for node in self._steps_up(label)], column] = True
        return covered

    @cached_property
    def _parents(self) -> dict[str, list[str]]:
        parents: dict[str, list[str]] = {node: [] for edge in self.edges for node in edge}
        for child, parent in self.edges:
            parents[child].append(parent)
        return parents

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {node: [] for node in self._parents}
        for child, parent in self.edges:
            children[parent].append(child)
        return children

    @cached_property
    def _position(self) -> dict[str, int]:
        return {node: position for position, node in enumerate(self.nodes)}

    def _known(self, node: str) -> str:
        if node not in self._parents:
            raise unknown_name("taxonomy node", node, self.nodes)
        return node

    def _steps_up(self, node: str) -> dict[str, int]:
        """The fewest edges from `node` to itself and to each ancestor."""
        steps = {self._known(node): 0}
        queue = [node]
        for current in queue:
            for parent in self._parents[current]:
                if parent not in steps:
                    steps[parent] = steps[current] + 1
                    queue.append(parent)
        return steps
