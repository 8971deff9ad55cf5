"""Deleted means gone, and a day means a day."""

import io
import os
import subprocess
import time

import pytest

from coverlens.engine.building.pipeline import make, make_sweep
from coverlens.engine.core.errors import InputError, NotFoundError
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store.jobs import sweep_job_id
from coverlens.engine.store.uploads import Uploads
from tests.support import BIN, LINEAR, client_for, coverlens, environment, fit, shops, wait_for, write


def traces(store, *words):
    """Files that hold any of the words, or are named by one. The cache keeps large values in .val files."""
    files = [path for path in store.home.rglob("*") if path.is_file()]
    found = [p for p in files if any(w in str(p) or w.encode("latin-1") in p.read_bytes() for w in words)]
    return [str(path.relative_to(store.home)) for path in found]


def left_of(store, *words):
    return traces(store, *words, "\x93NUMPY", ".val", ".parquet")


def age(store, hours):
    then = time.time() - hours * 3600
    for path in store.home.rglob("*"):
        os.utime(path, (then, then))


def upload(store):
    uploads = Uploads(store.home)
    upload_id = uploads.save("payroll.csv", io.BytesIO(shops(200).write_csv().encode()))
    return upload_id, {"data": str(uploads.path(upload_id)), "target": "sales", "estimator": LINEAR}


def finished(store, settings):
    jobs = Jobs(store)
    job_id = jobs.submit("run", settings)
    wait_for(lambda: not jobs.get(job_id).active)
    return jobs.get(job_id)


def stages_of_making(store, settings):
    stages = []
    return make(RunSpec.parse(settings), store, lambda stage, *_: stages.append(stage)).id, " ".join(stages)


def test_a_deleted_run_leaves_nothing_but_what_another_run_shares(store):
    upload_id, settings = upload(store)
    finished(store, settings | {"target": "profit"})
    first, second = (finished(store, settings | {"by": [name], "name": name * 2}) for name in ("region", "kind"))
    make_sweep(first.result, store)
    client = client_for(store)
    for page in ("sweep.json", "weak-spots.json?level=0.8"):
        assert client.get(f"/api/runs/{first.result}/{page}").status_code == 200
    assert {path.split("/")[0] for path in traces(store, first.result)} >= {"runs", "sweeps", "cache", "jobs", "labels"}

    assert client.post(f"/actions/runs/{first.result}/delete").status_code == 200
    assert not traces(store, first.result, first.id, "regionregion")
    assert Uploads(store.home).path(upload_id).exists() and Jobs(store).get(second.id) == second
    third, stages = stages_of_making(store, settings | {"by": ["year"]})
    assert "5 already done" in stages

    for run_id in (second.result, third):
        assert coverlens(store.home, "delete", run_id).returncode == 0
    assert not left_of(store, second.result, third, "payroll", "kindkind", "north", "entry ")


def test_a_query_that_ends_after_the_deletion_stores_nothing(store):
    run = fit(store, shops(200), estimator=LINEAR)
    run.cache.document("slow", lambda: store.delete_run(run.id) or "its groups")
    assert not left_of(store, run.id, "its groups")


@pytest.mark.parametrize("started_by", ["page", "command"])
def test_deleting_a_run_stops_its_sweep_for_good(store, tmp_path, started_by):
    run = fit(store, shops(200), estimator="probe_estimators.Gated", params={"folder": str(tmp_path), "free": 8})
    if started_by == "page":
        Jobs(store).submit("sweep", {"run": run.id}, sweep_job_id(run.id))
    else:
        command = [BIN / "coverlens", "sweep", run.id]
        process = subprocess.Popen(command, env=environment(store.home), stderr=subprocess.PIPE, text=True)
    wait_for((tmp_path / "fit-8").exists)
    store.delete_run(run.id)
    (tmp_path / "open").touch()
    if started_by == "command":
        assert "has been deleted" in process.communicate(timeout=60)[1] and process.returncode == 2
    assert not Jobs(store).active() and not left_of(store, run.id)
    assert len(list(tmp_path.glob("fit-*"))) < 20


def test_a_sweep_that_is_being_published_as_its_run_is_deleted_goes_too(store, monkeypatch):
    run, publish = fit(store, shops(200), estimator=LINEAR), store.sweeps.publish
    monkeypatch.setattr(store.sweeps, "publish", lambda *built: store.delete_run(run.id) or publish(*built))
    with pytest.raises(NotFoundError, match="has been deleted"):
        make_sweep(run.id, store)
    assert not left_of(store, run.id)


def test_uploads_and_ended_jobs_last_a_day_and_any_command_removes_them(store):
    upload_id, settings = upload(store)
    job = finished(store, settings | {"name": "kept"})
    age(store, 23)
    store.expire()
    assert Uploads(store.home).path(upload_id).exists() and Jobs(store).get(job.id) == job
    age(store, 25)
    for read in (lambda: Uploads(store.home).path(upload_id), lambda: Jobs(store).get(job.id)):
        with pytest.raises(NotFoundError, match="a day"):
            read()
    assert coverlens(store.home, "list").returncode == 0
    assert not traces(store, upload_id, job.id)
    assert store.runs.open(store.runs.find("kept").id).frame("rows").height == 200


def test_a_job_under_way_keeps_its_upload(store, tmp_path):
    _, settings = upload(store)
    jobs = Jobs(store)
    job_id = jobs.submit("run", settings | {"estimator": "probe_estimators.Gated", "params": {"folder": str(tmp_path)}})
    age(store, 25)
    store.expire()
    (tmp_path / "open").touch()
    wait_for(lambda: not jobs.get(job_id).active)
    assert jobs.get(job_id).state == "done"
    store.expire()
    assert not list((store.home / "uploads").iterdir())


def test_the_folds_of_a_run_that_never_finished_last_a_day(store, tmp_path):
    def stop(stage, done, total):
        if done == 3:
            raise InputError("stopped")

    with pytest.raises(InputError):
        make(RunSpec(data=str(write(shops(200), tmp_path)), target="sales", estimator=LINEAR), store, stop)
    store.expire()
    assert left_of(store)
    age(store, 25)
    store.expire()
    assert not left_of(store)


def test_expiry_leaves_alone_what_the_store_did_not_write(store):
    own = [store.home / folder / "mine" / "notes.txt" for folder in ("uploads", "jobs", "cache")]
    for path in own:
        path.parent.mkdir(parents=True)
        path.touch()
    age(store, 25)
    store.expire()
    assert all(path.exists() for path in own)
