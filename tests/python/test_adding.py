import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import coverlens
from tests import support
from tests.simulated_forecasts import daily, hub, nixtla
from tests.support import LINEAR, ROOT, client_for, days, page_text, shops, write

pytestmark = pytest.mark.usefixtures("home")
ENDS = {"actual": "y", "lower": "lo", "upper": "hi", "level": 0.9}
FIRST, SECOND, THIRD = daily(0, 0, 20, 50), daily(0, 20, 2, 50), daily(0, 22, 2, 50)


def nightly(frame=FIRST, **more):
    return coverlens.audit(frame, **ENDS, name="nightly", **more)


def figures(audit):
    return {key: audit.summary()[key] for key in ("overall", "groups", "verdict", "monitor")}


def test_adding_equals_importing_all_at_once():
    first = nightly()
    last = first.add(SECOND).add(THIRD.rename(str.upper).select(reversed(THIRD.rename(str.upper).columns)))
    assert figures(last) == figures(coverlens.audit(pl.concat([FIRST, SECOND, THIRD]), **ENDS))
    assert coverlens.open("nightly").id == last.id and coverlens.open(first.id).overall.n == FIRST.height


def test_a_backtest_gains_dates_and_models():
    long = hub()
    early = long.filter(pl.col("forecast_date") < days([100])[0], pl.col("model") != "vague")
    assert_frame_equal(coverlens.audit(early).add(long).models(), coverlens.audit(long).models())
    grown = coverlens.audit(nixtla(long)[:300]).add(nixtla(long)[200:])
    assert_frame_equal(grown.models(), coverlens.audit(nixtla(long)).models())


@pytest.mark.parametrize("identified", [True, False])
def test_the_same_batch_twice_adds_nothing(tmp_path, identified):
    first, second = (each if identified else each.select(pl.col("y", "lo", "hi").round()) for each in (FIRST, SECOND))
    once = nightly(first).add(second)
    assert once.overall.n == first.height + second.height
    for again in (second, second.reverse(), write(second, tmp_path, "saved again.csv"), first):
        assert once.add(again).id == once.id


def test_an_export_that_overlaps_adds_only_what_is_new():
    assert nightly().add(pl.concat([FIRST[-300:], SECOND])).overall.n == FIRST.height + SECOND.height


@pytest.mark.parametrize("key", [(), "order"])
def test_waiting_rows_get_their_true_values(key):
    waiting = nightly().add(SECOND.drop("y")).add(THIRD.with_columns(y=None))
    assert (waiting.overall.n, waiting.summary()["data"]["rows_waiting"]) == (FIRST.height, 200)
    done = waiting.add(SECOND.select("order", "y").reverse(), key=key).add(THIRD, key=key)
    assert done.summary()["data"]["rows_waiting"] == 0
    assert done.rows().equals(coverlens.audit(pl.concat([FIRST, SECOND, THIRD]), **ENDS).rows())


def test_rows_of_the_first_file_wait_too():
    audit = nightly(pl.concat([FIRST, SECOND.with_columns(y=None)], how="vertical_relaxed"))
    assert audit.summary()["data"]["rows_waiting"] == 100
    widened = SECOND.with_columns(lo=-1e3, hi=1e3)
    assert audit.add(widened, key="order").rows()["upper"].tail(100).to_list() == SECOND["hi"].to_list()


@pytest.mark.parametrize(
    ("batch", "key", "message"),
    [
        (SECOND.rename({"region": "area"}), (), "lacks “region”"),
        (SECOND.rename({"y": "sold"}), (), "no column “y”, and has “sold”"),
        (shops(50), (), "lacks “lo”, “hi”"),
        (FIRST[:5].with_columns(y=7.5), (), "changes the true value of 5 rows.*order-0.*to 7.5"),
        (FIRST[:5].select("order", y=7.5), "order", "changes the true value of 5 rows"),
        (SECOND, "region", "does not tell the rows"),
        (SECOND, "nothing", "no column “nothing”"),
        (SECOND.select("order", "y"), "order", "none of its rows matches"),
        (SECOND.with_columns(y=pl.lit("soon")), (), "must hold numbers"),
    ],
)
def test_a_wrong_batch_is_refused_and_changes_nothing(batch, key, message):
    first = nightly()
    with pytest.raises(coverlens.InputError, match=message):
        first.add(batch, key=key)
    assert coverlens.open("nightly").id == first.id


def test_a_dropped_column_is_not_stored_and_a_filter_still_holds(store):
    secret = {"email": pl.col("order") + "@example.org"}
    audit = nightly(FIRST.with_columns(**secret), drop="email", filter="region <> 'west'").add(
        SECOND.with_columns(**secret)
    )
    assert audit.overall.n == pl.concat([FIRST, SECOND]).filter(pl.col("region") != "west").height
    assert not any("example.org" in str(pl.read_parquet(path).rows()) for path in store.home.rglob("*.parquet"))


