import json

import numpy as np
import polars as pl
import pytest

from engine.errors import InputError
from tests.support import LINEAR, bring, fit, select, shops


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
    assert "1 row with no usable value" in notes and "1 row with no lower or no upper" in notes
    assert {"unanswered", "unbounded", "crossed"} <= {finding["kind"] for finding in summary["findings"]}
    json.dumps(summary, allow_nan=False)


def test_a_feature_that_gives_the_target_away_is_named_and_never_audited(store):
    part = pl.Series(np.random.default_rng(1).uniform(0, 100, 500))
    frame = shops(500).with_columns(tax=(pl.col("sales") * 0.2).round(1), cash=part, card=pl.col("sales") - part)
    about = fit(store, frame.drop("tax"), estimator=LINEAR).about
    assert about.leaks == ["“sales” is a weighted sum of “cash” and “card”"]
    assert not {"cash", "card"} & {*about.audited, *about.searched}
    assert "“tax” ranks the rows" in fit(store, frame.drop("cash", "card"), estimator=LINEAR).about.leaks[0]
    assert not fit(store, frame, estimator=LINEAR, drop=["tax", "card"]).about.leaks


def test_a_column_derived_from_the_target_is_no_default_feature(store):
    about = fit(store, shops(300), estimator=LINEAR, derive={"per_size": "sales / (size + 1)"}).about
    assert "per_size" not in (*about.features, *about.searched)


def test_lower_bounds_stop_at_zero_only_if_no_target_is_negative(store):
    frame = shops(400).with_columns(sales=(pl.col("sales") - 110).clip(0))
    assert select(fit(store, frame, estimator=LINEAR)).outcomes.lower.min() == 0
    assert select(fit(store, frame, estimator=LINEAR, floor="none")).outcomes.lower.min() < 0
    assert fit(store, frame.with_columns(pl.col("sales") - 1), estimator=LINEAR).about.floor is None


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (10, {}, "needs at least 9 calibration rows, and there are 8"),
        (100, {"level": -5}, "between 0 and 1"),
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
