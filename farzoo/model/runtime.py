"""Chooses the device and the precision."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from farzoo.errors import FarzooError
from farzoo.progress import log

Module = TypeVar("Module", bound=nn.Module)

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    precision: str

    def __str__(self) -> str:
        return f"{self.device} in {self.precision}"

    @property
    def batch_size(self) -> int:
        """For work without gradients. A CPU is as fast with a small batch, which stays in its cache."""
        return 16 if self.device.type == "cpu" else 64

    @property
    def _layout(self) -> torch.memory_format:
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    def autocast(self) -> AbstractContextManager[Any]:
        reduced = self.precision != "fp32"
        kind = self.device.type if reduced else "cpu"
        return torch.autocast(kind, dtype=_DTYPES[self.precision] if reduced else None, enabled=reduced)

    def place(self, module: Module) -> Module:
        module.to(self.device)
        for layer in module.modules():
            if isinstance(layer, nn.Conv2d):  # other 4-D and 5-D tensors are not ours to rearrange
                layer.to(memory_format=self._layout)
        return module

    def send(self, batch: Tensor) -> Tensor:
        """Moves a batch to the device. Images and maps get the layout that convolutions are fastest in."""
        batch = batch.to(self.device)
        return batch.contiguous(memory_format=self._layout) if batch.ndim == 4 else batch


def choose_runtime(
    device: str = "auto", precision: str = "auto", among: Collection[str] = _DTYPES
) -> Runtime:
    """The precision that is asked for if it is native and `among` these, and otherwise the best that is."""
    chosen = _choose_device(device)
    usable = [one for one in native_precisions(chosen) if one in among]
    runtime = Runtime(chosen, precision if precision in usable else usable[0])
    if precision not in ("auto", runtime.precision):
        log.info(f"This hardware has no native {precision}, so {runtime.precision} is used.")
    return runtime


def _choose_device(name: str) -> torch.device:
    available = (
        [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    )
    available += ["mps", "cpu"] if torch.backends.mps.is_available() else ["cpu"]
    wanted = {"auto": available[0], "cuda": "cuda:0"}.get(name.lower(), name.lower())
    if wanted not in available:
        raise FarzooError(f"The device '{name}' is not available. Choose from: auto, {', '.join(available)}.")
    return torch.device(wanted)


def native_precisions(device: torch.device) -> tuple[str, ...]:
    """Best first. Any other is emulated, and several times slower than fp32."""
    if device.type == "cuda":
        has_bf16 = torch.cuda.get_device_capability(device)[0] >= 8
        return ("bf16", "fp16", "fp32") if has_bf16 else ("fp16", "fp32")
    if device.type == "mps":
        return ("fp32", "fp16")
    # CPUs with AMX have this flag too. torch's own check also passes plain AVX-512, which emulates.
    # Arm's flag does not say whether torch was built with kernels that use it.
    return ("bf16", "fp32") if torch.cpu.get_capabilities().get("avx512_bf16") else ("fp32",)
