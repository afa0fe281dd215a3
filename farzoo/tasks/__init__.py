"""One file for each task. Inference uses these, so only the losses import torch, and only when called."""

from farzoo.tasks import multi_label, single_label
from farzoo.tasks.task import Task

__all__ = ["Task", "multi_label", "single_label"]
