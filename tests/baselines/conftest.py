import pytest
import torch
from safetensors.torch import load, save
from torch.nn import functional

from farzoo.parts import Context


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def blobs():
    """Draws overlapping classes of the given sizes, and more rows to predict."""

    def draw(counts, width=12, spread=1.0, more=200):
        centres = torch.randn(len(counts), width) * spread + 3
        classes = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
        classes = classes[torch.randperm(len(classes))]
        fresh = classes[torch.randint(len(classes), (more,))]
        x, unseen = (centres[y] + torch.randn(len(y), width) for y in (classes, fresh))
        return x, functional.one_hot(classes, len(counts)), unseen, fresh

    return draw


@pytest.fixture
def fitted():
    """Fits a classifier, and gives a new one that holds only what safetensors kept."""

    def fit(kind, options, x, targets, task="single-label", groups=None):
        labels = tuple(f"c{number}" for number in range(targets.shape[1]))
        context = Context(task, labels, tuple((targets == 1).sum(0).tolist()))
        part, restored = (kind(options, ((x.shape[1],),), context) for _ in range(2))
        part.fit(x, targets, torch.arange(len(x)) if groups is None else groups)
        for name, tensor in load(save(part.state_dict())).items():
            assert tensor.dtype != torch.float64
            setattr(restored, name, tensor)
        return restored.eval()

    return fit