def test_adds_at_once_lose_neither(store, tmp_path):
    first = nightly()
    files = [write(daily(0, 20 + at, 1, 50), tmp_path, f"{at}.csv") for at in range(4)]
    with ThreadPoolExecutor(4) as pool:
        done = list(
            pool.map(
                lambda run, file: support.coverlens(store.home, "add", run, file), ["nightly", first.id] * 2, files
            )
        )
    assert [each.returncode for each in done] == [0] * 4
    assert coverlens.open("nightly").overall.n == FIRST.height + 200


def test_each_batch_is_stored_once_and_outlasts_its_parents(store):
    runs = [nightly()]
    for day in range(20, 25):
        runs.append(runs[-1].add(daily(0, day, 1, 50)))
    stored = {path.stat().st_ino: pl.read_parquet(path).height for path in (store.home / "runs").rglob("*.parquet")}
    assert sum(stored.values()) == 3 * FIRST.height + 250  # the root has three frames
    for earlier in runs[:-1]:
        store.delete_run(earlier.id)
    assert coverlens.open("nightly").add(daily(0, 25, 1, 50)).rows().height == FIRST.height + 300


def test_a_public_name_stays_public_and_a_rejection_stands(store):
    first = nightly(public=True)
    first.review("A reviewer", reject=True)
    second = first.add(SECOND)
    served = client_for(store, personal=False).get("/api/runs/nightly/summary.json").json
    assert served["run"] == second.id and not store.runs.find("nightly").public_rows
    assert "not-rejected" in [rule.rule for rule in second.check().rules]


@pytest.mark.parametrize("view", [{}, {"level": 0.8}, {"method": "pooled"}, {"calibrate": "size"}])
def test_a_fitted_run_scores_new_rows_with_its_stored_model(view):
    first = coverlens.fit(shops(1500), "sales", estimator=LINEAR).at(**view)
    new = shops(400, seed=1).with_columns(pl.col("size") * 2, kind=pl.lit("airport"))
    rows = first.add(new.drop("sales")[:100]).add(new).rows()
    assert rows[:300].select("lower", "upper").equals(first.rows().select("lower", "upper"))
    assert rows[300:].select("lower", "upper").to_numpy() == pytest.approx(
        first.predict(new).select("lower", "upper").to_numpy()
    )


def test_a_mended_run_keeps_its_margins_for_new_rows_and_can_be_mended_again():
    mended = nightly(daily(1, 0, 20, north=2)).mend()
    batch = daily(1, 20, 10, north=2)
    grown = mended.add(batch)
    assert grown.name == "nightly-mended" and grown.overall.n == mended.overall.n + batch.height
    assert grown.rows()["upper"].tail(batch.height).equals(mended.predict(batch)["upper"])
    assert grown.mend(by="region").overall.n == 3000


def test_the_alarm_is_a_finding_that_reaches_the_headline_and_fails_check(store, tmp_path):
    audit = nightly(daily(0, 0, 150))
    assert audit.summary()["monitor"] == {"alarm": False, "since": None}
    assert "Yes, as far as can be seen" in page_text(client_for(store), "/runs/nightly/time")
    done = support.coverlens(store.home, "add", "nightly", write(daily(0, 150, 6, north=3), tmp_path), "--json")
    summary = json.loads(done.stdout)
    assert summary["monitor"] == {"alarm": True, "since": "2022-05-31"} and summary["overall"]["verdict"] == "meets"
    assert summary["headline"].startswith("These intervals no longer keep their 90% promise: since 2022-05-31")
    assert (summary["findings"][0]["kind"], summary["findings"][0]["n"]) == ("drift", 1200)
    assert "of the fall lies where region is north" in page_text(client_for(store), "/runs/nightly/time")
    assert support.coverlens(store.home, "check", "nightly").returncode == 1
    assert not coverlens.open("nightly").where({"region": "east"}).summary()["monitor"]["alarm"]
    recovered = audit.add(daily(0, 156, 20))
    assert not recovered.summary()["monitor"]["alarm"]
    assert "An earlier fall set off the alarm: from 2022-05-31" in page_text(client_for(store), "/runs/nightly/time")


@pytest.mark.parametrize(("period", "every"), [("day", "1d"), ("week", "1w"), ("month", "1mo")])
def test_periods_hold_their_own_rows(period, every):
    frame = daily(0, 0, 70, 20).with_columns(pl.col("date") + pl.duration(hours=pl.int_range(pl.len()) % 24))
    own = frame.group_by(pl.col("date").dt.truncate(every)).agg(pl.len(), pl.col("y").is_between("lo", "hi").sum())
    audit = nightly(frame)
    table = audit.over_time(period)
    assert table.select("n", "covered").rows() == own.sort("date").drop("date").rows()
    assert audit.where({"date": slice(table["first"][1], table["last"][1])}).overall.n == table["n"][1]


