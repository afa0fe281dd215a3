import pytest
import torch
from torch.nn import functional

from farzoo.parts import Context, Taxonomy, fit_svms
from farzoo_ontobag import WeakAttributesOptions
from farzoo_ontobag.grouping import contrasts
from farzoo_ontobag.weak_attributes import WeakAttributes

LABELS = ("oak", "pine", "sea", "tree")
TREE = Taxonomy((("oak", "tree"), ("pine", "tree"), ("tree", "land"), ("sea", "water")))


class MapRows:
    def __init__(self, maps):
        self.maps = maps

    def __len__(self):
        return len(self.maps[0])

    def __getitem__(self, rows):
        return [one[rows] for one in self.maps]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def fit(maps, classes, taxonomy=None, labels=LABELS, **options):
    targets = functional.one_hot(classes, len(labels))
    context = Context("single-label", labels, tuple(targets.sum(0).tolist()), taxonomy)
    head = WeakAttributes(WeakAttributesOptions(**options), tuple(one.shape[1:] for one in maps), context)
    head.fit(MapRows(maps), targets, torch.arange(len(classes)))
    return head


def test_each_child_is_set_against_the_rest_of_its_node():
    def named(taxonomy):
        pairs = contrasts(taxonomy, LABELS)
        return {" / ".join(" ".join(LABELS[n] for n in sorted(side)) for side in pair) for pair in pairs}

    within = {"oak / pine tree", "pine / oak tree", "tree / oak pine"}
    assert named(TREE) == within | {"oak pine tree / sea", "sea / oak pine tree"}
    assert len(named(None)) == 4
    assert "oak / pine sea tree" in named(None)


def test_attributes_find_a_local_pattern_that_averaging_erases():
    classes = torch.arange(4).repeat(60)
    x = torch.randn(240, 12, 4, 4)
    corner = 3 * torch.randint(2, (2, 240))
    x[torch.arange(240), classes, corner[0], corner[1]] += 12
    x -= x.mean((2, 3), keepdim=True)
    head = fit([x[:160]], classes[:160], attributes=3, pooled=False)
    responses = head([x])
    svms = fit_svms(responses[:160], functional.one_hot(classes[:160]), torch.arange(160), 3.0, 2)
    guess = functional.linear(responses[160:], svms.weight, svms.bias).argmax(1)
    assert (guess == classes[160:]).float().mean() > 0.85


def test_responses_and_each_pooled_map_have_unit_length():
    maps = [torch.randn(24, 6, 7, 5) * 100, torch.randn(24, 4, 1, 1)]
    head = fit(maps, torch.arange(4).repeat(6), TREE, attributes=2, rounds=2)
    vectors = head(maps)
    assert head.output == ((5 * 2 + 6 + 4,),)
    for member in vectors.split([10, 6, 4], dim=1):
        assert member.norm(dim=1) == pytest.approx(torch.ones(24), abs=1e-5)
    with torch.autocast("cpu"):
        assert head([one[:1] for one in maps]) == pytest.approx(vectors[:1], abs=1e-5)


@pytest.mark.parametrize(
    ("classes", "labels"), [([0, 1, 2], LABELS), ([1, 1, 1], LABELS), ([0, 0, 0], ("oak",))]
)
def test_three_rows_are_enough(classes, labels):
    x = torch.randn(3, 6, 2, 2)
    head = fit([x], torch.tensor(classes), TREE, labels)
    assert head([x]).isfinite().all()
    assert head.to("meta")([x.to("meta")]).shape == (3, *head.output[0])
