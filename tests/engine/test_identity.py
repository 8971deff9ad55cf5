"""One id means one set of numbers."""

import json
import os

import pytest
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor

from coverlens.engine.building.inputs import gather_inputs
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_UNPACKED_BYTES
from coverlens.engine.core.spec import Estimator, RunSpec, StudySpec
from coverlens.engine.fitting.models.estimators import build_estimator
from coverlens.engine.store import Store
from tests.support import LINEAR, coverlens, fit, shops, write

ENSEMBLE = """
from sklearn.pipeline import make_pipeline
from sklearn.tree import ExtraTreeRegressor
def Piped():
    return make_pipeline(ExtraTreeRegressor())
"""


def test_the_order_of_keys_changes_the_id_only_where_it_changes_the_table(tmp_path):
    data = {"data": str(write(shops(50), tmp_path)), "target": "sales"}

    def ids(kind, settings):
        pairs = [("a", "1"), ("b", "2")]
        return {gather_inputs(kind.parse(data | settings(dict(each)))).record_id for each in (pairs, pairs[::-1])}

    assert len(ids(RunSpec, lambda keys: {"estimator": LINEAR, "params": keys | {"inner": keys}, "rename": keys})) == 1
    assert len(ids(RunSpec, lambda keys: {"drop": list(keys), "missing": list(keys)})) == 1
    assert len(ids(StudySpec, lambda keys: {"candidates": [{"name": "a", "estimator": LINEAR, "params": keys}]})) == 1
    assert len(ids(RunSpec, lambda keys: {"derive": keys})) == 2


def test_a_nested_estimator_gives_the_same_numbers_in_every_store(tmp_path, monkeypatch):
    (tmp_path / "ensemble.py").write_text(ENSEMBLE)
    monkeypatch.syspath_prepend(tmp_path)
    first, second = (fit(Store(tmp_path / name), shops(200), estimator="ensemble.Piped") for name in "ab")
    assert first.id == second.id and first.record.frame("bounds").equals(second.record.frame("bounds"))


def test_each_unseeded_part_gets_a_seed_of_its_own_and_a_chosen_seed_stays():
    trees = [ExtraTreeRegressor(), ExtraTreeRegressor(), ExtraTreeRegressor(random_state=99)]
    splitter = KFold(shuffle=True)
    members = [(str(n), make_pipeline(part)) for n, part in enumerate([*trees, RidgeCV(cv=splitter)])]
    model = build_estimator(Estimator(estimator="sklearn.ensemble.VotingRegressor", params={"estimators": members}), 7)
    assert isinstance(model, VotingRegressor)
    assert [part.random_state for part in (*trees, splitter)] == [7, 8, 99, 9]


def test_runs_of_one_id_in_two_stores_do_not_share_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr("coverlens.engine.building.inputs.record_id", lambda *_: "same")
    first, second = (fit(Store(tmp_path / str(seed)), shops(200, seed), estimator=LINEAR) for seed in (1, 2))
    assert set(first.actual()) == set(shops(200, 1)["sales"])
    assert set(second.actual()) == set(shops(200, 2)["sales"])


@pytest.mark.parametrize(
    ("file", "edit", "code"), [("mine.py", "ALPHA *= 1e4", 2), ("helper.py", "ALPHA = 1e4", 2), ("mine.py", "# ok", 0)]
)
def test_a_sweep_is_refused_once_the_estimator_gives_other_predictions(store, tmp_path, file, edit, code):
    (tmp_path / "helper.py").write_text("ALPHA = 1\n")
    (tmp_path / "mine.py").write_text(
        "from sklearn.linear_model import Ridge\nfrom helper import ALPHA\ndef Mine():\n    return Ridge(ALPHA)\n"
    )
    arguments = "run", write(shops(100), tmp_path), "--target", "sales", "--estimator", "mine.Mine", "--json"
    run_id = json.loads(coverlens(store.home, *arguments, cwd=tmp_path).stdout)["run"]
    (tmp_path / file).write_text((tmp_path / file).read_text() + edit)
    swept = coverlens(store.home, "sweep", run_id, cwd=tmp_path)
    assert (swept.returncode, "mix two models" in swept.stderr, run_id in store.sweeps) == (code, bool(code), not code)


def test_what_cannot_be_read_is_refused_before_it_is_hashed(tmp_path, monkeypatch):
    monkeypatch.setattr("coverlens.engine.building.inputs.file_hash", lambda path: pytest.fail(f"hashed {path}"))
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(MAX_UNPACKED_BYTES + 1)
    os.mkfifo(tmp_path / "pipe.csv")
    small = str(write(shops(50), tmp_path))
    for name, message in (("huge.csv", "the limit is 8,000,000,000"), ("pipe.csv", "a pipe"), ("", "a folder")):
        with pytest.raises(InputError, match=message):
            gather_inputs(RunSpec(data=small, test=str(tmp_path / name), target="sales"))