def drifting(seed=0):
    return pl.concat([daily(seed, 0, 40), *(daily(seed, day, 1, noise=1 + (day - 39) / 30) for day in range(40, 100))])


def test_a_drifting_run_is_mended_by_tracking():
    audit = nightly(drifting())
    tracked, fixed = audit.mend(), audit.mend(track=False)
    assert tracked.overall.n == audit.overall.n and abs(tracked.overall.coverage - 0.9) < 0.02
    assert fixed.overall.coverage < 0.8 and tracked.overall.interval_score < audit.overall.interval_score
    assert not tracked.summary()["monitor"]["alarm"]


def test_tracking_uses_no_true_value_of_the_forecasts_own_time_or_later():
    frame = drifting().with_columns(cutoff=pl.col("date").dt.offset_by("-5d"))
    changed = frame.with_columns(y=pl.col("y") + 50 * (pl.col("date") >= days([60])[0]))
    first, second = (nightly(each).mend(track=True).rows() for each in (frame, changed))
    same = (first["upper"] == second["upper"]).to_numpy()
    assert np.array_equal(same, first["cutoff"] <= days([60])[0])


def test_predict_and_add_carry_tracking_on(tmp_path, store):
    tracked = nightly(drifting()).mend()
    for day in (100, 101):
        batch = daily(0, day, 1, noise=3)
        predicted = tracked.predict(batch.drop("y"))
        assert predicted["upper"].equals(tracked.predict(batch.drop("y", "date"))["upper"])
        tracked.margins(tmp_path / "margins.json")
        support.coverlens(
            store.home, "predict", tmp_path / "margins.json", write(batch, tmp_path), "-o", tmp_path / "out.parquet"
        )
        assert pl.read_parquet(tmp_path / "out.parquet")["upper"].equals(predicted["upper"])
        tracked = tracked.add(batch)
        assert tracked.rows()["upper"].tail(200).equals(predicted["upper"])


def test_tracking_needs_time():
    with pytest.raises(coverlens.InputError, match="needs a run with time"):
        nightly(FIRST.drop("date")).mend(track=True)


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        ("bike.csv", {"target": "count", "drop": ["casual", "registered"]}),
        ("air-quality-uci.csv", {"target": "T", "missing": "-200"}),
    ],
)
def test_tracking_brings_real_tables_to_their_level(real_data, file, settings):
    assert abs(coverlens.fit(real_data / file, **settings).mend(track=True).overall.coverage - 0.9) < 0.02


def test_stored_batches_and_tracking_of_format_2_give_the_same_figures(home):
    shutil.copytree(ROOT / "tests/fixtures/format-2/store", home)
    for name, stored in json.loads((ROOT / "tests/fixtures/format-2/expected.json").read_text()).items():
        audit = coverlens.open(name).at(tolerance=0.01)  # which is not stored, so it is worked out again
        figures = {key: getattr(audit.overall, key) for key in ("covered", "n", "mean_width")}
        assert figures | {"waiting": audit.over_time()["waiting"].sum()} == pytest.approx(stored)


def test_only_the_name_that_is_added_to_moves(store):
    first = nightly(public=True)
    trial = coverlens.audit(FIRST, **ENDS, name="trial").add(SECOND)
    assert (coverlens.open("nightly").id, coverlens.open("trial").id) == (first.id, trial.id)
    assert not store.runs.find("trial").public
    assert first.add(THIRD).overall.n == FIRST.height + THIRD.height


def test_a_filter_on_a_dropped_column_still_holds():
    audit = nightly(drop="region", filter="region = 'north'").add(SECOND)
    assert audit.overall.n == pl.concat([FIRST, SECOND]).filter(region="north").height


def test_steps_that_are_numbers_are_watched_and_tracked():
    audit = nightly(drifting().with_columns(step=pl.col("date").rank("dense")).drop("date"))
    assert audit.summary()["monitor"]["alarm"] and abs(audit.mend().overall.coverage - 0.9) < 0.02
    assert audit.over_time("month")["n"].sum() == audit.overall.n


def test_fixed_margins_learn_from_an_early_fall_that_lasts():
    audit = nightly(pl.concat([daily(0, 0, 3), daily(0, 3, 117, noise=1.6)]))
    assert audit.summary()["monitor"]["alarm"] and abs(audit.mend(track=False).overall.coverage - 0.9) < 0.02
