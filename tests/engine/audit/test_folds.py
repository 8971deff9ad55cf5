import math

import numpy as np
import pytest

from coverlens.engine.audit.folds import fold_spread
from coverlens.engine.audit.promise import interval_strip, promise_curve
from coverlens.engine.audit.sweep import across_folds
from coverlens.engine.core.filter import Filter
from tests.support import LINEAR, fit, select, shops


def test_each_fold_is_calibrated_on_the_others_under_the_filter(shops_run):
    fits, east = shops_run.fits(), (shops_run.column("region")[shops_run.training] == "east").to_numpy()
    errors = abs(fits.actual - fits.out_of_fold.centre)
    table = fold_spread(select(shops_run, filters=(Filter("region", ("east",)),))).table
    assert table.height == 5
    for row in table.to_dicts():
        own = fits.folds == row["fold"] - 1
        q_hat = np.sort(errors[~own])[math.ceil(0.9 * ((~own).sum() + 1)) - 1]
        assert (row["q_hat"], row["mean_width"]) == pytest.approx((q_hat, 2 * q_hat))
        assert (row["n"], row["covered"]) == ((own & east).sum(), (errors[own & east] <= q_hat).sum())


def test_the_spread_by_luck_is_what_simulation_gives(shops_run):
    random, variances = np.random.default_rng(0), []
    for scores in random.random((3000, 5, 400)):
        cuts = [np.quantile(np.delete(scores, fold, axis=0), 0.9) for fold in range(5)]
        variances.append((scores <= np.array(cuts)[:, None]).mean(axis=1).var(ddof=1))
    # The simulation's standard error is 0.7%, and the formula is a first-order one, good to about 3%.
    assert fold_spread(select(shops_run)).chance_spread == pytest.approx(np.sqrt(np.mean(variances)), rel=0.06)


def test_a_swept_k_equals_a_run_made_with_that_k(stocked, shops_run, store):
    swept = across_folds(select(shops_run, level=0.8), stocked.sweeps.open(shops_run.id)).filter(k=7)
    direct = select(fit(store, shops(), estimator=LINEAR, folds=7), level=0.8)
    assert swept["mean_width"].item() == pytest.approx(direct.measures["size"].mean())
    assert swept["fold_spread"].item() == pytest.approx(fold_spread(direct).spread)


def test_the_promise_curve_and_the_strip_agree_with_the_rows(shops_run):
    filters = (Filter("year", low="2014"),)
    for level, n, coverage in promise_curve(select(shops_run, filters=filters)).rows():
        at_level = select(shops_run, level=level, filters=filters)
        assert (n, coverage) == (at_level.count, (at_level.side == 0).mean())
    strip = interval_strip(select(shops_run))
    assert strip.height == 100
    assert strip["covered"].mean() == pytest.approx((select(shops_run).side == 0).mean(), abs=0.01)
