"""The feature cache on disk: one file for each image and view, in one folder for each key.

An entry that is absent or damaged is just a miss, so the cache may be deleted or shared at any moment.
"""

import os
import secrets
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from safetensors.torch import load, save
from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.files import cache_folder

_GB = 10**9
_DISK_TO_LEAVE = 2 * _GB


class FeatureCache:
    """Stays under its limit by dropping the keys that were used longest ago, but never one of this run."""

    def __init__(self) -> None:
        self.root = cache_folder() / "features"
        self.root.mkdir(exist_ok=True)
        try:
            self.limit = float(os.environ.get("FARZOO_CACHE_GB", 20)) * _GB
        except ValueError:
            raise FarzooError("FARZOO_CACHE_GB must be a number of gigabytes, such as 20.") from None
        self.is_full = False
        self._in_use: set[str] = set()
        self._room: float | None = None
        self._others: list[tuple[float, Path, int]] = []

    def use(self, key: str) -> None:
        self._in_use.add(key)
        with suppress(OSError):
            os.utime(self.root / key)

    def get(self, key: str, name: str) -> list[Tensor] | None:
        try:
            data = (self.root / key / name).read_bytes()
        except OSError:
            return None
        body = data[:-4]
        if not body or data[-4:] != _checksum(body):
            return None
        tensors = load(body)
        return [tensors[str(place)] for place in range(len(tensors))]

    def put(self, key: str, name: str, tensors: list[Tensor]) -> None:
        if self.is_full:
            return
        body = save({str(place): tensor.cpu().contiguous() for place, tensor in enumerate(tensors)})
        if not self._make_room(len(body)):
            self.is_full = True
            return
        draft = self.root / key / f".{secrets.token_hex(8)}"
        try:
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(body + _checksum(body))
            draft.replace(draft.with_name(name))
        except OSError:  # a full disk, or another run dropping this key: the features are computed again
            with suppress(OSError):
                draft.unlink()

    def _make_room(self, size: int) -> bool:
        if self._room is None:
            self._others = sorted(filter(None, map(_measure, self.root.glob("*"))), reverse=True)
            used = sum(size for _, _, size in self._others)
            self._room = min(self.limit - used, shutil.disk_usage(cache_folder()).free - _DISK_TO_LEAVE)
        while self._room < size and self._others:
            _, folder, freed = self._others.pop()
            if folder.name not in self._in_use:
                shutil.rmtree(folder, ignore_errors=True)
                self._room += freed
        self._room -= size
        return self._room >= 0


class NoCache(FeatureCache):
    """Holds nothing, for timing the work that a cache would hide."""

    def get(self, key: str, name: str) -> None:
        return None

    def put(self, key: str, name: str, tensors: list[Tensor]) -> None:
        pass


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(4)


def _measure(folder: Path) -> tuple[float, Path, int] | None:
    # Only folders named like our keys: FARZOO_CACHE may point at a folder that holds other things.
    if len(folder.name) != 32 or folder.name.strip("0123456789abcdef"):
        return None
    try:
        return folder.stat().st_mtime, folder, sum(entry.stat().st_size for entry in os.scandir(folder))
    except OSError:
        return None
