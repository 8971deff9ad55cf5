"""The headline and the findings claim no more than the figures show, and no less."""

import numpy as np
import polars as pl
import pytest

from benchmarks.simulations import import_in_memory
from coverlens.engine.audit.summary import summarise
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import Filter
from tests.support import HALF_WIDTH, assert_rate, bring, client_for, days, forecasts, intervals, page_text, select


@pytest.fixture
def random():
    return np.random.default_rng(0)


def audit(frame, **settings):
    return import_in_memory(frame, **settings).record.document("summary")


def of_kind(summary, kind):
    return next(finding for finding in summary["findings"] if finding["kind"] == kind)


def every(findings):
    for finding in findings:
        yield finding
        yield from every(finding["includes"])


def test_a_short_decile_makes_the_run_short(random):
    centre = random.uniform(1, 10, 6000)
    noise = centre * random.normal(size=6000)
    half = np.quantile(abs(noise), 0.92)
    summary = audit(pl.DataFrame({"y": 9 * centre + noise, "lo": 9 * centre - half, "hi": 9 * centre + half}))
    assert (summary["overall"]["verdict"], summary["verdict"], summary["tone"]) == ("meets", "short", "short")
    assert summary["findings"][0]["kind"] == "decile" and "where the predicted value is" in summary["headline"]
    assert [decile["n"] for decile in summary["deciles"] if decile["by"] == "width"] == [6000]


def test_a_group_that_only_holds_part_of_another_is_shown_under_it(random):
    zone, till = random.choice(["a", "b", "lost"], 9000, p=[0.45, 0.45, 0.1]), random.choice(list("xyz"), 9000)
    summary = audit(intervals((random.random(9000) < 0.93) & (zone != "lost"), zone=zone, till=till))
    first, *others = (finding for finding in summary["findings"] if finding["tone"] == "short")
    assert first["id"] == "group: zone is lost" and [finding["kind"] for finding in others] == ["overall"]
    assert {f"group: till is {name}" for name in "xyz"} <= {finding["id"] for finding in first["includes"]}
    assert "till" not in summary["headline"] and "zone is lost (0.0%)" in summary["headline"]


def test_two_separate_faults_are_two_findings(random):
    zone, till = random.choice(list("abcde"), 9000), random.choice(list("uvwxyz"), 9000)
    summary = audit(
        intervals(random.random(9000) < np.where((zone == "a") | (till == "z"), 0.4, 0.97), zone=zone, till=till)
    )
    assert {"group: zone is a", "group: till is z"} <= {finding["id"] for finding in summary["findings"]}


@pytest.mark.parametrize("settings", [{"by": ["till"]}, {"by": ["till"], "group": "branch"}])
def test_a_bad_month_and_a_broken_entity_are_found_whatever_is_audited(random, settings):
    dates, branch = days(random.integers(0, 1400, 24_000)), random.integers(0, 30, 24_000)
    covered = (random.random(24_000) < np.where(dates.dt.strftime("%Y-%m") == "2024-06", 0.2, 0.94)) & (branch != 7)
    frame = intervals(covered, when=dates, branch=[f"b{i}" for i in branch], till=random.choice(["x", "y"], 24_000))
    summary = audit(frame, **settings)
    assert "branch is b7" in summary["findings"][0]["text"]
    assert "group: when (month) is 2024-06" in {finding["id"] for finding in summary["findings"]}
    assert {group["column"] for group in summary["groups"]} == {"till"}


def test_one_broken_entity_among_a_thousand_is_found_and_ordinary_variety_is_not(random):
    meter = np.repeat(np.arange(1000), 25)
    frame = intervals((random.random(25_000) < 0.93) & (meter != 777), meter=meter)
    first = audit(frame)["findings"][0]
    assert (first["id"], first["n"]) == ("group: meter is 777", 25) and first["link"].endswith("?in.meter=777")

    def varied(seed):
        random = np.random.default_rng(seed)
        errors = np.sqrt(0.5) * (random.normal(size=200)[meter[:5000]] + random.normal(size=5000))
        return audit(forecasts(random, errors, meter=meter[:5000]), group="meter")["verdict"] == "short"

    assert_rate([varied(seed) for seed in range(40)], at_most=0.05)


def test_a_findings_link_opens_the_rows_that_it_counts(store, random):
    zone, size = random.choice(list("abcd"), 6000), random.integers(0, 60, 6000)
    run = bring(
        store, intervals(random.random(6000) < np.where((zone == "a") | (size < 4), 0.5, 0.95), zone=zone, size=size)
    )
    client = client_for(store)
    for query in ("", "min.size=2&in.zone=a&in.zone=b&tolerance=0.01"):
        findings = client.get(f"/api/runs/{run.id}/summary.json?{query}").json["findings"]
        groups = [finding for finding in every(findings) if finding["kind"] in ("group", "overall")]
        assert len(groups) > 2
        for finding in groups:
            opened = client.get(f"/api/runs/{run.id}/summary.json?{finding['link'].partition('?')[2]}").json
            assert (opened["overall"]["n"], opened["tolerance"]) == (finding["n"], 0.01 if query else 0.02)


