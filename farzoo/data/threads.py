"""An ordered map over a thread pool, with bounded prefetching."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from joblib import cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = min(8, cpu_count())


def map_in_threads(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, but a few items ahead of the caller."""
    pool = ThreadPoolExecutor(WORKERS, thread_name_prefix="farzoo-decode")
    ahead: deque[Future[Result]] = deque()
    try:
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) >= 8 * WORKERS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
        pool.shutdown()
    finally:  # without waiting: the garbage collector may close a generator on one of the pool's threads
        pool.shutdown(wait=False, cancel_futures=True)
