import json

import numpy as np
import polars as pl
import pytest

import coverlens
from benchmarks import mending
from coverlens.engine.building.demo import make_demo
from tests import support
from tests.support import LINEAR, client_for, days, forecasts, page_text, shops

ENDS = {"actual": "y", "lower": "lo", "upper": "hi", "level": 0.9}


def by_hand(margins, row):
    """As the file's own instructions say."""
    lower, upper = (row[margins["bounds"][end]] for end in ("lower", "upper"))
    row = row | {"(predicted value)": (lower + upper) / 2, "(interval width)": upper - lower}

    def meets(condition):
        if (value := row[condition["column"]]) is None:
            return condition.get("missing", False)
        spans = [(span.get("above", -np.inf), span.get("up_to", np.inf)) for span in condition.get("ranges", [])]
        return value in condition.get("one_of", []) or any(above < value <= up_to for above, up_to in spans)

    met = [term for term in margins["terms"] if all(map(meets, term.get("conditions", [])))]
    scale = max(upper - lower, margins["least_width"]) if "least_width" in margins else 1
    return lower - scale * sum(term["lower"] for term in met), upper + scale * sum(term["upper"] for term in met)


def test_three_overlapping_groups_hold_on_fresh_rows(store):
    trials = pl.DataFrame([mending.three_groups(seed, store) for seed in range(8)])
    # One audit's figure has a standard deviation near 1.2 points, so their mean's is under 0.5.
    assert all(0.88 < trials[name].mean() < 0.93 for name in mending.FAULTY)
    assert (trials["score_change"] < 0).all()


def test_margins_are_learned_from_no_audited_row(home):
    frame = mending.faulty(np.random.default_rng(0), 6000).with_row_index("row id")
    mended = coverlens.audit(frame, **ENDS).mend(by=["region", "plan"])
    is_audited = pl.col("row id").is_in(mended.rows()["row id"].implode())
    moved = frame.with_columns(y=pl.when(is_audited).then(pl.col("y") + 1).otherwise("y"))
    again = coverlens.audit(moved, **ENDS).mend(by=["region", "plan"])
    assert mended.overall.n == 3000 and again.margins()["terms"] == mended.margins()["terms"]


def test_dated_rows_learn_from_earlier_dates_and_a_bad_month_gets_no_margin(home):
    random = np.random.default_rng(0)
    day = np.arange(7300) // 20
    frame = forecasts(random, random.normal(size=7300) * np.where(day > 333, 4, 1.4), day=days(day))
    mended = coverlens.audit(frame, **ENDS).mend()
    assert mended.rows()["day"].min() > frame["day"].median()
    assert "day" not in json.dumps(mended.margins()["terms"])
    assert mended.verdict == "short" and "still short" in mended.before_and_after()["outcome"]


def test_a_person_predict_and_the_bare_file_agree(home, tmp_path):
    random = np.random.default_rng(1)
    mended = coverlens.audit(mending.faulty(random, 9000), **ENDS).mend()
    margins, new = mended.margins(tmp_path / "margins.json"), mending.faulty(random, 300).drop("y")
    assert margins["run"] == mended.id and (tmp_path / "margins.json").stat().st_size < 6000
    expected = np.array([by_hand(margins, row) for row in new.to_dicts()])
    assert mended.predict(new).select("lower", "upper").to_numpy() == pytest.approx(expected)
    arguments = (
        "predict",
        tmp_path / "margins.json",
        support.write(new, tmp_path, "new.csv"),
        "-o",
        tmp_path / "out.csv",
    )
    assert support.coverlens(tmp_path / "no store", *arguments).returncode == 0
    assert pl.read_csv(tmp_path / "out.csv").select("lower", "upper").to_numpy() == pytest.approx(expected)


def test_one_column_of_a_fitted_run_is_its_calibration(home):
    audit = coverlens.fit(shops(), "sales", estimator=LINEAR)
    for name in ("region", "size"):
        mended, calibrated = audit.mend(by=name), audit.at(calibrate=name)
        assert mended.rows().equals(calibrated.rows())
        assert (
            mended.predict(shops(50, 1))
            .select("lower", "upper")
            .equals(calibrated.predict(shops(50, 1)).select("lower", "upper"))
        )


def test_margins_scale_with_the_width_where_that_scores_better(home, tmp_path):
    random = np.random.default_rng(0)
    size = 10 ** random.uniform(0, 4, 6000) * (np.arange(6000) % 500 > 0)
    frame = pl.DataFrame({"y": random.normal(0, 2, 6000) * size, "lo": -1.645 * size, "hi": 1.645 * size})
    mended = coverlens.audit(frame, **ENDS, duplicates="independent").mend()
    new = mended.predict(frame[1:300])
    assert ((new["upper"] - new["lower"]) / (new["hi"] - new["lo"])).median() == pytest.approx(2, rel=0.1)
    assert new.select("lower", "upper").to_numpy() == pytest.approx(
        np.array([by_hand(mended.margins(), row) for row in new.to_dicts()])
    )


def test_a_bad_month_long_ago_widens_nothing_and_is_not_called_mended(home, store):
    random, day = np.random.default_rng(0), np.arange(7300) // 20
    frame = forecasts(random, random.normal(size=7300) * np.where(day < 31, 3, 1), day=days(day))
    mended = coverlens.audit(frame, **ENDS).mend()
    assert mended.overall.mean_width == pytest.approx(3.29, rel=0.08)  # five standard errors
    assert "no audited row where day is 2022-01" in page_text(client_for(store), f"/runs/{mended.id}/mend")


