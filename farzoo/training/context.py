"""The training context: all that the trainer is given."""

import hashlib
from dataclasses import dataclass

from torch import Tensor

from farzoo.model.runtime import Runtime
from farzoo.training.cache import FeatureCache
from farzoo.training.distributed import SINGLE_PROCESS, ProcessGroup
from farzoo.training.image_store import ImageStore


@dataclass(frozen=True)
class TrainingContext:
    images: ImageStore
    targets: Tensor
    """For every row of `images`, on the CPU. The trainer reads those of `train` and `val` alone."""
    groups: Tensor
    train: list[int]
    val: list[int]
    runtime: Runtime
    cache: FeatureCache
    seed: int
    process_group: ProcessGroup = SINGLE_PROCESS

    def seed_for(self, *purpose: object) -> int:
        """A seed that depends on no earlier draw, so that a resumed run draws what an unbroken one would."""
        return int.from_bytes(hashlib.sha256(repr((self.seed, *purpose)).encode()).digest()[:4])
