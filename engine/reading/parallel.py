"""Work on several blocks or columns at once. Polars and NumPy do it outside the interpreter's lock."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

import polars as pl

MOST_THREADS = 4  # each holds copies of what it works on

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results and errors come in the items' order. Unlike `Executor.map`, it takes only a few items ahead."""
    threads = min(MOST_THREADS, pl.thread_pool_size())
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            # Errors are worded for the caller's interface, which a thread does not inherit.
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
