import math
import tracemalloc
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from mapie.regression import CrossConformalizedQuantileRegressor, CrossConformalRegressor
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from coverlens.engine.core.errors import InputError
from coverlens.engine.intervals.cv_plus import cv_plus_bounds
from coverlens.engine.intervals.ranks import conformal_rank, rows_needed
from tests.support import LINEAR, fit, select, write

LEVELS = (0.05, 0.3, 0.5, 0.6667, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99)


def by_definition(scores, folds, lower, upper, level):
    n, level = len(scores), Fraction(str(level))
    lows, highs = np.sort(lower[folds] - scores[:, None], axis=0), np.sort(upper[folds] + scores[:, None], axis=0)
    return lows[math.floor((1 - level) * (n + 1)) - 1], highs[math.ceil(level * (n + 1)) - 1]


@pytest.mark.parametrize("scale", [1, 1e9, 1e-9])
@pytest.mark.parametrize("tied", [False, True])
def test_bounds_are_the_very_elements_that_the_definition_picks(scale, tied):
    random = np.random.default_rng(int(tied))
    for n in range(9, 201):
        k = int(random.integers(2, 21))
        folds = random.choice(k, n, p=random.dirichlet(np.ones(k)))  # unequal, and some empty
        instability = random.choice([0.01, 1, 100])
        draws = random.normal(size=n), *(instability * random.normal(size=(2, k, 7)))
        scores, lower, upper = (scale * (np.round(values) if tied else values) for values in draws)
        for level in (level for level in LEVELS if n >= rows_needed(level)):
            expected = by_definition(scores, folds, lower, upper, level)
            np.testing.assert_array_equal(cv_plus_bounds(scores, folds, lower, upper, level), expected)


def test_many_rows_are_exact_and_need_no_matrix():
    random = np.random.default_rng(0)
    scores, folds, ends = random.normal(size=20_000), np.arange(20_000) % 5, random.normal(size=(2, 5, 30_000))
    tracemalloc.start()
    bounds = np.array(cv_plus_bounds(scores, folds, *ends, 0.9))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the matrix would take 4,800 MB
    np.testing.assert_array_equal(bounds[:, ::300], by_definition(scores, folds, *ends[:, :, ::300], 0.9))


def test_ranks_do_not_suffer_from_floats():
    assert 200 - conformal_rank(199, 0.9) == 20
    assert [rows_needed(level) for level in (0.5, 0.9, 0.95, 0.999)] == [1, 9, 19, 999]


def test_too_few_rows_for_the_level_says_how_many_it_needs():
    with pytest.raises(InputError, match="needs at least 19 calibration rows, and there are 18"):
        conformal_rank(18, 0.95)


@pytest.mark.parametrize("quantile", [False, True])
def test_a_whole_run_equals_mapie(store, tmp_path, quantile):
    random = np.random.default_rng(3)
    values = random.normal(size=(403, 3))
    target = values @ [1, -2, 0.5] + random.normal(size=403)
    frame = pl.DataFrame(values, schema=["a", "b", "c"]).with_columns(sales=target)
    cv = KFold(5, shuffle=True, random_state=42)
    if quantile:
        params = {"loss": "quantile", "n_estimators": 15, "random_state": 0}
        model = {"estimator": "sklearn.ensemble.GradientBoostingRegressor", "params": params, "quantile_param": "alpha"}
        oracle = CrossConformalizedQuantileRegressor(GradientBoostingRegressor(**params), 0.9, cv=cv)
    else:
        model, oracle = {"estimator": LINEAR}, CrossConformalRegressor(LinearRegression(), 0.9, cv=cv)
    outcomes = select(fit(store, frame[:303], test=str(write(frame[303:], tmp_path, "test.parquet")), **model)).outcomes
    expected = oracle.fit_conformalize(values[:303], target[:303]).predict_interval(values[303:])[1][:, :, 0]
    np.testing.assert_allclose(
        np.column_stack([outcomes.bounds.lower, outcomes.bounds.upper]), expected, rtol=0, atol=1e-9
    )
