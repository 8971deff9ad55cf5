import numpy as np
import pytest
from scipy import stats

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.core.filter import Filter
from tests.support import bring, intervals, select


def test_error_bars_and_tests_equal_scipy():
    random = np.random.default_rng(0)
    sizes = np.append(random.integers(1, 400, 150), [1, 1, 7, 7])
    hits = np.append(random.binomial(sizes[:150], 0.85), [0, 1, 0, 7])
    low, high = verdicts.error_bars(hits / sizes, sizes)
    p_values = verdicts.shortfall_p(hits / sizes, sizes, 0.9)
    for i, (k, n) in enumerate(zip(hits, sizes, strict=True)):
        assert (low[i], high[i]) == pytest.approx(tuple(stats.binomtest(k, n).proportion_ci()), abs=1e-9)
        assert p_values[i] == pytest.approx(stats.binomtest(k, n, 0.9, alternative="less").pvalue)
    assert verdicts.benjamini_hochberg(p_values) == pytest.approx(stats.false_discovery_control(p_values))


def grouped(**groups):
    covered = np.concatenate([np.arange(n) < k for k, n in groups.values()])
    return intervals(covered, shop=np.repeat(list(groups), [n for _, n in groups.values()]))


def test_the_three_verdicts(store):
    frame = grouped(
        bad=(70, 100), good=(950, 1000), lone=(0, 1), perfect=(5, 5), tolerated=(17_800, 20_000), edge=(4400, 5000)
    )
    table = coverage.by_columns(select(bring(store, frame, by=["shop"])), ["shop"])
    assert dict(table.select("group", "verdict").rows()) == {
        "bad": "short",
        "good": "meets",
        "lone": "unclear",
        "perfect": "unclear",
        "tolerated": "meets",
        "edge": "unclear",  # exactly on the tolerance is not under it
    }


def test_a_verdict_is_corrected_for_the_family_under_the_filter(store):
    run = bring(store, grouped(low=(81, 100), **{f"g{i}": (90, 100) for i in range(30)}), by=["shop"])
    among_all, alone = (select(run, filters=filters) for filters in ((), (Filter("shop", ("low",)),)))
    assert coverage.by_columns(among_all, ["shop"]).filter(group="low")["verdict"].item() == "unclear"
    assert coverage.by_columns(alone, ["shop"])["verdict"].item() == "short"


def test_rows_to_settle_would_settle_it(store):
    table = coverage.by_columns(select(bring(store, grouped(a=(46, 50), b=(84, 100)), by=["shop"])), ["shop"])
    high, low = table["rows_to_settle"]
    lower_end = {n: stats.beta.ppf(0.025, 0.92 * n, 0.08 * n + 1) for n in (high, 0.85 * high)}
    assert lower_end[high] >= 0.88 > lower_end[0.85 * high]
    assert (
        stats.binom.cdf(0.84 * low, low, 0.9) <= 0.01 < stats.binom.cdf(round(0.84 * 0.7 * low), round(0.7 * low), 0.9)
    )


def test_the_detectable_fault_is_caught_four_times_in_five():
    worst = verdicts.detectable_coverage(200, 0.9, 0.001)
    critical = max(k for k in range(200) if stats.binom.cdf(k, 200, 0.9) <= 0.001)
    assert stats.binom.cdf(critical, 200, worst) == pytest.approx(0.8)
    assert verdicts.detectable_coverage(2, 0.9, 0.001) is None
