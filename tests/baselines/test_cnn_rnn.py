from itertools import permutations

import pytest
import torch
from torch.nn import functional

from farzoo.parts import Context
from farzoo_baselines import CnnRnnOptions
from farzoo_baselines.cnn_rnn import CnnRnn


def build(counts, task="multi-label", **options):
    context = Context(task, tuple("abcd"[: len(counts)]), counts)
    return CnnRnn(CnnRnnOptions(embedding=24, hidden=12, **options), ((6,),), context)


def likelihood(part, x, labels, barred=()):
    """The probability of these labels in this order, and then END."""
    image, previous, state = part.begin(x)
    barred, total = set(barred), 0
    for token in (*labels, part.end):
        mask = torch.tensor([other in barred for other in range(part.end + 1)])
        following, state = part.step(image, previous, state, mask)
        total, previous, barred = total + following[:, token], torch.full((len(x),), token), barred | {token}
    return total.exp()


@torch.no_grad()
def test_beam_search_agrees_with_exhaustive_search():
    wide, narrow, x = build((1, 2, 3, 4), beams=24), build((1, 2, 3, 4), beams=2), torch.randn(5, 6) * 4
    narrow.load_state_dict(wide.state_dict())
    sequences = [labels for length in range(5) for labels in permutations(range(4), length)]
    chances = torch.stack([likelihood(wide, x, labels) for labels in sequences], dim=1)
    exact = chances @ torch.tensor([[float(label in labels) for label in range(4)] for labels in sequences])
    assert chances.sum(1) == pytest.approx(torch.ones(5), abs=1e-5)
    assert wide(x).sigmoid() == pytest.approx(exact, abs=1e-5)
    assert (narrow(x).sigmoid() < exact + 1e-5).all()
    assert narrow(x[3:4]) == pytest.approx(narrow(x)[3:4], abs=1e-5)


@torch.no_grad()
def test_the_loss_puts_frequent_labels_first_and_skips_unknown_ones():
    part, x = build((1, 5, 9)), torch.randn(3, 6)
    chances = [
        likelihood(part, x[:1], (2, 0)),
        likelihood(part, x[1:2], ()),
        likelihood(part, x[2:], (1,), (2,)),
    ]
    loss = part.loss(x, torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, -1]]), None)
    assert float(loss) == pytest.approx(float(-torch.cat(chances).log().mean()), abs=1e-5)


@pytest.mark.parametrize("task", ["multi-label", "single-label"])
def test_it_learns_a_toy_problem(task):
    x = torch.randn(400, 6)
    truth = x[:, :3] > 0 if task == "multi-label" else functional.one_hot(x[:, :3].argmax(1)).bool()
    part = build(tuple(truth.sum(0).tolist()), task)
    optimiser = torch.optim.Adam(part.parameters(), 0.03)
    for _ in range(80):
        optimiser.zero_grad()
        part.loss(x[:300], truth[:300].float(), functional.cross_entropy).backward()
        optimiser.step()
    scores = part(x[300:])
    guess = scores > 0 if task == "multi-label" else scores == scores.amax(1, keepdim=True)
    assert (guess == truth[300:]).float().mean() > 0.92


@pytest.mark.parametrize("task", ["multi-label", "single-label"])
@pytest.mark.parametrize("counts", [(3,), (3, 0)])
def test_one_or_two_labels(task, counts):
    part, x = build(counts, task), torch.randn(2, 6) * 1000
    assert part(x).isfinite().all()
    assert part.to("meta")(x.to("meta")).shape == (2, len(counts))
