"""The symmetry test: which flips and rotations preserve a data set's labels, by the current model."""

from collections.abc import Callable

import torch
from torch import Tensor

from farzoo.parts import Rows, progress

CHANGES: dict[str, Callable[[Tensor], Tensor]] = {
    "left-right mirroring": lambda images: images.flip(3),
    "up-down mirroring": lambda images: images.flip(2),
    "quarter turns": lambda images: images.transpose(2, 3),
}
_IMAGES = 48
_BATCH = 16
_EACH_LABEL_KEEPS = 0.5
_LABELS_KEEP_ON_AVERAGE = 0.8


def safe_changes(heat_maps: Callable[[Tensor], Tensor], images: Rows, targets: Tensor) -> list[bool]:
    """For each of CHANGES, whether every label keeps its gap: its mean heat on positives, less on negatives.

    A label that names a direction loses all of its gap. Photos that are always upright lose some on average.
    """
    rows = _examples(targets)
    present, absent = (targets[rows] == 1).float(), (targets[rows] == 0).float()
    height, width = images[rows[:1]].shape[2:]
    changes = list(CHANGES.values())[: 3 if height == width else 2]

    with progress("Trying mirrorings", (1 + len(changes)) * len(rows)) as advance:

        def gap(change: Callable[[Tensor], Tensor]) -> Tensor:
            evidence = []
            for batch in rows.split(_BATCH):
                evidence.append(heat_maps(change(images[batch])).mean(dim=(2, 3)).cpu())
                advance(len(batch))
            heat = torch.cat(evidence)
            return (heat * present).sum(0) / present.sum(0) - (heat * absent).sum(0) / absent.sum(0)

        plain = gap(lambda images: images)
        learnt = plain > 0  # false too for a label with no example, whose gap is not a number
        kept = [(gap(change) / plain)[learnt].clamp(max=1) for change in changes]
    safe = [
        bool(len(share) and share.min() >= _EACH_LABEL_KEEPS and share.mean() >= _LABELS_KEEP_ON_AVERAGE)
        for share in kept
    ]
    return [*safe, False][: len(CHANGES)]


def _examples(targets: Tensor) -> Tensor:
    """About as many images of each label, spread over the set."""
    each = max(1, _IMAGES // targets.shape[1])
    rows = [(column == 1).nonzero()[:, 0] for column in targets.T]
    return torch.cat([own[:: max(1, len(own) // each)][:each] for own in rows]).unique()
