import numpy as np
import polars as pl
import pytest

from coverlens.engine.audit.weak_spots import confirming_rows, weak_spots
from coverlens.engine.core.filter import Filter
from tests.support import LINEAR, bring, fit, intervals, open_run, select, shops


def test_a_planted_slice_is_found_in_its_own_words_and_measured_on_half_the_rows(stocked):
    selection = select(open_run(stocked, "vendor"))
    spots = weak_spots(selection)
    (description,) = spots.table["description"]
    whole = select(selection.run, filters=spots.filters[0])
    planted = select(selection.run, filters=(Filter("vendor", ("zenith",)), Filter("age", low="65"))).rows
    assert description.startswith("vendor is zenith and age is ")
    assert len(np.intersect1d(whole.rows, planted)) >= 0.7 * len(np.union1d(whole.rows, planted))
    assert spots.table["n"].item() == confirming_rows(whole).count
    assert spots.table["n"].item() / whole.count == pytest.approx(0.5, abs=4 * 0.5 / np.sqrt(whole.count))


def test_a_weak_spot_in_an_unaudited_column_makes_the_run_short(store):
    summary = fit(store, shops(), estimator=LINEAR, by=["kind"]).record.document("summary")
    assert [spot["description"] for spot in summary["weak_spots"]] == ["region is north"]
    assert summary["verdict"] == "short"
    assert "short" not in {summary["overall"]["verdict"], *(group["verdict"] for group in summary["groups"])}


def test_a_fault_that_only_the_searched_rows_have_is_not_confirmed(store, tmp_path):
    shops(600, seed=1).with_columns(sales=100 + 5 * pl.col("size")).write_parquet(tmp_path / "calm.parquet")
    run = fit(store, shops(), estimator=LINEAR, test=str(tmp_path / "calm.parquet"))
    spots = weak_spots(select(run))
    assert spots.suspects >= 1 and not spots.filters


def test_columns_computed_from_the_outcome_are_never_conditions(store):
    random = np.random.default_rng(0)
    centre = random.normal(size=3000)
    actual = centre + random.normal(size=3000)
    derived = {
        "error": abs(actual - centre),
        "hit": np.where(abs(actual - centre) < 1.645, "yes", "no"),
        "exp": np.exp(actual),
    }
    frame = pl.DataFrame({"y": actual, "lo": centre - 1.645, "hi": centre + 1.645, "x": centre} | derived)
    run = bring(store, frame)
    assert run.about.searched == run.about.audited == ["x"]
    assert not run.record.document("summary")["weak_spots"]


def test_missing_values_and_dates_other_than_the_time_can_be_conditions(store):
    random = np.random.default_rng(0)
    gap, days = random.random(6000) < 0.08, random.integers(0, 40, 6000)
    size = pl.Series(np.where(gap, np.nan, random.normal(size=6000)), nan_to_null=True)
    covered = random.random(6000) < np.where(gap | (days >= 36), 0.3, 0.97)
    frame = intervals(covered, size=size, built=pl.Series(np.datetime64("2024-01-01") + days.astype("timedelta64[D]")))
    assert set(weak_spots(select(bring(store, frame))).filters) == {
        (Filter("size", ("(missing)",)),),
        (Filter("built", low="2024-02-06"),),
    }
    assert bring(store, frame, time="built").about.searched == ["size"]


def test_out_of_fold_rows_never_confirm(shops_run):
    more = select(shops_run, out_of_fold=True)
    assert more.count == 2500
    assert weak_spots(more).table.equals(weak_spots(select(shops_run)).table)
