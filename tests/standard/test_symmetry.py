import pytest
import torch

from farzoo.parts import Context, build_part

CONTEXT = Context("multi-label", ("a", "b"), (8, 8))
BARS = torch.zeros(4, 3, 8, 8, dtype=torch.uint8)
BARS[0, :, 3:5, :] = BARS[1, :, :, 3:5] = BARS[2, :, :, :2] = BARS[3, :, :, 6:] = 255
LEVEL, UPRIGHT, LEFT, RIGHT = BARS


@pytest.mark.parametrize(
    ("kinds", "allowed"),
    [
        ((LEVEL, UPRIGHT), [True, True, False]),
        ((LEFT, RIGHT), [False, True, False]),
        ((LEVEL | UPRIGHT, ~(LEVEL | UPRIGHT)), [True, True, True]),
    ],
)
def test_views_never_turn_one_label_into_another(kinds, allowed):
    patterns = torch.stack(kinds)
    images, targets = patterns.repeat(8, 1, 1, 1), torch.eye(2, dtype=torch.int8).repeat(8, 1)
    views = build_part(
        "views", {"part": "jitter", "flips": "auto", "shrink": 0, "light": 0}, ((3, 8, 8),), CONTEXT
    )
    views.prepare(lambda batch: (batch[:, None] == patterns)[:, :, 0].float(), images, targets)
    assert views.allowed.tolist() == allowed
    draws = torch.rand(16, views.DRAWS, generator=torch.Generator().manual_seed(0))
    assert torch.equal(views(images, draws, torch.arange(16)), images)


def test_all_flips_make_the_eight_forms_of_a_square():
    torch.manual_seed(0)
    views = build_part(
        "views", {"part": "jitter", "flips": "all", "shrink": 0, "light": 0}, ((3, 8, 8),), CONTEXT
    )
    images = torch.randint(256, (1, 3, 8, 8), dtype=torch.uint8).repeat(100, 1, 1, 1)
    assert len(views(images, torch.rand(100, views.DRAWS), torch.arange(100)).unique(dim=0)) == 8
