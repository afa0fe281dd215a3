import logging

import pytest
import torch
from torch.nn import functional

from farzoo.parts import Context, Taxonomy
from farzoo_ontobag import OntobagOptions
from farzoo_ontobag.classifier import Ontobag
from farzoo_ontobag.grouping import hierarchy
from farzoo_ontobag.rules import RULES

LABELS = ("oak", "pine", "rye", "wheat", "sea")
TREE = Taxonomy(
    (
        *(("oak", "tree"), ("pine", "tree"), ("rye", "crop"), ("wheat", "crop")),
        *(("tree", "plant"), ("crop", "plant"), ("plant", "land"), ("sea", "land")),
    )
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fit(x, classes, taxonomy=TREE, labels=LABELS, **options):
    targets = functional.one_hot(classes, len(labels))
    context = Context("single-label", labels, tuple(targets.sum(0).tolist()), taxonomy)
    part = Ontobag(OntobagOptions(**options), ((x.shape[1],),), context)
    part.fit(x, targets, torch.arange(len(x)))
    return part


def groups(nodes, labels, chosen=slice(None)):
    return {" ".join(labels[n] for n in row.nonzero()) for row in nodes.covers[chosen]}


def test_the_root_gets_no_svm_and_only_direct_parents_compete():
    nodes = hierarchy(TREE, LABELS, [True] * 5)
    assert groups(nodes, LABELS) == {*LABELS, "oak pine", "rye wheat", "oak pine rye wheat"}
    assert groups(nodes, LABELS, nodes.competes) == {"oak pine", "rye wheat", "sea"}


def test_a_class_may_be_an_inner_node_or_have_two_parents():
    labels = ("tree", "oak", "apple", "rye", "sea")
    edges = (("oak", "tree"), ("apple", "tree"), ("apple", "crop"), ("rye", "crop"), ("sea", "water"))
    nodes = hierarchy(Taxonomy(edges), labels, [True] * 5)
    assert groups(nodes, labels) == {*labels, "tree oak apple", "apple rye"}
    assert groups(nodes, labels, nodes.competes) == {"tree", "tree oak apple", "apple rye", "sea"}


def test_the_papers_two_rules_differ_when_the_svms_disagree():
    nodes = hierarchy(TREE, LABELS, [True] * 5)
    # The classes, then plant, crop and tree. Oak leads; crop leads in the first row and tree in the second.
    margins = torch.tensor([[0.5, -1, -0.2, 0.1, -1, 1, 0.8, 0.2], [0.5, -1, -0.2, 0.1, -1, 1, 0.2, 0.8]])
    assert RULES["hypernym"](margins, nodes.covers, nodes.competes)[..., 0].argmax(1).tolist() == [3, 0]
    own, gain = RULES["hyponym"](margins, nodes.covers, nodes.competes).unbind(2)
    assert torch.equal(own, margins[:, :5])
    assert gain.nonzero().tolist() == [[1, 0]]


def draw_families(per_class, centres):
    classes = torch.arange(len(centres)).repeat(per_class)
    return centres[classes] + torch.randn(len(classes), centres.shape[1]), classes


def test_the_soft_rule_makes_fewer_mistakes_across_families():
    labels = tuple(f"class {number}" for number in range(24))
    taxonomy = Taxonomy(tuple((label, f"family {number // 6}") for number, label in enumerate(labels)))
    centres = 0.2 * torch.randn(4, 150).repeat_interleave(6, 0) + 0.15 * torch.randn(24, 150)
    train, (x, truth) = draw_families(8, centres), draw_families(40, centres)

    def right_family(part):
        return (part(x).argmax(1) // 6 == truth // 6).float().mean()

    soft, flat = fit(*train, taxonomy, labels), fit(*train, None, labels)
    assert right_family(soft) > right_family(flat) + 0.03
    confidence, guess = soft(x).softmax(1).max(1)
    assert float(confidence.mean()) == pytest.approx(float((guess == truth).float().mean()), abs=0.1)
    hyponym = fit(*train, taxonomy, labels, rule="hyponym")
    assert (hyponym(x).argmax(1) == flat(x).argmax(1)).float().mean() > 0.97


def test_bags_average_into_one_matrix_near_the_plain_one():
    train = draw_families(20, torch.randn(5, 30))
    plain, bagged = fit(*train).weight, fit(*train, bags=8).weight
    assert 0.9 < functional.cosine_similarity(plain, bagged).min() < 0.9999


def test_without_a_taxonomy_it_says_that_it_is_flat(caplog):
    with caplog.at_level(logging.INFO, "farzoo"):
        fit(*draw_families(3, torch.randn(5, 8)), taxonomy=None)
    assert "flat" in caplog.text
    assert "--taxonomy FILE" in caplog.text


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("classes", [[0, 2, 4], [0, 0, 1], [3, 3, 3]])
def test_three_rows_are_enough_and_an_absent_class_is_never_predicted(rule, classes):
    x, classes = torch.randn(3, 8), torch.tensor(classes)
    part = fit(x, classes, rule=rule, bags=2)
    assert torch.equal(part(x).argmax(1), classes)
    scores = part(torch.randn(50, 8) * 5)
    assert scores.isfinite().all()
    assert scores.softmax(1)[:, classes.unique()].sum(1) == pytest.approx(torch.ones(50))
    assert part.to("meta")(x.to("meta")).shape == (3, 5)
