"""A module's tensors on their way to and from a safetensors file."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn

from farzoo import checksum
from farzoo.files import atomic_write
from farzoo.inference.record import METADATA_KEY


def write_tensors(
    path: Path, tensors: Mapping[str, Tensor], record: str, *, disposable: bool = False
) -> None:
    """Writes atomically, with one metadata key: several would be saved in a varying order."""
    packed: dict[str, Tensor] = {}
    storages: set[int] = set()
    for name, tensor in tensors.items():
        # safetensors refuses channels-last tensors, and those that share memory.
        packed[name] = tensor.detach().cpu().contiguous()
        if (storage := packed[name].untyped_storage().data_ptr()) in storages:
            packed[name] = packed[name].clone()
        storages.add(storage)
    with atomic_write(path, disposable=disposable) as draft:
        draft.touch()
        usual_mode = draft.stat().st_mode
        try:
            save_file(packed, draft, metadata={METADATA_KEY: checksum.with_blank(record)})
        except SafetensorError as error:
            raise OSError(str(error)) from error
        checksum.seal(draft)
        draft.chmod(usual_mode)  # safetensors makes a file that only its owner can read


def restore(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Loads a whole state."""
    set_buffers(module, tensors)
    module.load_state_dict(tensors)


def set_buffers(module: nn.Module, tensors: Mapping[str, Tensor]) -> None:
    """Buffers take the given shape too, since fitting decides it."""
    for name, buffer in list(module.named_buffers()):
        if name not in tensors:
            continue
        if (buffer.shape, buffer.dtype) == (tensors[name].shape, tensors[name].dtype):
            buffer.copy_(tensors[name])
        else:
            owner, _, attribute = name.rpartition(".")
            setattr(module.get_submodule(owner), attribute, tensors[name].to(buffer.device, copy=True))


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The tensors whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def digest(description: Any, tensors: Mapping[str, Tensor] | None = None) -> str:
    """A hash of plain values, and of tensors' names and contents."""
    hashed = hashlib.sha256(json.dumps(description, sort_keys=True, default=str).encode())
    for name, tensor in sorted((tensors or {}).items()):
        hashed.update(f"{name}{tuple(tensor.shape)}".encode())
        hashed.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return hashed.hexdigest()[:32]
