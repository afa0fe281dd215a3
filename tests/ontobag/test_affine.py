import pytest
import torch

from farzoo.parts import Context
from farzoo_ontobag import AffineOptions
from farzoo_ontobag.affine import Affine

IMAGES = torch.arange(3 * 10 * 20).remainder(251).view(1, 3, 10, 20).to(torch.uint8)


def view(changed, **options):
    draws = torch.full((1, Affine.DRAWS), 0.5)
    for place, draw in changed.items():
        draws[0, place] = draw
    maker = Affine(AffineOptions(**options), ((3, 10, 20),), Context("single-label", ("a",), (1,)))
    return maker(IMAGES, draws, torch.arange(1))


def test_middling_draws_change_nothing():
    assert torch.equal(view({}), IMAGES)


def test_a_quarter_turn_of_a_wide_image_does_not_stretch_it():
    assert torch.equal(view({0: 1}, rotation=90)[..., 5:15], IMAGES[..., 5:15].rot90(1, (2, 3)))


def test_a_shift_is_a_fraction_of_the_side_and_reflects_the_edge():
    assert torch.equal(view({4: 1}), torch.cat([IMAGES[..., 4:], IMAGES[..., 16:].flip(3)], dim=3))


@pytest.mark.parametrize("flip", [True, False])
def test_the_flip_is_horizontal_and_optional(flip):
    assert torch.equal(view({3: 0}, flip=flip), IMAGES.flip(3) if flip else IMAGES)
