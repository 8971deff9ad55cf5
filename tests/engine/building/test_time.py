"""Recognising time, origins and entities, and splitting by them."""

from itertools import pairwise

import numpy as np
import polars as pl
import pytest

from coverlens.engine.audit.summary import summarise
from coverlens.engine.building.fitted import splitter_of
from coverlens.engine.core.errors import InputError
from tests.support import LINEAR, bring, days, fit, intervals, select, shops, write

COUNT = 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


def recognised(store, settings=None, **columns):
    about = bring(store, intervals(np.random.default_rng(1).random(COUNT) < 0.9, **columns), **settings or {}).about
    return about.time, about.origin, about.entity


@pytest.mark.parametrize("name", ["dob", "Date of Birth", "birthDate", "Geburtsdatum", "production_date", "expires"])
def test_a_date_that_describes_the_row_is_not_its_time(store, random, name):
    dates = days(random.integers(0, 900, COUNT))
    assert recognised(store, **{name: dates}) == (None, None, None)
    assert recognised(store, **{name: dates, "visit": dates.shuffle(0)})[0] == "visit"
    assert recognised(store, {"time": name.upper()}, **{name: dates})[0] == name


def test_which_numbers_and_dates_are_the_time(store, random):
    listed = random.integers(0, 900, COUNT)
    assert recognised(store, year=np.sort(random.integers(1980, 2020, COUNT)))[0] is None
    assert recognised(store, day=np.tile(np.arange(1, 31), 20))[0] is None
    assert recognised(store, step=np.tile(np.arange(200), 3))[0] == "step"
    assert recognised(store, listed=days(listed), sold=days(listed + random.integers(1, 200, COUNT)))[0] == "sold"
    assert recognised(store, {"time": "none"}, date=days(listed))[0] is None
    with pytest.raises(InputError, match="“zone” holds labels"):
        recognised(store, {"time": "zone"}, zone=["a", "b"] * 300)


@pytest.mark.parametrize(("time", "origin"), [("ds", "cutoff"), ("target_end_date", "forecast_date"), ("for", "made")])
def test_an_origin_is_known_by_its_name_or_its_shape(store, time, origin):
    made, ahead = np.divmod(np.arange(COUNT), 6)
    columns = {origin: days(made), time: days(made + ahead + 1)}
    assert recognised(store, **columns) == (time, origin, None)
    assert recognised(store, {"origin": "none", "time": time}, **columns) == (time, None, None)


def test_entities_are_known_by_name_by_serial_labels_or_as_series(store, random):
    who = np.arange(COUNT) % 30
    words = np.array([a + b for a in "abcdef" for b in "ghijk"])
    assert recognised(store, Patient=who)[2] == "Patient"
    assert recognised(store, badge=[f"AB-{i:03}" for i in who])[2] == "badge"
    assert recognised(store, river=words[who], date=days(np.arange(COUNT) // 30))[2] == "river"
    assert recognised(store, brand=words[random.permutation(who)], date=days(np.arange(COUNT) // 30))[2] is None
    assert recognised(store, {"group": "none"}, Patient=who)[2] is None


def test_equal_forecasts_are_copies_only_if_a_column_says_which_case_they_are(store, random):
    rate = random.choice([1, 4, 30], 2000)
    counts = pl.DataFrame({"y": random.poisson(rate), "lo": rate // 2, "hi": 2 * rate, "zone": ["a", "b"] * 1000})
    assert bring(store, counts).record.document("summary")["overall"]["n_effective"] == 2000
    twice = pl.concat([counts.with_columns(weight=random.random(2000))] * 2)
    assert bring(store, twice).record.document("summary")["overall"]["n_effective"] == 2000


def dated_shops(random, count=1500):
    return shops(count).with_columns(sold=days(random.integers(0, 400, count)))


@pytest.mark.parametrize("settings", [{}, {"drop": ["sold"]}, {"features": ["size"], "folds": 7}])
def test_the_latest_dates_are_held_out_and_the_folds_are_runs_of_dates(store, random, settings):
    frame = dated_shops(random)
    run = fit(store, frame, estimator=LINEAR, **settings)
    dates = frame["sold"].to_numpy()[run.file_rows()]
    parts = [dates[run.training][run.fits().folds == k] for k in range(run.fits().fold_count)] + [dates[run.held_out]]
    assert all(earlier.max() < later.min() for earlier, later in pairwise(parts))
    assert len(parts[-1]) == pytest.approx(300, abs=10)
    assert "Split forward by “sold”" in run.about.split and str(parts[-1].min())[:10] in run.about.split
    assert (np.diff(splitter_of(run).folds(3)[np.argsort(dates[run.training], kind="stable")]) >= 0).all()


def test_time_none_splits_at_random_as_if_there_were_no_date(store, random):
    frame = dated_shops(random)
    undated, plain = fit(store, frame, estimator=LINEAR, time="none"), fit(store, shops(1500), estimator=LINEAR)
    assert undated.about.split is None and np.array_equal(undated.file_rows(), plain.file_rows())


def test_undated_rows_train_and_a_few_dates_still_split(store, random):
    frame = shops(900).with_columns(date=days(np.arange(900) // 300).scatter(np.arange(0, 900, 30), None))
    run = fit(store, frame, estimator=LINEAR)
    assert run.column("date")[run.held_out].to_list() == [days([2])[0]] * 290


def test_a_failure_on_later_dates_is_found_and_not_diluted(store, random):
    day = np.arange(4000) // 4
    frame = pl.DataFrame({"date": days(day), "x": random.normal(size=4000)})
    frame = frame.with_columns(sales=pl.col("x") * 5 + random.normal(size=4000) * np.where(day >= 800, 1.6, 1))
    run = fit(store, frame, estimator=LINEAR, features=["x"], by=["x"])
    assert run.record.document("summary")["overall"]["verdict"] == "short"
    assert summarise(select(run, out_of_fold=True, tolerance=0.07)).to_json()["verdict"] == "short"


@pytest.mark.parametrize("clock", ["date", "tick"])
def test_series_may_continue_into_the_test_file(store, tmp_path, random, clock):
    step, meter = np.divmod(np.arange(1200), 12)
    frame = pl.DataFrame({clock: days(step) if clock == "date" else step + 0.5, "line": [f"m{i}" for i in meter]})
    frame = frame.with_columns(sales=pl.Series(10.0 * meter + random.normal(size=1200)))
    run = fit(store, frame[:900], estimator=LINEAR, group="line", test=str(write(frame[900:], tmp_path, "later.csv")))
    assert (len(run.fits().folds), run.about.rows_audited, run.about.forward) == (900, 300, clock == "date")
    assert "line" in run.about.features and run.record.document("summary")["overall"]["mean_width"] < 5


def test_a_test_file_from_the_same_dates_is_said_not_to_test_later_ones(store, tmp_path, random):
    frame = dated_shops(random)
    run = fit(store, frame[:1000], estimator=LINEAR, test=str(write(frame[1000:], tmp_path, "test.csv")))
    assert "not tested on later dates" in run.record.document("summary")["headline"]
