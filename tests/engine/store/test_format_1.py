"""A store as the first release wrote it: two public imports named “nightly”, and a swept run and a study, “ridge”."""

import errno
import json
import os
import shutil
from pathlib import Path

import diskcache
import pytest

from coverlens.engine.building.pipeline import make_sweep
from coverlens.engine.core.errors import NotFoundError
from coverlens.engine.core.spec import Labels
from coverlens.engine.store import Store
from tests.support import ROOT, client_for, page_text

FIXTURE = ROOT / "tests/fixtures/format-1-whole"
OLDER, NEWER, RIDGE = "bbd17603ae7a", "12d0914f0cea", "99dc547302eb"


@pytest.fixture
def old(tmp_path):
    return Store(shutil.copytree(FIXTURE / "store", tmp_path / "store"))


@pytest.mark.parametrize("read_only", [False, True])
def test_runs_labels_sweeps_and_studies_open_whole(old, monkeypatch, read_only):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    if read_only:
        for name in ("mkdir", "rename", "replace", "unlink"):
            monkeypatch.setattr(Path, name, refuse)
    old.expire()
    client, expected = client_for(old), json.loads((FIXTURE / "expected.json").read_text())
    listed = [(r["run"], r["name"], r["public"], r["public_rows"]) for r in client.get("/api/runs.json").json["rows"]]
    assert listed == [(RIDGE, "ridge", False, False), (NEWER, "nightly", True, False), (OLDER, "nightly", True, False)]
    assert old.runs.find("nightly").id == old.runs.find("nightly", public_only=True).id == NEWER
    for now, then in zip(client.get("/api/runs/ridge/sweep.json").json["rows"], expected["sweep"], strict=True):
        assert {key: now[key] for key in then} == pytest.approx(then)
    study = client.get("/api/folds/ridge.json").json
    assert {key: study[key] for key in expected["study"]} == pytest.approx(expected["study"])
    for href in ("/runs/nightly", "/runs/ridge/folds?k=7", "/folds/ridge"):
        assert "See all runs" not in page_text(client, href)


@pytest.mark.parametrize(
    "change",
    [
        lambda store: store.delete_run(NEWER),
        lambda store: store.runs.label(NEWER, Labels(public=False)),
        lambda store: store.runs.label(NEWER, Labels(name="other")),
    ],
)
def test_its_names_do_not_fall_back(old, change):
    change(old)
    with pytest.raises(NotFoundError, match=r"no longer|was deleted"):
        old.runs.find("nightly", public_only=True)
    assert old.runs.find(OLDER, public_only=True).name == "nightly"


def test_an_older_run_that_takes_another_name_does_not_take_this_one(old):
    old.runs.add_name(OLDER, "ridge", public=False)
    assert (old.runs.find("ridge").id, old.runs.find("nightly").id) == (OLDER, NEWER)
    assert old.runs.find(OLDER, public_only=True).names == ("nightly",)


def test_a_run_whose_model_is_unchanged_can_still_be_swept(old):
    before = old.sweeps.open(RIDGE).frame("bounds-20").to_numpy()
    old.sweeps.delete(RIDGE)
    make_sweep(RIDGE, old)
    assert old.sweeps.open(RIDGE).frame("bounds-20").to_numpy() == pytest.approx(before)


def test_its_cache_is_dropped_since_it_may_hold_deleted_runs(old):
    with diskcache.Cache(old.home / "cache") as cache:
        cache.set("fit", bytes(100_000))
    old.expire()
    assert not list((old.home / "cache").iterdir())
