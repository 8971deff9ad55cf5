import json

import numpy as np
import polars as pl
import pytest

from coverlens.engine.core.errors import InputError
from tests.support import LINEAR, bring, fit, intervals, select, shops


def test_imported_rows_follow_the_stated_rules(store):
    inf = float("inf")
    frame = pl.DataFrame(
        [
            (1.0, 0.0, 2.0),
            (2.0, 2.0, 4.0),
            (5.0, 6.0, 4.0),
            (9.0, -inf, inf),
            (1.0, 3.0, inf),
            (7.0, None, 8.0),
            (None, 0.0, 1.0),
        ],
        schema=["y", "lo", "hi"],
        orient="row",
    )
    summary = bring(store, frame).record.document("summary")
    data, overall = summary["data"], summary["overall"]
    assert (data["rows_read"], data["rows_used"], data["target_mean"]) == (7, 6, pytest.approx(25 / 6))
    counts = "n", "covered", "below", "above", "crossed", "unbounded", "unanswered"
    assert [overall[key] for key in counts] == [5, 3, 2, 0, 1, 2, 1]
    assert overall["mean_width"] == pytest.approx(4 / 3)
    notes = " ".join(data["notes"])
    assert data["rows_waiting"] == 1 and "1 row with no lower or no upper" in notes
    assert {"unanswered", "unbounded", "crossed"} <= {finding["kind"] for finding in summary["findings"]}
    json.dumps(summary, allow_nan=False)


def test_a_feature_that_gives_the_target_away_is_named_and_never_audited(store):
    part = pl.Series(np.random.default_rng(1).uniform(0, 100, 500))
    frame = shops(500).with_columns(tax=(pl.col("sales") * 0.2).round(1), cash=part, card=pl.col("sales") - part)
    about = fit(store, frame.drop("tax"), estimator=LINEAR).about
    assert about.left_out == {"“sales” is “cash” + “card”": ["cash", "card"]} and "cash" not in about.features
    assert not {"cash", "card"} & {*about.audited, *about.searched}
    kept = fit(store, frame, estimator=LINEAR, features=["cash", "card"]).record.document("summary")
    assert kept["data"]["features"] == ["cash", "card"] and "may give the target away" in kept["headline"]
    rough = frame.drop("cash", "card").with_columns(pl.col("tax") + part / 500)
    assert "“tax” ranks the rows" in " ".join(fit(store, rough, estimator=LINEAR).about.leaks)
    assert not fit(store, frame, estimator=LINEAR, drop=["tax", "card", "size"]).about.leaks


def test_an_import_questions_its_level_and_compares_at_the_coarser_precision(store):
    values = np.random.default_rng(0).uniform(0, 9, 200).round(1)
    frame = pl.DataFrame({"y": values, "lo-80": values.astype(np.float32), "hi-80": (values + 1).astype(np.float32)})
    with pytest.raises(InputError, match="80%"):
        bring(store, frame, lower="lo-80", upper="hi-80")
    summary = bring(store, frame, lower="lo-80", upper="hi-80", level=0.8).record.document("summary")
    assert summary["overall"]["covered"] == 200


def test_a_group_that_fails_completely_is_the_first_finding_and_a_flag_is_none(store):
    depot = np.arange(1800) % 9
    flag = np.where(depot == 4, "miss", "hit")
    frame = intervals(depot != 4, depot=[f"d{each}" for each in depot], result=flag).with_columns(twice=2 * pl.col("y"))
    summary = bring(store, frame).record.document("summary")
    assert (summary["findings"][0]["id"], summary["data"]["audited"]) == ("group: depot is d4", ["depot"])


def test_a_column_derived_from_the_target_is_no_default_feature(store):
    about = fit(store, shops(300), estimator=LINEAR, derive={"per_size": "sales / (size + 1)"}).about
    assert "per_size" not in (*about.features, *about.searched)


def test_lower_bounds_stop_at_zero_only_if_no_target_is_negative(store):
    frame = shops(400).with_columns(sales=(pl.col("sales") - 110).clip(0))
    assert select(fit(store, frame, estimator=LINEAR)).outcomes.bounds.lower.min() == 0
    assert select(fit(store, frame, estimator=LINEAR, floor="none")).outcomes.bounds.lower.min() < 0
    assert fit(store, frame.with_columns(pl.col("sales") - 1), estimator=LINEAR).about.floor is None


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (10, {}, "needs at least 9 calibration rows, and there are 8"),
        (100, {"level": -5}, "between 0 and 1"),
        (100, {"level": 0.1}, "0.9"),
        (100, {"target": "Sale"}, "Did you mean “sales”"),
        (100, {"by": ["sales"]}, "select on the outcome"),
        (100, {"features": ["sales"]}, "cannot also be a feature"),
        (100, {"floor": False}, "“floor” cannot be “False”"),
        (100, {"fold": 3}, "“fold” is not a setting"),
    ],
)
def test_bad_input_names_its_cause(store, rows, settings, message):
    with pytest.raises(InputError, match=message):
        fit(store, shops(rows), **settings)


def test_the_fewest_rows_that_the_level_allows(store):
    assert fit(store, shops(12)).record.document("summary")["verdict"] == "unclear"
