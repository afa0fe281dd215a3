import json
import random

import pytest

from farzoo.data.taxonomy import Taxonomy
from farzoo.errors import FarzooError

FOOD = Taxonomy(
    (
        ("fruit", "food"),
        ("berry", "fruit"),
        ("tomato", "berry"),
        ("tomato", "vegetable"),
        ("vegetable", "food"),
        ("leek", "vegetable"),
        ("granite", "rock"),
    )
)


def test_neighbours():
    assert FOOD.nodes == ("food", "rock", "fruit", "granite", "vegetable", "berry", "leek", "tomato")
    assert FOOD.roots == ("food", "rock")
    assert FOOD.parents("tomato") == ("berry", "vegetable")
    assert FOOD.children("vegetable") == ("leek", "tomato")
    assert FOOD.ancestors("tomato") == ("food", "fruit", "vegetable", "berry")
    assert FOOD.path("tomato") == ("food", "fruit", "berry", "tomato")
    assert FOOD.path("food") == ("food",)


@pytest.mark.parametrize(
    ("a", "b", "edges"),
    [
        ("leek", "leek", 0),
        ("tomato", "leek", 2),
        ("tomato", "fruit", 2),
        ("berry", "leek", 4),
        ("leek", "granite", 5),
    ],
)
def test_distance_goes_through_a_common_ancestor(a, b, edges):
    assert FOOD.distance(a, b) == edges


def test_a_label_that_is_an_inner_node_covers_itself():
    covered = dict(zip(FOOD.nodes, FOOD.covers(["fruit", "tomato"]).tolist(), strict=True))
    assert covered["fruit"] == [True, True]
    assert covered["berry"] == covered["vegetable"] == [False, True]
    assert covered["rock"] == [False, False]


def test_an_unknown_node_is_named():
    with pytest.raises(FarzooError, match=r"'tomatoe'\. Did you mean 'tomato'"):
        FOOD.covers(["tomatoe"])


def test_a_cycle_is_refused():
    with pytest.raises(FarzooError, match="cycle: a > b > a"):
        Taxonomy((("a", "b"), ("b", "a")))


@pytest.mark.parametrize("seed", range(20))
def test_laws_hold_on_random_graphs(seed):
    rng = random.Random(seed)
    names = rng.sample("aAbBcCdDeEfF", 10)
    edges = [(names[i], parent) for i in range(2, 10) for parent in rng.sample(names[:i], rng.randint(1, 2))]
    taxonomy = Taxonomy(tuple(edges))
    nodes = taxonomy.nodes

    stored = json.loads(json.dumps(rng.sample(edges * 2, 2 * len(edges))))
    assert Taxonomy(stored) == taxonomy
    assert Taxonomy(stored).nodes == nodes
    assert all(nodes.index(parent) < nodes.index(child) for child, parent in edges)
    assert all(taxonomy.distance(child, parent) == 1 for child, parent in edges)
    for a, column in zip(nodes, taxonomy.covers(nodes).T, strict=True):
        path = taxonomy.path(a)
        assert path[0] in taxonomy.roots
        assert set(zip(path[1:], path, strict=False)) <= set(edges)
        assert {node for node, covers in zip(nodes, column, strict=True) if covers} == {
            a,
            *taxonomy.ancestors(a),
        }
        for b in nodes:
            assert taxonomy.distance(a, b) == taxonomy.distance(b, a)
            assert (taxonomy.distance(a, b) == 0) == (a == b)
