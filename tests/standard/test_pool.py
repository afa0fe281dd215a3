import pytest
import torch

from farzoo.parts import Context
from farzoo_standard import PoolOptions
from farzoo_standard.pool import Pool

CONTEXT = Context("single-label", ("a", "b"), (1, 1))
SHAPES = ((6, 3, 2), (4, 2, 2))


class MapRows:
    def __init__(self, maps):
        self.maps = maps

    def __len__(self):
        return len(self.maps[0])

    def __getitem__(self, rows):
        return [one[rows] for one in self.maps]


def test_sum_pads_the_narrower_map_with_zeros():
    head = Pool(PoolOptions(fuse="sum"), SHAPES, CONTEXT)
    assert head([torch.ones(1, *shape) for shape in SHAPES]).tolist() == [[2, 2, 2, 2, 1, 1]]
    assert head.output == ((6,),)
    assert head.learns_by is None


def test_normalising_centres_each_map_and_gives_it_unit_length():
    maps = [torch.rand(150, *SHAPES[0]) * 100, torch.rand(150, *SHAPES[1])]
    head = Pool(PoolOptions(normalise=True), SHAPES, CONTEXT)
    assert head.learns_by == "fit"
    head.fit(MapRows(maps), torch.zeros(150, 2), torch.arange(150))
    for vectors, one in zip(head(maps).split([6, 4], dim=1), maps, strict=True):
        centred = one.mean((2, 3)) - one.mean((0, 2, 3))
        assert vectors == pytest.approx(centred / centred.norm(dim=1, keepdim=True), abs=1e-4)
