"""Runs independent fits on this machine's cores or on a Dask cluster."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import joblib
from threadpoolctl import threadpool_limits

from coverlens.engine.core.errors import InputError

CONNECT_SECONDS = 10


def run_tasks[Result](
    tasks: Sequence[Callable[[], Result]], *, threads: bool, scheduler: str | None = None
) -> Iterator[tuple[int, Result]]:
    """Yields each task's position and result as it finishes.

    Threads start at once but only help work that releases the GIL; processes each pay for their own imports.
    """
    if tasks:
        yield from _on_cluster(tasks, scheduler) if scheduler else _here(tasks, threads)


def _numbered[Result](position: int, task: Callable[..., Result], *arguments: Any) -> tuple[int, Result]:
    # One native thread a task: the tasks already fill the cores, and sums then round alike on every machine.
    with threadpool_limits(1):
        return position, task(*arguments)


def _here[Result](tasks: Sequence[Callable[[], Result]], threads: bool) -> Iterator[tuple[int, Result]]:
    cores = joblib.cpu_count()
    # Five folds on two cores would leave one idle for a whole fit, so the odd one shares from the start.
    workers = min(len(tasks), cores + (threads and len(tasks) % cores == 1))
    # BLAS limits are process-wide, so one thread's task must not lift them under another.
    with threadpool_limits(1), joblib.parallel_config("threading" if threads else "loky", n_jobs=workers):
        calls = (joblib.delayed(_numbered)(position, task) for position, task in enumerate(tasks))
        yield from joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)


def _on_cluster[Result](tasks: Sequence[Callable[[], Result]], scheduler: str) -> Iterator[tuple[int, Result]]:
    """An argument that partials share is sent once, as a task: scattered data would be lost with its worker."""
    calls = [partial(task) for task in tasks]
    arguments = {id(argument): argument for call in calls for argument in call.args}
    uses = Counter(id(argument) for call in calls for argument in call.args if not isinstance(argument, int | None))
    with _connect(scheduler) as client:
        from distributed import as_completed

        submit = partial(client.submit, pure=False)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = {key: submit(partial(_itself, arguments[key])) for key, count in uses.items() if count > 1}
        futures = [
            submit(_numbered, position, partial(call.func, **call.keywords), *(shared.get(id(a), a) for a in call.args))
            for position, call in enumerate(calls)
        ]
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {scheduler} has no worker. Start one.") from None
        for future in as_completed(futures):
            yield future.result()


def _itself[Result](value: Result) -> Result:
    return value


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install Coverlens with its “dask” extra.") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}.") from None
