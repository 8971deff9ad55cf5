"""Runs of format 1 keep their bounds and counts, and are judged by today's rules."""

import json
import shutil

import pytest

from coverlens.engine.building.opening import listing, open_record
from coverlens.engine.store import Store
from tests.support import ROOT, client_for, coverlens, page_text


@pytest.fixture
def old(tmp_path):
    return Store(shutil.copytree(ROOT / "tests/fixtures/format-1/rejudged", tmp_path / "store"))


def summaries(store, name):
    run_id = store.runs.find(name).id
    return store.runs.open(run_id).document("summary"), open_record(store, run_id).document("summary")


@pytest.mark.parametrize("name", ["depots", "dated"])
def test_counts_and_files_stay_as_they_were(old, name):
    files = {path: path.read_bytes() for path in (old.home / "runs").rglob("*.*")}
    before, now = summaries(old, name)
    for key in ("n", "covered", "below", "above", "mean_width", "interval_score"):
        assert now["overall"][key] == pytest.approx(before["overall"][key])
    assert now["data"]["columns"] == before["data"]["columns"]
    assert files == {path: path.read_bytes() for path in (old.home / "runs").rglob("*.*")}


def test_a_column_that_was_taken_for_a_hit_flag_gets_its_verdict_everywhere(old):
    before, now = summaries(old, "depots")
    assert (before["verdict"], now["verdict"], now["findings"][0]["id"]) == ("unclear", "short", "group: depot is d4")
    assert {"unanswered", "crossed"} <= {finding["kind"] for finding in now["findings"]}
    assert listing(old, old.runs.find("depots"))["verdict"] == "short"
    checked = coverlens(old.home, "check", "depots", "--json")
    assert (checked.returncode, json.loads(checked.stdout)["headline"]) == (1, now["headline"])
    assert now["headline"] in page_text(client_for(old), "/runs/depots")


def test_a_dated_run_that_was_split_at_random_says_so(old):
    now = summaries(old, "dated")[1]
    assert (now["data"]["time"], now["data"]["entity"]) == ("sold", "owner")
    assert "not tested on later dates" in now["headline"]
