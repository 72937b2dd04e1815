"""Threads for compiled kernels, which release the GIL.

numba's own parallel loops are avoided: they abort the process when several Dask threads enter them.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

lazy from threadpoolctl import ThreadpoolController

# On NumPy arrays of fewer rows than this, threads would only wait for each other.
FEWEST_THREADED_ROWS = 1 << 17

_local = threading.local()
_blas_lock = threading.Lock()
_blas_counts: list[list[int]] = []


def thread_count() -> int:
    """How many threads the calling thread may use: every core, unless limited."""
    if limit := getattr(_local, "limit", None):
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Let work started from the calling thread use at most `count` threads."""
    before = getattr(_local, "limit", None)
    _local.limit = count
    try:
        yield
    finally:
        _local.limit = before


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS to one thread: it would compete with ours, and its bits depend on their number.

    Where the limit is the whole process's, a thread that came second would restore the first one's
    limit. So the last thread out puts back the counts that the first one found.
    """
    blas = _blas()
    with _blas_lock:
        _blas_counts.append([library.num_threads for library in blas.lib_controllers])
    try:
        with blas.limit(limits=1):
            yield
    finally:
        with _blas_lock:
            counts = _blas_counts.pop()
            if not _blas_counts:
                for library, count in zip(blas.lib_controllers, counts, strict=True):
                    library.set_num_threads(count)
                # Ending a limit lets other threads set theirs.
                with blas.limit(limits=1):
                    pass


def thread_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield `function(item)` in order, holding only a few results. Nested calls run serially."""
    items = list(items)
    count = thread_count()
    if count == 1 or len(items) < 2:
        yield from map(function, items)
        return
    pool = _pool(count, os.getpid())
    pending: deque[Future[Result]] = deque()
    for item in items:
        pending.append(pool.submit(function, item))
        if len(pending) > 2 * count:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    # Keyed by process, since a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(count, "mcda", initializer=setattr, initargs=(_local, "limit", 1))


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
