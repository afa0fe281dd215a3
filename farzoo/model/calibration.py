"""Calibrates a classifier's logits, by temperature scaling or by Platt scaling."""

import torch
from torch import Tensor, nn

from farzoo.data.sample import UNKNOWN
from farzoo.parts.scaling import minimise
from farzoo.tasks import Task

# Widths of the Gaussian priors. A label with few held-out images stays near the calibration that all share.
_SHARED_SPREAD = 1.0
_LABEL_SPREAD = 0.3
_RULED_OUT = 1000


class Calibration(nn.Module):
    """A slope and an offset for each label, or one temperature, as the task says.

    Neither changes which class is likeliest, or the order of the images for a label.
    """

    slope: Tensor
    offset: Tensor

    def __init__(self, task: Task, labels: int) -> None:
        super().__init__()
        self.task = task
        self.register_buffer("slope", torch.ones(labels))
        self.register_buffer("offset", torch.zeros(labels))

    def forward(self, logits: Tensor) -> Tensor:
        return self.task.activation(logits * self.slope + self.offset)

    def fit(self, logits: Tensor, targets: Tensor) -> None:
        """Fits on held-out logits and targets, both on the CPU."""
        # A label that training lacked is ruled out by a huge logit, which says nothing of the scale.
        usable = (logits.abs() < _RULED_OUT).any(dim=0)
        if self.task.exclusive:
            rows = (targets[:, usable] == 1).any(dim=1)
            logits, targets = logits[rows][:, usable], targets[rows][:, usable]
        else:
            logits, targets = logits * usable, targets.masked_fill(~usable, UNKNOWN)
        if not len(logits):
            return
        logits = logits.double()
        shared = logits.new_zeros(2, 1, requires_grad=True)  # the log of the slope, and the offset
        per_label = float(self.task.per_label)
        own = logits.new_zeros(2, logits.shape[1] if per_label else 1, requires_grad=True)

        def current() -> tuple[Tensor, Tensor]:
            log_slope, offset = shared + own * per_label
            return log_slope.clamp(-12, 5).exp(), offset * per_label

        def loss() -> Tensor:
            slope, offset = current()
            prior = ((shared / _SHARED_SPREAD).square().sum() + (own / _LABEL_SPREAD).square().sum()) / 2
            return self.task.calibration_loss(logits * slope + offset, targets) + prior

        minimise(loss, shared, own)
        for buffer, value in zip((self.slope, self.offset), current(), strict=True):
            buffer.copy_(value.detach())
