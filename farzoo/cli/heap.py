"""Tunes glibc's allocator for large tensors on the CPU. That affects the whole process, so no API does it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h
_SECONDS_BETWEEN_TRIMS = 5


@contextmanager
def tuned_heap() -> Iterator[None]:
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    glibc, done = ctypes.CDLL(None), Event()
    # It would hand back each large tensor, and the page faults cost a fifth of the time.
    glibc.mallopt(_TRIM_THRESHOLD, 2**30)
    glibc.mallopt(_MMAP_MAX, 0)

    def trim() -> None:
        """Small tensors that are kept fragment the heap, which would grow without bound."""
        while not done.wait(_SECONDS_BETWEEN_TRIMS):
            glibc.malloc_trim(0)

    (thread := Thread(target=trim, name="farzoo-trim")).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
