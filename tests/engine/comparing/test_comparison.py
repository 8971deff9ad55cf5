import numpy as np
import polars as pl
import pytest
from scipy import stats

from coverlens.engine.comparing.comparison import compare, differences
from coverlens.engine.comparing.telling import document, headline
from tests.support import LINEAR, bring, fit, forecasts, intervals, select, shops


def scores(frame):
    y, lo, hi = (frame[name].to_numpy() for name in ("y", "lo", "hi"))
    return hi - lo + 20 * ((lo - y).clip(0) + (y - hi).clip(0))


def widened(frame, by):
    return frame.with_columns(pl.col("lo") - by, pl.col("hi") + by)


def between(store, a, b, **settings):
    return compare(select(bring(store, a)), select(bring(store, b, **settings)))


def sales(seed, regions=("North", "South", "East"), count=3000):
    random = np.random.default_rng(seed)
    region = random.choice(regions, count)
    errors = random.normal(size=count) * np.where(region == "West", 5, 1)
    return forecasts(random, errors, region=region, till=random.choice(["a", "b", "c"], count))


def test_the_same_rows_are_compared_in_pairs(store, shops_run):
    mended = fit(store, shops(), by=["region", "kind", "year"], estimator=LINEAR, calibrate="region")
    a, b = select(shops_run), select(mended)
    result = compare(a, b)
    north = result.table.filter(group="north").row(0, named=True)
    rows = (shops_run.column("region")[shops_run.held_out] == "north").to_numpy()
    lost, gained = (((x.side == 0) & (y.side != 0) & rows).sum() for x, y in ((a, b), (b, a)))
    assert result.paired and north["change"] == "better"
    assert north["p_value"] == pytest.approx(stats.binomtest(lost, lost + gained).pvalue)
    assert ("calibrate", None, "region") in differences(shops_run, mended)
    assert "A is calibrated as a whole, and B by “region”" in headline(result)
    assert set(compare(a, a).table["change"]) == {"no clear change"} and compare(a, a).verdict == "same"


def test_the_score_tests_equal_scipys(store):
    first, other = sales(0), sales(1, count=2000)
    paired = between(store, first, widened(first, 0.1)).all_rows
    assert paired["score_p_value"] == pytest.approx(stats.ttest_rel(scores(widened(first, 0.1)), scores(first)).pvalue)
    assert paired["score_change"] == pytest.approx(scores(widened(first, 0.1)).mean() / scores(first).mean() - 1)
    welch = stats.ttest_ind(scores(first), scores(other), equal_var=False).pvalue
    assert between(store, first, other).all_rows["score_p_value"] == pytest.approx(welch, rel=0.01)


def test_width_cannot_buy_a_better_verdict(store):
    narrow = widened(sales(0), -0.6)
    result = between(store, narrow, widened(narrow, 10_000))
    assert result.verdict == "worse" and set(result.table["change"]) == {"worse"}
    assert between(store, narrow, sales(0)).verdict == "better"
    endless = narrow.with_columns(hi=pl.when(pl.col("y") > pl.col("hi")).then(np.inf).otherwise("hi"))
    assert between(store, narrow, endless).verdict == "worse"


def test_rows_are_paired_in_any_order_and_without_the_unanswered(store):
    first = sales(0)
    assert between(store, first, widened(first, 1).sample(fraction=1, shuffle=True, seed=0)).paired
    ducked = first.with_columns(lo=pl.when(pl.col("y") < pl.col("hi") + 0.3).then("lo"))
    result = between(store, first, ducked)
    assert result.paired and result.all_rows["score_change"] == 0


def test_other_rows_are_compared_as_separate_samples(store):
    def frame(count, hits):
        covered = np.concatenate([np.arange(count) < k for k in hits])
        return intervals(covered, shop=np.repeat(["a", "b"], count)).with_columns(pl.col("y", "lo", "hi") + count)

    result = between(store, frame(400, [360, 360]), frame(500, [350, 452]))
    assert not result.paired
    assert result.groups.select("group", "change").rows() == [("a", "worse"), ("b", "no clear change")]
    assert result.groups["p_value"][0] == pytest.approx(
        2 * stats.fisher_exact([[360, 40], [350, 150]], alternative="greater").pvalue
    )


def test_a_new_group_is_named_first_and_blames_nobody_else(store):
    later = sales(1, ("North", "South", "East") * 3 + ("West",), 6000)
    later = later.with_columns(pl.col("region").str.replace("North", "NORTH")).rename({"region": "Region"})
    result = between(store, sales(0, count=6000), later)
    first = document(result)["groups"][0]
    assert (first["group"], first["change"], first["n_a"], result.verdict) == ("West", "only in B", None, "worse")
    west = later.filter(Region="West")
    assert first["coverage_b"] == pytest.approx(west.select(pl.col("y").is_between("lo", "hi").mean()).item())
    assert "Only B has rows where Region is West" in headline(result)
    assert result.groups.height == 7
    assert result.groups.filter(column="till")["n_b"].sum() == later.height - west.height


def test_what_cannot_be_compared_is_said(store):
    result = between(store, sales(0), sales(1).select("lo", "hi", cost="y"), actual="cost")
    assert set(result.not_compared) == {"region", "till"} and result.all_rows["score_change"] is None
    assert "A predicts “y” and B “cost”" in headline(result) and "No group could be compared" in headline(result)
    levels = between(store, sales(0), sales(0), level=0.8)
    assert "A promises 90% and B 80%" in headline(levels) and not levels.scores_compare
