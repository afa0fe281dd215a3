"""The processes that train one model together. Outside torchrun, the team is this process alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from farzoo.errors import FarzooError
from farzoo.model.tensors import set_buffers

Value = TypeVar("Value")

# The others wait while the leader reads the images, and while it tests the model.
_PATIENCE = timedelta(hours=12)


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """The leader alone reads the data, makes the choices and writes the run folder."""
        return self.rank == 0

    def tell(self, value: Any = None) -> Any:
        """The leader's value. Tensors in it must be on the CPU."""
        box = [value if self.leads else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def gather(self, value: Value) -> list[Value]:
        """Every member's value, by rank. Tensors in it must be on the CPU."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def agree_on_buffers(self, module: nn.Module) -> None:
        """Gradients keep parameters equal, but not batch norm's statistics or what a part has fitted."""
        if self.size > 1:
            set_buffers(module, self.tell(on_cpu(dict(module.named_buffers()))))

    def averaging_gradients(self, module: nn.Module) -> nn.Module:
        """The wrapper knows only the parameters that learn now, so each stage needs a new one."""
        if self.size == 1:
            return module
        # A third party's network may hold weights that it never uses.
        return DistributedDataParallel(module, find_unused_parameters=True)


ALONE = Team()
_current = ContextVar("team", default=ALONE)


def current_team() -> Team:
    return _current.get()


def on_cpu(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu() for name, tensor in tensors.items()}


@contextmanager
def joining(device: str) -> Iterator[tuple[Team, str]]:
    """Meets the other processes that torchrun started. Gives the team, and this process's own device."""
    if device.lower() not in ("auto", "cpu", "cuda"):
        raise FarzooError(
            f"Under torchrun each process takes a device of its own, so --device cannot be '{device}'.\n"
            "Leave it out, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    on_gpu = device.lower() == "cuda" or (device.lower() == "auto" and torch.cuda.is_available())
    place = int(os.environ["LOCAL_RANK"])
    if on_gpu:
        if place >= (count := torch.cuda.device_count()):
            raise FarzooError(f"This machine has {count} GPUs. Start one process for each, and no more.")
        torch.cuda.set_device(place)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    distributed.all_reduce(torch.zeros(1))  # a leader that fails at once must leave nobody still connecting
    token = _current.set(Team(distributed.get_rank(), distributed.get_world_size()))
    try:
        yield current_team(), f"cuda:{place}" if on_gpu else "cpu"
    finally:
        _current.reset(token)
        distributed.destroy_process_group()
