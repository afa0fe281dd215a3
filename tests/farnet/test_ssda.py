import torch

from farzoo.parts import Context, Views, build_part

CONTEXT = Context("multi-label", ("a", "b"), (1, 1))


def build(name, **options):
    return build_part("views", {"part": name, "light": 0, **options}, ((3, 40, 80),), CONTEXT)


def draws(count):
    return torch.rand(count, Views.DRAWS, generator=torch.Generator().manual_seed(0))


def test_ssda_repeats_images_with_rare_labels():
    targets = torch.tensor([[1, 0]] * 8 + [[1, 1], [0, 0]])
    assert build("ssda").epoch(targets).bincount().tolist() == [1] * 8 + [3, 1]


def test_ssda_crops_keep_every_true_label_and_ignore_the_others():
    images = torch.zeros(64, 3, 40, 80, dtype=torch.uint8)
    images[:, 0, 2:6, 2:6] = images[:, 1, 22:26, 34:38] = 255
    targets = torch.tensor([[1, 1], [0, 1]]).repeat(32, 1)
    ssda = build("ssda")
    ssda.prepare(lambda batch: torch.nn.functional.avg_pool2d(batch[:, :2].float(), 4), images, targets)
    made = ssda(images, draws(64), torch.arange(64))
    area = (made[:, :2] > 128).sum(dim=(2, 3))
    assert (area[targets == 1] >= 16).all()
    assert area[targets == 1].float().mean() > 24, "crops enlarge"
    assert (area[targets == 0] == 0).any()
