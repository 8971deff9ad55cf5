"""Work on several blocks or columns at once. Polars and NumPy do it outside the interpreter's lock."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import polars as pl

MOST_THREADS = 4  # each holds copies of what it works on


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results and errors come in the items' order. It takes only a few items ahead."""
    threads = min(MOST_THREADS, pl.thread_pool_size())
    caller = copy_context()  # errors are worded for the caller's interface, which a thread does not inherit
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(lambda item: caller.copy().run(work, item), items, buffersize=threads)
