"""The file from which an interrupted run goes on."""

import json
import time
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from torch import Tensor

from farzoo import checksum
from farzoo.errors import FarzooError
from farzoo.inference.record import METADATA_KEY
from farzoo.model.tensors import write_tensors

_WORK_PER_SAVE = 20
"""Work goes on for this many times as long as a save takes, so checkpoints cost a twentieth at most."""


class Epoch(BaseModel):
    """One row of the history. Epoch 0 is the state in which a stage starts."""

    stage: str
    epoch: int
    train_loss: float | None
    val_loss: float | None
    val_score: float | None
    seconds: float


class Position(BaseModel):
    """How far a run has come: `epoch` epochs into the stage with the index `stage`."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    stage: int = 0
    epoch: int = 0
    history: list[Epoch] = []
    descent: dict[str, Any] = {}
    """The training loop's state."""


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._next_save = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    def save(self, position: Position, tensors: dict[str, Tensor]) -> None:
        start = time.monotonic()
        write_tensors(self.path, tensors, position.model_dump_json(), disposable=True)
        self._next_save = time.monotonic() + _WORK_PER_SAVE * (time.monotonic() - start)

    def load(self) -> tuple[Position, dict[str, Tensor]]:
        if not self.path.exists():
            return Position(), {}
        try:
            with safe_open(self.path, framework="pt") as file:
                position = Position.model_validate_json(text := file.metadata()[METADATA_KEY])
                if stored := json.loads(text).get(checksum.KEY):
                    checksum.verify(self.path, stored)
                # Copies, because Windows cannot replace a file that is still mapped.
                return position, {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        except (SafetensorError, ValidationError, FarzooError) as error:
            raise FarzooError(
                f"{self.path} is damaged. Delete it, and --resume starts the run again."
            ) from error
