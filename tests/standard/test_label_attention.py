import torch
from torch.nn import functional

from farzoo.parts import Context
from farzoo_standard import LabelAttentionOptions
from farzoo_standard.label_attention import LabelAttention

CONTEXT = Context("multi-label", ("a", "b"), (1, 1))


def test_maps_of_other_sizes_are_resampled_to_the_last():
    shapes = ((5, 13, 9), (4, 2, 2), (6, 3, 4))
    head = LabelAttention(LabelAttentionOptions(), shapes, CONTEXT).eval()
    maps = [torch.randn(2, *shape) for shape in shapes]
    assert head.output == ((2, 12),)
    assert head.maps(maps).shape == (2, 2, 3, 4)
    assert torch.equal(head.maps(maps).flatten(2), head(maps))


def test_it_finds_a_mark_at_one_position():
    torch.manual_seed(0)
    targets = torch.randint(2, (256, 2)).float()
    places = torch.randint(25, (256, 2))
    x = torch.randn(256, 8, 25)
    for label in range(2):
        x[torch.arange(256), label, places[:, label]] += 30 * targets[:, label]
    maps = [x.unflatten(2, (5, 5))]
    head = LabelAttention(LabelAttentionOptions(width=16, dropout=0), ((8, 5, 5),), CONTEXT)
    optimiser = torch.optim.Adam(head.parameters(), 0.03)
    for _ in range(80):
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(head(maps).mean(2), targets).backward()
        optimiser.step()
    peaks = head.maps(maps).flatten(2).argmax(2)
    assert (peaks == places)[targets == 1].float().mean() > 0.8
