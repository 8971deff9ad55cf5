import os
import signal

import psutil
import pytest

from coverlens.engine.core.errors import InputError
from coverlens.engine.jobs.queue import Jobs
from tests.support import LINEAR, shops, wait_for, write


@pytest.fixture
def jobs(store):
    jobs = Jobs(store)
    yield jobs
    for job in jobs.active():
        jobs.cancel(job.id)


@pytest.fixture
def settings(tmp_path):
    gated = {"estimator": "probe_estimators.Gated", "params": {"folder": str(tmp_path)}}
    return {"data": str(write(shops(200), tmp_path)), "target": "sales"} | gated


def ended(jobs, job_id):
    wait_for(lambda: not jobs.get(job_id).active)
    return jobs.get(job_id)


def process_of(job_id):
    return next(child for child in psutil.Process().children() if job_id in child.cmdline())


def test_jobs_queue_in_order_and_can_be_cancelled(jobs, store, settings):
    first, second = jobs.submit("run", settings), jobs.submit("run", settings | {"estimator": LINEAR, "params": {}})
    wait_for(lambda: jobs.get(first).done == 2)
    assert (jobs.get(first).state, jobs.get(second).state) == ("running", "queued")
    jobs.cancel(first)
    assert ended(jobs, first).state == "cancelled"
    assert ended(jobs, second).state == "done"
    assert [entry.id for entry in store.runs.entries()] == [jobs.get(second).result]


def test_a_job_gives_way_to_whoever_started_it(jobs, settings):
    job_id = jobs.submit("run", settings)
    wait_for(lambda: jobs.get(job_id).done == 2)
    job = process_of(job_id)
    assert job.nice() == min(19, os.nice(0) + 5)
    assert os.getsid(job.pid) == os.getsid(0)  # niceness counts only within a session


@pytest.mark.parametrize("state", ["queued", "running"])
def test_a_killed_job_says_so_and_can_be_started_again(jobs, store, settings, tmp_path, state):
    ahead = job_id = jobs.submit("run", settings)
    wait_for(lambda: jobs.get(ahead).done == 2)
    if state == "queued":
        job_id = jobs.submit("run", settings)
    assert jobs.get(job_id).state == state
    os.killpg(process_of(job_id).pid, signal.SIGKILL)
    job = ended(jobs, job_id)
    assert job.state == "failed" and "killed" in job.error
    assert not store.runs.entries()
    (tmp_path / "open").touch()
    again = ended(jobs, jobs.submit("run", settings))
    assert again.state == "done" and again.existed == (state == "queued")  # the job ahead was not harmed
    assert [entry.id for entry in store.runs.entries()] == [again.result]


def test_a_failed_job_says_why(jobs, settings):
    job = ended(jobs, jobs.submit("run", settings | {"target": "profit"}))
    assert job.state == "failed" and "no column “profit”" in job.error


def test_a_panic_in_polars_is_not_taken_for_a_killed_process(jobs, settings, tmp_path, monkeypatch):
    (tmp_path / "panicking.py").write_text(
        "import polars\ndef Model(**_):\n    raise polars.exceptions.PanicException('index out of bounds')"
    )
    monkeypatch.chdir(tmp_path)
    job = ended(jobs, jobs.submit("run", settings | {"estimator": "panicking.Model"}))
    assert job.state == "failed" and "unexpected PanicException" in job.error


def test_a_fixed_id_starts_one_job_and_the_queue_has_a_limit(jobs, settings, monkeypatch):
    monkeypatch.setattr("coverlens.engine.jobs.queue.MAX_WAITING_JOBS", 1)
    assert jobs.submit("run", settings, "same") == jobs.submit("run", settings, "same")
    assert len(jobs.active()) == 1
    with pytest.raises(InputError, match="waiting already"):
        jobs.submit("run", settings)
