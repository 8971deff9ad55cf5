import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from distributed import Client

from coverlens.engine.building.pipeline import make_sweep
from coverlens.engine.core.errors import InputError
from coverlens.engine.fitting.parallel import run_tasks
from coverlens.engine.store import Store
from tests.support import LINEAR, fit, free_port, select, shops, wait_for

pytestmark = pytest.mark.thorough


@pytest.fixture
def cluster():
    """A real scheduler and two worker processes, on loopback."""
    port = free_port()
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [
        ["scheduler", "--port", str(port), *local],
        *[["worker", address, "--no-nanny", "--nthreads", "1", *local]] * 2,
    ]
    processes = [subprocess.Popen([sys.executable, "-m", "dask", *command]) for command in commands]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield SimpleNamespace(address=address, scheduler=processes[0], workers=processes[1:], client=client)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def assert_same_bounds(first, second):
    for end in ("lower", "upper"):
        np.testing.assert_array_equal(
            getattr(select(first).outcomes.bounds, end), getattr(select(second).outcomes.bounds, end)
        )


def tasks_run(cluster):
    return sum(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_fits_tuning_and_sweeps_give_the_local_numbers(cluster, store, tmp_path):
    remote = Store(tmp_path / "remote")
    tuned = {"estimator": "sklearn.linear_model.Ridge", "tune": "once", "search": {"alpha": [0.1, 10, 1000]}}
    for settings in ({}, tuned):
        before = tasks_run(cluster)
        here, there = fit(store, shops(300), **settings), fit(remote, shops(300), scheduler=cluster.address, **settings)
        assert tasks_run(cluster) >= before + (8 if settings else 5)
        assert here.id == there.id
        assert here.record.frame("held-out").equals(there.record.frame("held-out"))
    make_sweep(here.id, store)
    make_sweep(there.id, remote, scheduler=cluster.address)
    assert tasks_run(cluster) > 80
    assert store.sweeps.open(here.id).frame("bounds-20").equals(remote.sweeps.open(there.id).frame("bounds-20"))


def test_a_worker_killed_midway_changes_no_number(cluster, store, tmp_path):
    gated = {"estimator": "probe_estimators.Gated", "params": {"folder": str(tmp_path), "free": 1}}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(fit, store, shops(300), scheduler=cluster.address, **gated)
        wait_for(lambda: (tmp_path / "fit-2").exists())  # both workers are now inside a fit
        cluster.workers[0].kill()
        (tmp_path / "open").touch()
        assert_same_bounds(running.result(120), fit(Store(tmp_path / "local"), shops(300), estimator=LINEAR))
    assert len(list(tmp_path.glob("fit-*"))) > 5


def test_data_that_tasks_share_is_sent_once(cluster):
    def scheduler_memory():
        return psutil.Process(cluster.scheduler.pid).memory_info().rss

    data, before = np.random.default_rng(0).random(2_000_000), scheduler_memory()
    results, growth = {}, 0
    for position, result in run_tasks(
        [partial(np.take, data, row) for row in range(30)], threads=False, scheduler=cluster.address
    ):
        results[position], growth = result, max(growth, scheduler_memory() - before)
    assert results == dict(enumerate(data[:30]))
    assert growth < 4 * data.nbytes


def test_a_bad_scheduler_address_is_explained(store):
    with pytest.raises(InputError, match="Cannot reach the Dask scheduler"):
        fit(store, shops(100), scheduler="nonsense://127.0.0.1:1")