@pytest.mark.parametrize(("rest", "verdict"), [(0.75, "short"), (0.97, "unclear")])
def test_infinite_bounds_cannot_buy_a_pass(random, rest, verdict):
    endless = pl.Series(np.arange(4000) % 4 > 0)
    frame = intervals(random.random(4000) < rest, zone=random.choice(["a", "b"], 4000))
    summary = audit(frame.with_columns(hi=pl.when(endless).then(np.inf).otherwise("hi")))
    assert summary["overall"]["coverage"] > 0.9 and summary["verdict"] == verdict
    assert {group["verdict"] for group in summary["groups"]} == {verdict}
    assert of_kind(summary, "unbounded")["n"] == 3000 and "75.0% of rows have an infinite bound" in summary["headline"]


def test_a_one_sided_bound_is_judged_as_one(random):
    frame = forecasts(random, random.normal(size=4000)).with_columns(lo=-np.inf)
    summary = audit(frame, level=0.93)
    assert summary["tone"] == "meets" and summary["overall"]["skill"] > 0.5
    assert audit(frame.with_columns(hi=1e6), level=0.93)["label"] == "Worse than no model"


def test_rows_with_no_interval_are_counted_under_the_filter_and_placed(random):
    frame = intervals(random.random(6000) < 0.95, zone=np.repeat(["a", "b", "c"], 2000))
    run = import_in_memory(frame.with_columns(lo=pl.when(pl.col("zone") != "b").then("lo")))
    summary = summarise(select(run)).to_json()
    assert (summary["verdict"], summary["tone"], summary["overall"]["unanswered"]) == ("unclear", "warning", 2000)
    assert "No row has one where zone is b" in of_kind(summary, "unanswered")["text"]
    assert summarise(select(run, filters=(Filter("zone", ("a", "c")),))).to_json()["verdict"] == "meets"


def test_crossed_bounds_cover_nothing_and_swapped_columns_are_refused(random):
    frame = intervals(np.ones(1000, dtype=bool))
    crossed = pl.concat([frame[:300].rename({"lo": "hi", "hi": "lo"}).select(frame.columns), frame[300:]])
    summary = audit(crossed)
    assert (summary["overall"]["covered"], of_kind(summary, "crossed")["n"], summary["verdict"]) == (700, 300, "short")
    assert summary["overall"]["below"] + summary["overall"]["above"] == 300
    with pytest.raises(InputError, match="look swapped"):
        audit(frame, lower="hi", upper="lo")


def test_skill_is_the_score_against_the_targets_own_quantiles(random):
    frame = forecasts(random, random.normal(size=3000))
    y = frame["y"].to_numpy()

    def score(lower, upper):
        return np.mean(upper - lower + 20 * ((lower - y).clip(0) + (y - upper).clip(0)))

    expected = 1 - score(frame["lo"].to_numpy(), frame["hi"].to_numpy()) / score(*np.quantile(y, [0.05, 0.95]))
    assert audit(frame)["overall"]["skill"] == pytest.approx(expected)
    wide = audit(frame.with_columns(pl.col("lo") - 100, pl.col("hi") + 100))
    assert wide["tone"] == of_kind(wide, "too-wide")["tone"] == "warning" and "too wide" in wide["headline"]
    nothing_to_learn = pl.DataFrame({"y": random.normal(size=3000), "lo": -HALF_WIDTH, "hi": HALF_WIDTH})
    assert "worse than no model" not in audit(nothing_to_learn)["headline"]


def test_misses_all_on_one_side_reach_the_headline(random):
    lopsided = audit(intervals(random.random(3000) < 0.92))
    assert "All misses lie above" in lopsided["headline"] and lopsided["tone"] != "meets"
    assert "misses lie" not in audit(forecasts(random, random.normal(size=3000)))["headline"]


def test_a_promise_kept_only_by_zeros_says_so(random):
    y = np.where(random.random(5000) < 0.85, 0, random.choice([1, 3], 5000))
    summary = audit(pl.DataFrame({"y": y, "lo": 0, "hi": 2.9}))
    assert summary["overall"]["verdict"] == "meets" and summary["label"] == "Rests on the zeros"
    assert f"not zero, they hold {(y == 1).sum() / (y > 0).sum():.1%}" in summary["headline"]


def test_a_pass_says_what_could_not_be_judged_and_names_the_most_suspicious(random):
    covered = np.concatenate([np.arange(n) < k for k, n in [(4600, 5000), (24, 30), (0, 1), (9, 10)]])
    zone = np.repeat(["big", "shaky", "lone", "fine"], [5000, 30, 1, 10])
    errors = np.where(covered, 0.5, 2) * random.choice([-1, 1], len(zone))
    headline = audit(forecasts(random, errors, zone=zone))["headline"]
    assert "3 of 4 groups could not be judged; the most suspicious is where zone is shaky (80.0% of 30)" in headline
    assert "trust" not in headline


def test_a_set_tolerance_and_a_picked_filter_are_stated_on_every_page(client):
    for address in ("", "/subgroups", "/deciles", "/rows"):
        text = page_text(client, f"/runs/shops{address}?tolerance=0.05&in.region=north")
        assert "The tolerance is set to 5 points, not the usual 2" in text and "picked for looking bad" in text
    report = client.get("/api/runs/shops/report.html?tolerance=0.05&in.region=north").text
    assert "The tolerance is set to 5 points" in report and "picked for looking bad" in report
    assert "tolerance is set" not in page_text(client, "/runs/shops")


@pytest.mark.parametrize(("level", "tolerance"), [(0.5, 0.02), (0.9, 0.02), (0.99, 0.002)])
def test_the_default_tolerance_stops_at_two_points(shops_run, level, tolerance):
    assert select(shops_run, level=level).view.tolerance == pytest.approx(tolerance)
