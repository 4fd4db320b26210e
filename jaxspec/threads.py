"""Overlapping work on the host's cores. XLA, NumPy and the decoders all release the GIL."""

import collections
import contextlib
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import psutil

_MOST = 8  # More would wait on the GIL, and each holds its work in memory.


def workers() -> int:
    """Count the threads that are worth starting."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return min(cores or 1, _MOST)


@contextlib.contextmanager
def meanwhile(*jobs: Callable[[], object]) -> Iterator[None]:
    """Fill caches on another thread, and wait for that at the end of the block.

    A job's error is dropped: whatever needs its result will meet it again.
    """
    with ThreadPoolExecutor(1) as thread:
        for job in jobs:
            thread.submit(job)
        yield


def ahead[T, R](
    function: Callable[[T], R], items: Iterable[T], threads: int | None = None, spare: int = 1
) -> Generator[R]:
    """Yield ``function(item)`` for each item in order, with the next few made meanwhile.

    Args:
        function: It runs on other threads.
        items: They are drawn on this one.
        threads: As many as there are cores, unless given.
        spare: How many more items than threads are begun before they are asked for.
    """
    threads, items = threads or workers(), iter(items)
    pool, queue = ThreadPoolExecutor(threads), collections.deque[Future[R]]()
    try:
        queue += (pool.submit(function, item) for item in itertools.islice(items, threads + spare))
        while queue:
            result = queue.popleft().result()
            queue += (pool.submit(function, item) for item in itertools.islice(items, 1))
            yield result
            del result  # Or it would stay in memory while the next is awaited.
    finally:
        pool.shutdown(cancel_futures=True)
