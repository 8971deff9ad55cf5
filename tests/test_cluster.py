"""A sweep and a study on a Dask scheduler and workers, started by the manual's own commands."""

import re
import shlex
import subprocess
import sys

import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

from coverlens.engine.building.pipeline import make_sweep
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store import Store
from coverlens.engine.store.jobs import sweep_job_id
from tests.support import LINEAR, ROOT, coverlens, fetch, fit, free_port, server, shops, wait_for, without_wine, write

pytestmark = pytest.mark.thorough

STUDY = f"""
data = "data.parquet"
target = "sales"
repeats = 2
candidates = [{{name = "line", estimator = "{LINEAR}"}}, {{name = "ridge", estimator = "sklearn.linear_model.Ridge"}}]
"""


@pytest.fixture(scope="module")
def cluster():
    port, manual = free_port(), (ROOT / "docs/deployment.md").read_text()
    scheduler, worker = re.findall(r"^(dask .*) &$", manual, re.MULTILINE)
    commands = f"{scheduler} --port {port}", worker.replace("8786", str(port))
    processes = [
        subprocess.Popen([sys.executable, "-m", *shlex.split(command), "--dashboard-address", "127.0.0.1:0"])
        for command in commands
    ]
    try:
        with Client(f"tcp://127.0.0.1:{port}", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client
    finally:
        for process in reversed(processes):
            process.terminate()
            process.wait(60)


def tasks_run(cluster):
    return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())


def assert_same_tables(here, there, shelf, record):
    files = sorted((here.home / shelf / record).glob("*.parquet"))
    assert files
    for file in files:
        tables = (pl.read_parquet(store.home / shelf / record / file.name) for store in (here, there))
        assert_frame_equal(*(table.drop("seconds", strict=False) for table in tables), check_exact=True)


@pytest.mark.parametrize("started_by", ["command", "page"])
def test_a_sweep_gives_the_local_numbers(cluster, store, tmp_path, started_by):
    remote, before = Store(tmp_path / "remote"), tasks_run(cluster)
    (run,) = {fit(each, shops(300), estimator=LINEAR).id for each in (store, remote)}
    make_sweep(run, store)
    if started_by == "command":
        result = coverlens(remote.home, "sweep", run, "--scheduler", cluster.scheduler.address)
        assert result.returncode == 0, result.stderr
    else:
        with server(without_wine(remote.home), f"coverlens serve --scheduler {cluster.scheduler.address}") as site:
            fetch(f"{site.url}/actions/runs/{run}/sweep", {"any": "body"})
            wait_for(lambda: not Jobs(remote).get(sweep_job_id(run)).active, 300)
    assert tasks_run(cluster) >= before + 20
    assert_same_tables(store, remote, "sweeps", run)


def test_a_study_gives_the_local_numbers(cluster, store, tmp_path):
    remote, before = Store(tmp_path / "remote"), tasks_run(cluster)
    write(shops(100), tmp_path)
    (spec := tmp_path / "study.toml").write_text(STUDY)
    for home, more in ((store.home, []), (remote.home, ["--scheduler", cluster.scheduler.address])):
        result = coverlens(home, "folds", spec, *more)
        assert result.returncode == 0, result.stderr
    assert tasks_run(cluster) > before
    (study,) = store.studies.entries()
    assert_same_tables(store, remote, "studies", study.id)
