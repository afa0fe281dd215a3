"""How long work tells its caller what it is doing."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]

log = logging.getLogger("farzoo")
display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    """Yields a function to call with each number of steps done. Silent unless a display is set."""
    show = display.get()
    if show is None or total == 0:
        yield lambda steps: None
    else:
        with show(description, total) as advance:
            yield advance
