import numpy as np
import pytest
from scipy import stats

from engine.audit.comparison import compare, differences
from engine.errors import NotApplicableError
from tests.support import LINEAR, bring, fit, intervals, select, shops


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
    assert set(compare(a, a).table["change"]) == {"no clear change"}


def test_other_rows_are_compared_as_separate_samples(store):
    def run(count, hits, **settings):
        shop = np.repeat(["a", "b", "c"], count)
        return select(
            bring(store, intervals(np.concatenate([np.arange(count) < k for k in hits]), shop=shop), **settings)
        )

    result = compare(run(400, [360, 360, 364]), run(500, [350, 452, 500]))
    assert not result.paired
    assert result.table["change"][1:].to_list() == ["worse", "no clear change", "both on target"]
    assert result.table["p_value"][1] == pytest.approx(
        2 * stats.fisher_exact([[360, 40], [350, 150]], alternative="greater").pvalue
    )
    with pytest.raises(NotApplicableError, match="90% and the other's at 80%"):
        compare(run(20, [18] * 3), run(20, [16] * 3, level=0.8))
