import pytest
import torch

from farzoo.parts import Context
from farzoo_baselines import LinearOptions
from farzoo_baselines.linear import Linear


def start(task, counts):
    context = Context(task, tuple("abc"[: len(counts)]), counts)
    return Linear(LinearOptions(), ((4,),), context)(torch.zeros(1, 4))[0]


def test_it_starts_at_the_prior():
    assert start("single-label", (79, 19, 0)).softmax(0).tolist() == pytest.approx([0.8, 0.2, 0.01], abs=0.01)
    assert start("multi-label", (39, 39, 19)).sigmoid().tolist() == pytest.approx([0.4, 0.4, 0.2])


def test_a_lone_label_starts_undecided():
    assert start("multi-label", (50,)).tolist() == [0]
