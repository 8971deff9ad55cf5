"""Runs independent fits on this machine's cores or on a Dask cluster, by one code path."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from engine.errors import InputError

Result = TypeVar("Result")


def run_tasks(
    tasks: Sequence[Callable[[], Result]], *, threads: bool, scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Yields each task's position and result as it finishes.

    Threads start at once but only help work that releases the GIL; processes each pay for their own imports.
    """
    if not tasks:
        return
    with _backend(len(tasks), threads, scheduler):
        calls = (joblib.delayed(_numbered)(position, task) for position, task in enumerate(tasks))
        yield from joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)


def _numbered(position: int, task: Callable[[], Result]) -> tuple[int, Result]:
    # One native thread a task: the tasks already fill the cores, and sums then round alike on every machine.
    with threadpool_limits(1):
        return position, task()


@contextmanager
def _backend(task_count: int, threads: bool, scheduler: str | None) -> Iterator[None]:
    if scheduler:
        with _connect(scheduler), joblib.parallel_config("dask", n_jobs=-1):
            yield
        return
    workers = min(task_count, joblib.cpu_count())
    # BLAS limits are process-wide, so one thread's task must not lift them under another.
    with threadpool_limits(1), joblib.parallel_config("threading" if threads else "loky", n_jobs=workers):
        yield


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Install Coverlens with its “dask” extra.") from None
    try:
        return Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}.") from None
