"""Tunes glibc's allocator for large tensors on the CPU. On other systems this does nothing."""

import ctypes
import platform
import time

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h
_SECONDS_BETWEEN_TRIMS = 5


class Heap:
    def __init__(self) -> None:
        self._glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
        self._trimmed = time.monotonic()
        if self._glibc:
            # It would hand back each large tensor, and the page faults cost a fifth of the time.
            self._glibc.mallopt(_TRIM_THRESHOLD, 2**30)
            self._glibc.mallopt(_MMAP_MAX, 0)

    def trim_now_and_then(self) -> None:
        """Small tensors that are kept split the holes that large ones leave, and the holes would pile up."""
        if self._glibc and time.monotonic() - self._trimmed > _SECONDS_BETWEEN_TRIMS:
            self._glibc.malloc_trim(0)
            self._trimmed = time.monotonic()
