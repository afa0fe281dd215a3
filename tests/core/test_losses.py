import torch
from torch.nn import functional

from farzoo.data.taxonomy import Taxonomy
from farzoo.parts import Context, build_part
from farzoo.registry.recipe import Stage
from farzoo.training.optimizing import Criterion

TREE = Taxonomy(edges=(("oak", "tree"), ("elm", "tree"), ("tree", "land"), ("lake", "land")))
CONTEXT = Context("single-label", ("elm", "lake", "oak"), (1, 1, 1), TREE)


def test_a_mistake_within_the_branch_costs_less_only_with_a_taxonomy_weight():
    elm, says_oak, says_lake = torch.tensor([[1, 0, 0]]), *(3 * torch.eye(3)[[[2], [1]], :])
    flat, weighted = (Criterion(Stage(learn=("head",), taxonomy_weight=weight), CONTEXT) for weight in (0, 1))
    assert flat(says_oak, elm) == flat(says_lake, elm) == functional.cross_entropy(says_oak, elm.argmax(1))
    assert weighted(says_oak, elm) < weighted(says_lake, elm) - 1


def test_each_member_of_a_blend_learns_as_if_it_were_alone():
    torch.manual_seed(0)
    shapes, criterion = ((4, 3, 3), (6, 2, 2)), Criterion(Stage(learn=("head",)), CONTEXT)
    head = build_part("head", {"part": "label-attention", "apart": True}, shapes, CONTEXT).eval()
    blend = build_part("classifier", {"part": "label-pool", "apart": True}, head.output, CONTEXT)
    first = torch.randn(3, *shapes[0], requires_grad=True)
    gradients = [
        torch.autograd.grad(blend.loss(head([first, second]), torch.eye(3), criterion), first)[0]
        for second in torch.randn(2, 3, *shapes[1])
    ]
    assert gradients[0].any()
    assert torch.equal(*gradients)
    assert head.maps([first, torch.randn(3, *shapes[1])]).shape == (3, 3, 2, 2)
