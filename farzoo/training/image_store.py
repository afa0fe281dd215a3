"""Holds every image of a run, decoded once."""

import hashlib
import math
import tempfile
import weakref
from collections.abc import Sequence
from typing import IO

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from farzoo.data.input_spec import InputSpec
from farzoo.errors import FarzooError
from farzoo.files import cache_folder
from farzoo.model.runtime import Runtime

MEMORY_BYTES = 600 * 10**6


class ImageStore:
    """In memory while they are few, and otherwise in a temporary file, so that memory stays bounded."""

    def __init__(self, count: int, spec: InputSpec, runtime: Runtime) -> None:
        self.spec = spec
        self.runtime = runtime
        self.digests = [""] * count
        """A hash of each image's pixels, which covers both its content and how it was decoded."""
        self._row_bytes = math.prod(spec.shape)
        self._file: IO[bytes] | None = None
        if count * self._row_bytes <= MEMORY_BYTES:
            self._held = torch.zeros(spec.batch_shape(count), dtype=torch.uint8)
        else:
            self._file = tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
            weakref.finalize(self, self._file.close)

    def keep(self, row: int, pixels: NDArray[np.uint8]) -> None:
        data = np.ascontiguousarray(pixels).data
        self.digests[row] = hashlib.sha256(data).hexdigest()[:32]
        if self._file is None:
            self._held.numpy()[row] = pixels
            return
        try:
            self._file.seek(row * self._row_bytes)
            self._file.write(data)
        except OSError as error:
            raise FarzooError(
                f"Cannot keep the decoded images in {cache_folder()}: {error.strerror}.\n"
                "Free some space there, or set FARZOO_CACHE to a folder on a larger disk."
            ) from error

    def __getitem__(self, rows: Sequence[int]) -> Tensor:
        """These images on the device: uint8, N x bands x H x W."""
        if self._file is None:
            self._held = self._held.to(self.runtime.device)  # a small set lives on the device
            batch = self._held[list(rows)]
        else:
            batch = torch.empty(self.spec.batch_shape(len(rows)), dtype=torch.uint8)
            for place, row in zip(batch.numpy(), rows, strict=True):
                self._file.seek(row * self._row_bytes)
                self._file.readinto(place.data)  # type: ignore[attr-defined]
        return self.runtime.send(batch.permute(0, 3, 1, 2))
