import pytest
import torch

from farzoo.parts import Context, Views, build_part


def jittered(images, **options):
    context = Context("multi-label", ("a", "b"), (1, 1))
    jitter = build_part("views", {"part": "jitter", "light": 0, **options}, ((3, 40, 80),), context)
    draws = torch.rand(len(images), Views.DRAWS, generator=torch.Generator().manual_seed(0))
    return jitter(images, draws, torch.arange(len(images)))


@pytest.mark.parametrize("corner", [(slice(0, 3), slice(0, 3)), (slice(-3, None), slice(-3, None))])
def test_jitter_keeps_a_defect_in_the_very_corner(corner):
    images = torch.zeros(64, 3, 40, 80, dtype=torch.uint8)
    images[:, :, corner[0], corner[1]] = 255
    assert (jittered(images).flatten(1).amax(dim=1) > 200).all()


@pytest.mark.parametrize(("flips", "count"), [("none", 1), ("horizontal", 2), ("both", 4)])
def test_jitter_flips_only_as_allowed(flips, count):
    image = torch.randint(256, (1, 3, 40, 80), dtype=torch.uint8)
    made = jittered(image.expand(32, -1, -1, -1), flips=flips, shrink=0)
    allowed = torch.cat([image, image.flip(3), image.flip(2), image.flip(2, 3)])[:count]
    assert torch.equal(made.unique(dim=0), allowed.unique(dim=0))
