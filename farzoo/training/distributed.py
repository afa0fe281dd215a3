"""Distributed training: the process group and its ranks. Outside torchrun, the group is this process."""

import atexit
import gc
import itertools
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from farzoo.errors import FarzooError
from farzoo.model.runtime import Runtime, choose_runtime, native_precisions
from farzoo.model.tensors import set_buffers

Value = TypeVar("Value")

# The workers wait while rank 0 reads the images, and while it tests the model.
_PATIENCE = timedelta(hours=12)
_SECONDS_TO_EXIT = 20
_calls = itertools.count()


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1
    precisions: frozenset[str] = frozenset({"bf16", "fp16", "fp32"})
    """Those that no rank would have to emulate."""

    @property
    def is_rank_zero(self) -> bool:
        """Rank 0 alone reads the data, makes the choices and writes the run folder."""
        return self.rank == 0

    def runtime(self, device: str, precision: str) -> Runtime:
        """All need the same precision: they share features, and average gradients that fp16 scales."""
        return choose_runtime(device, precision, self.precisions)

    def broadcast(self, value: Any = None) -> Any:
        """Rank 0's value. Tensors in it must be on the CPU."""
        box = [value if self.is_rank_zero else None]
        if self.size > 1:
            distributed.broadcast_object_list(box)
        return box[0]

    def all_gather(self, value: Value) -> list[Value]:
        """Every rank's value. Tensors in it must be on the CPU."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def broadcast_buffers(self, module: nn.Module) -> None:
        """Gradients keep parameters equal, but not batch norm's statistics or what a part has fitted."""
        if self.size > 1:
            set_buffers(module, self.broadcast(on_cpu(dict(module.named_buffers()))))

    def data_parallel(self, module: nn.Module) -> nn.Module:
        """The wrapper knows only the parameters that train now, so each stage needs a new one."""
        if self.size == 1:
            return module
        # A third party's network may hold weights that it never uses.
        return DistributedDataParallel(module, find_unused_parameters=True)


SINGLE_PROCESS = ProcessGroup()
_current = ContextVar("process_group", default=SINGLE_PROCESS)


def current_process_group() -> ProcessGroup:
    return _current.get()


def on_cpu(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.detach().cpu() for name, tensor in tensors.items()}


@contextmanager
def join_process_group(device: str) -> Iterator[tuple[ProcessGroup, str]]:
    """Meets the other processes that torchrun started. Gives the group, and this process's own device."""
    if device.lower() not in ("auto", "cpu", "cuda"):
        raise FarzooError(
            f"Under torchrun each process takes a device of its own, so --device cannot be '{device}'.\n"
            "Leave it out, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    on_gpu = device.lower() == "cuda" or (device.lower() == "auto" and torch.cuda.is_available())
    local_rank = int(os.environ["LOCAL_RANK"])
    if on_gpu:
        if local_rank >= (count := torch.cuda.device_count()):
            raise FarzooError(f"This machine has {count} GPUs. Start one process for each, and no more.")
        torch.cuda.set_device(local_rank)
    own_device = f"cuda:{local_rank}" if on_gpu else "cpu"
    token = _current.set(_connect(torch.device(own_device)))
    try:
        yield current_process_group(), own_device
    except BaseException:
        # Destroying the group would wait for the others, which wait for this process. So the error goes on
        # to be printed, and the exit makes torchrun stop them. The alarm ends an exit that blocks as well.
        if hasattr(signal, "alarm"):
            atexit.register(signal.alarm, _SECONDS_TO_EXIT)
        raise
    finally:
        _current.reset(token)
    gc.collect()  # a DistributedDataParallel in a reference cycle would keep the group alive
    distributed.destroy_process_group()


def _connect(device: torch.device) -> ProcessGroup:
    # Gloo's threads end only with the last reference to the group, and one that outlives Python aborts it.
    # torch imports this module lazily, and its default arguments hold for good any group that exists then.
    import_module("torch.distributed.nn.functional")
    store, rank, size = next(distributed.rendezvous("env://", timeout=_PATIENCE))
    distributed.init_process_group(
        "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo",
        # torchrun's store still holds the addresses of an earlier call's group.
        store=distributed.PrefixStore(f"farzoo-{next(_calls)}", store),
        rank=rank,
        world_size=size,
        timeout=_PATIENCE,
    )
    # Also a barrier: a rank 0 that fails at once must leave nobody still connecting.
    native = ProcessGroup(rank, size).all_gather(frozenset(native_precisions(device)))
    return ProcessGroup(rank, size, frozenset.intersection(*native))
