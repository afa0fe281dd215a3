"""Turns a classifier's scores into probabilities that mean what they say."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from farzoo.data.sample import UNKNOWN
from farzoo.model.pipeline import to_probabilities
from farzoo.registry.specs import Task

# Widths of the Gaussian priors. A label with few held-out images stays near the calibration that all share.
_SHARED_SPREAD = 1.0
_LABEL_SPREAD = 0.3
_RULED_OUT = 1000


class Calibration(nn.Module):
    """A temperature for a single-label task, and a slope and an offset for each label of a multi-label one.

    Neither changes which class is likeliest, or the order of the images for a label.
    """

    slope: Tensor
    offset: Tensor

    def __init__(self, task: Task, labels: int) -> None:
        super().__init__()
        self.task: Task = task
        self.register_buffer("slope", torch.ones(labels))
        self.register_buffer("offset", torch.zeros(labels))

    def forward(self, scores: Tensor) -> Tensor:
        return to_probabilities(scores * self.slope + self.offset, self.task)

    @torch.enable_grad()
    def fit(self, scores: Tensor, targets: Tensor) -> None:
        """Fits on held-out scores and targets, both on the CPU."""
        # A label that training lacked is ruled out by a huge score, which says nothing of the scale.
        scored = (scores.abs() < _RULED_OUT).any(dim=0)
        if self.task == "single-label":
            rows = (targets[:, scored] == 1).any(dim=1)
            scores, targets = scores[rows][:, scored], targets[rows][:, scored]
        else:
            scores, targets = scores * scored, targets.masked_fill(~scored, UNKNOWN)
        if not len(scores):
            return
        scores = scores.double()
        shared = scores.new_zeros(2, 1, requires_grad=True)  # the log of the slope, and the offset
        per_label = float(self.task == "multi-label")
        own = scores.new_zeros(2, scores.shape[1] if per_label else 1, requires_grad=True)
        optimizer = torch.optim.LBFGS([shared, own], max_iter=100, line_search_fn="strong_wolfe")

        def current() -> tuple[Tensor, Tensor]:
            log_slope, offset = shared + own * per_label
            return log_slope.clamp(-12, 5).exp(), offset * per_label

        def objective() -> Tensor:
            optimizer.zero_grad()
            slope, offset = current()
            prior = ((shared / _SHARED_SPREAD).square().sum() + (own / _LABEL_SPREAD).square().sum()) / 2
            loss = self._surprise(scores * slope + offset, targets) + prior
            loss.backward()
            return loss

        optimizer.step(objective)
        for buffer, value in zip((self.slope, self.offset), current(), strict=True):
            buffer.copy_(value.detach())

    def _surprise(self, scores: Tensor, targets: Tensor) -> Tensor:
        # Platt's soft targets: a few held-out images that are all right must not make the model certain.
        if self.task == "single-label":
            doubt = 1 / (len(scores) + 2)
            return functional.cross_entropy(scores, targets.argmax(1), reduction="sum", label_smoothing=doubt)
        present, absent = (targets == 1).sum(0), (targets == 0).sum(0)
        soft = torch.where(targets == 1, (present + 1) / (present + 2), 1 / (absent + 2)).to(scores)
        return (
            functional.binary_cross_entropy_with_logits(scores, soft, reduction="none") * (targets != UNKNOWN)
        ).sum()