def test_a_one_sided_promise_stays_one_sided_on_every_page(home, store):
    random = np.random.default_rng(0)
    frame = forecasts(random, random.normal(0, 3, 4000), shop=random.choice(["a", "b"], 4000)).with_columns(lo=-np.inf)
    mended = coverlens.audit(frame, **ENDS).mend()
    assert (mended.predict(frame)["lower"] == -np.inf).all() and mended.overall.coverage > 0.86
    for page in ("widths", "widths?x=lo", "mend", "try"):
        assert "See all runs" not in page_text(client_for(store), f"/runs/{mended.id}/{page}")


def test_point_predictions_get_intervals(home):
    frame = shops(8000).with_columns(guess=100 + 5 * pl.col("size"))
    points = coverlens.audit(frame, actual="sales", predicted="guess", level=0.9)
    assert "point predictions" in points.headline and not points.check()
    with pytest.raises(coverlens.NotApplicableError, match="Mend them first"):
        points.predict(frame)
    widths = points.mend().predict(frame.drop("sales")).group_by(pl.col("region") == "north")
    found = dict(widths.agg((pl.col("upper") - pl.col("lower")).mean()).rows())
    assert found == pytest.approx({True: 2 * 1.645 * 8, False: 2 * 1.645 * 2}, rel=0.2)  # four standard errors


def test_a_fitted_run_that_fails_on_its_test_file_learns_from_half_of_that(home):
    test = shops(4000, 1).with_columns(pl.col("sales") + 5)
    audit = coverlens.fit(shops(), "sales", estimator=LINEAR, test=test)
    mended = audit.mend()
    assert audit.overall.coverage < 0.7 and 1800 < mended.overall.n < 2200 and mended.overall.coverage > 0.86


def test_a_mend_shares_its_parents_files_and_outlasts_it(home, store):
    audit = coverlens.fit(shops(), "sales", estimator=LINEAR)
    mended, new = audit.mend(), shops(20, 1)
    own, shared = (
        home / "runs" / mended.id / "base" / audit.id / "rows.parquet",
        home / "runs" / audit.id / "rows.parquet",
    )
    assert own.samefile(shared) and mended.name == f"{audit.name}-mended" and audit.mend().id == mended.id
    before = mended.summary(), mended.predict(new).to_dicts()
    store.delete_run(audit.id)
    again = coverlens.open(mended.id)
    assert (again.summary(), again.predict(new).to_dicts()) == before
    further = again.mend(by="kind")
    assert {"region is north", "kind is mall"} <= {term["where"] for term in further.margins()["terms"]}


def test_nothing_to_mend_gives_the_same_run_and_what_cannot_be_mended_says_why(home):
    sound = coverlens.audit(
        support.intervals(np.arange(2000) % 20 > 0).with_columns(
            y=pl.when(pl.int_range(2000) % 40 == 0).then(pl.col("lo") - 1).otherwise("y")
        ),
        **ENDS,
    )
    assert sound.mend() is sound
    with pytest.raises(coverlens.InputError, match="follows from the target"):
        sound.mend(by="y")
    with pytest.raises(coverlens.InputError, match="needs at least 9 rows"):
        coverlens.audit(support.intervals([False] * 12), **ENDS).mend()


def test_mended_is_said_only_of_what_holds(home, store):
    audit, client = coverlens.fit(shops(1200), "sales", estimator=LINEAR, by="region"), client_for(store)
    north = audit.at(calibrate="region").groups("region").filter(group="north").row(0, named=True)
    assert north["verdict"] == "unclear"  # 24 rows or so cannot show 88%
    text = page_text(client, f"/runs/{audit.id}/methods?calibrate=region")
    assert "not yet shown to hold" in text and "mended" not in text
    assert "changes nothing" in page_text(client, f"/runs/{audit.id}/methods?calibrate=region&method=uncalibrated")


def test_what_a_calibration_makes_short_is_named(home, store):
    """Narrowing the quiet regions uncovers their noisy year."""
    frame = shops(20_000)
    spread = np.select([frame["region"].is_in(["north", "west"]), frame["year"] == 2015], [9, 2], 1)
    noise = np.random.default_rng(1).normal(size=20_000) * spread
    frame = frame.with_columns(sales=100 + pl.col("size") + pl.Series(noise))
    audit = coverlens.fit(frame, "sales", estimator=LINEAR, by=["region", "year"])
    assert "makes coverage fall short where" in page_text(
        client_for(store), f"/runs/{audit.id}/methods?calibrate=region"
    )


def test_no_short_finding_remains_on_the_demo(home, store):
    make_demo(store)
    demo = coverlens.open("demo")
    assert demo.verdict == "short" and demo.mend().verdict == "meets"
    assert demo.mend().overall.interval_score < demo.overall.interval_score


def test_no_short_finding_remains_on_the_real_cars(home, real_data):
    support.coverlens(home, "run", support.ROOT / "examples/used-cars.toml", "--data", real_data / "cars-raw.csv")
    cars = coverlens.open("used-cars")
    assert cars.verdict == "short" and cars.mend().verdict == "meets"
    assert sum(path.stat().st_size for path in (home / "runs" / cars.id).glob("model-*")) < 30e6
