import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import diskcache
import numpy as np
import pytest

from coverlens.engine.audit.summary import summarise
from coverlens.engine.core.errors import StoreError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.spec import Labels
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store import Store
from coverlens.engine.store.cache import Cache
from tests.support import LINEAR, ROOT, bring, coverlens, environment, fit, intervals, open_run, select, shops, write

PREDICTIONS = intervals(np.arange(300) % 10 > 0)
IMPORT = "--actual", "y", "--lower", "lo", "--upper", "hi", "--level", "0.9"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_labels_change_but_the_id_and_the_files_do_not(store):
    first = bring(store, PREDICTIONS, name="first")
    before = contents(store.home / "runs")
    assert {path.suffix for path in before} == {".json", ".parquet"}
    store.runs.label(first.id, Labels(name="second", public=True))
    assert bring(store, PREDICTIONS).id == first.id
    assert [(entry.name, entry.public) for entry in store.runs.entries()] == [("second", True)]
    assert contents(store.home / "runs") == before


def test_data_and_settings_change_the_id_and_a_name_means_the_latest(store):
    runs = [
        bring(store, PREDICTIONS, name="n"),
        bring(store, PREDICTIONS[1:], name="n"),
        bring(store, PREDICTIONS, name="n", level=0.8),
    ]
    assert len({run.id for run in runs}) == 3
    assert store.runs.find("n").id == runs[2].id
    assert bring(store, PREDICTIONS, name="n").id == store.runs.find("n").id == runs[0].id


def test_two_processes_making_the_same_run_make_it_once(store, tmp_path):
    arguments = store.home, "run", write(shops(300), tmp_path), "--target", "sales", "--json"
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: coverlens(*arguments), range(2)))
    made, found = (json.loads(result.stdout) for result in results)
    assert found == made and sum("exists already" in result.stderr for result in results) == 1
    assert sum("Reading" in result.stderr for result in results) == 1


@pytest.mark.parametrize(
    "victim", ["coverlens.engine.building.assembly.search", "coverlens.engine.store.record.sync", "pathlib.Path.rename"]
)
def test_a_process_killed_while_finishing_shows_no_run(store, tmp_path, victim):
    arguments = ["import", str(write(PREDICTIONS, tmp_path)), *IMPORT]
    script = (
        "import os, unittest.mock as mock, dashboard.cli as cli\n"
        f"mock.patch({victim!r}, lambda *_: os.kill(os.getpid(), 9)).start(); cli.main()"
    )
    killed = subprocess.run([sys.executable, "-c", script, *arguments], env=environment(store.home), check=False)
    assert killed.returncode == -signal.SIGKILL
    assert not store.runs.entries()
    assert coverlens(store.home, *arguments).returncode == 0
    assert len(store.runs.entries()) == 1
    assert not list((store.home / "staging").glob("*/*/"))


def test_a_disk_that_fills_midway_loses_nothing(store, tmp_path):
    bring(store, PREDICTIONS)
    before = contents(store.home / "runs")
    # The limit on file size makes the kernel itself refuse the write.
    command = f"ulimit -f 8; exec coverlens import {write(intervals(np.arange(9000) > 9), tmp_path)} {' '.join(IMPORT)}"
    result = subprocess.run(
        command, shell=True, env=environment(store.home), capture_output=True, text=True, check=False
    )
    assert result.returncode == 2
    assert "Cannot write to the store" in result.stderr and "too large" in result.stderr
    assert contents(store.home / "runs") == before
    assert not list((store.home / "staging").glob("*/*/"))


def test_a_full_disk_is_named(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(StoreError, match="No space left on device"):
        bring(store, PREDICTIONS)
    assert not store.runs.entries()


def test_a_file_system_without_locks_is_refused_and_gets_no_soft_lock(store, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    monkeypatch.setattr("fcntl.flock", unsupported)
    for write_to_store in (lambda: bring(store, PREDICTIONS), lambda: Jobs(store).submit("wine", {})):
        with pytest.raises(StoreError, match="supports locks"):
            write_to_store()


def test_a_failed_public_attempt_does_not_make_a_later_run_public(store, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr("coverlens.engine.store.record.Draft.write", lambda *_: (store.home / "absent").stat())
        bring(store, PREDICTIONS, public=True)
    assert not store.runs.find(bring(store, PREDICTIONS).id).public


def test_the_cache_never_unpickles(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    with diskcache.Cache(tmp_path / "cache") as planted:
        planted.set("key", Trap())
    assert Cache(tmp_path / "cache").get("key") is None
    assert not (tmp_path / "unpickled").exists()


def test_the_cache_is_private_bounded_and_keeps_what_is_read(tmp_path):
    cache = Cache(tmp_path / "cache", size_limit=2_000_000)
    for number in range(200):
        cache.set(str(number), bytes(50_000))
        assert cache.get("0") == bytes(50_000)
    assert sum(map(len, (v for k, v in contents(tmp_path).items() if k.suffix == ".val"))) <= 2_100_000
    assert (tmp_path / "cache").stat().st_mode & 0o777 == 0o700


def test_the_cache_needs_no_memory_shared_between_machines(tmp_path):
    cache = Cache(tmp_path)
    cache.set("key", b"value")
    assert cache.get("key") == b"value"
    assert not [*tmp_path.glob("*-shm"), *tmp_path.glob("*-wal")]
    assert (tmp_path / "cache.db").read_bytes()[18:20] == b"\1\1"  # SQLite's header says 2 for a write-ahead log


@pytest.mark.parametrize("damage", ["deleted", "database", "values"])
def test_a_damaged_cache_costs_only_time(store, damage):
    first = fit(store, shops(), estimator=LINEAR)
    if damage == "deleted":
        shutil.rmtree(store.home / "cache")
    for path in (store.home / "cache").rglob("cache.db*" if damage == "database" else "*.val"):
        path.write_bytes(path.read_bytes()[::-1])
    store = Store(store.home)
    second = fit(store, shops(), estimator=LINEAR, by=["year"])
    assert first.record.frame("bounds").equals(second.record.frame("bounds"))
    assert store.cache.document("works again", lambda: 1) == store.cache.document("works again", lambda: 2)


def test_a_stored_run_of_format_1_gives_the_same_numbers(tmp_path):
    """The fixture and its expected figures never change: every later release must pass this."""
    fixture = ROOT / "tests/fixtures/format-1"
    store = Store(shutil.copytree(fixture / "store", tmp_path / "store"))
    for case in json.loads((fixture / "expected.json").read_text()):
        filters = tuple(map(Filter.from_dict, case["view"].pop("filters", [])))
        tolerance = round((1 - case["view"].get("level", 0.9)) / 5, 9)  # the default when they were recorded
        run = open_run(store, case["name"])
        summary = summarise(select(run, filters=filters, tolerance=tolerance, **case["view"])).to_json()
        assert summary["verdict"] == case["verdict"]
        assert {key: summary["overall"][key] for key in case["overall"]} == pytest.approx(case["overall"], rel=1e-12)
        assert [[g[key] for key in ("column", "group", "n", "covered", "verdict")] for g in summary["groups"]] == case[
            "groups"
        ]
        assert [spot["description"] for spot in summary["weak_spots"]] == case["weak_spots"]
