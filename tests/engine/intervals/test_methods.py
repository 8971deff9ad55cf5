import math
from dataclasses import replace

import numpy as np
import pytest

from coverlens.engine.core.spec import METHODS
from coverlens.engine.intervals.calibration import Calibration
from coverlens.engine.intervals.fits import Fits, Predictions


def random_fits(n=300, m=40, k=4, seed=0):
    random = np.random.default_rng(seed)
    inner, outer = (Predictions(*np.sort(random.normal(size=(3, *shape)), axis=0)) for shape in ((n,), (k, m)))
    return Fits(3 * random.normal(size=n), np.arange(n) % k, inner, outer)


def q_hat(scores):
    return sorted(scores)[math.ceil(9 * (len(scores) + 1) / 10) - 1]


def test_each_method_follows_its_formula():
    fits = random_fits()
    inner, outer, first = fits.out_of_fold, fits.held_out, fits.folds == 0
    scores, residuals = (
        np.maximum(inner.lower - fits.actual, fits.actual - inner.upper),
        abs(fits.actual - inner.centre),
    )
    medians = np.median(outer.lower, axis=0), np.median(outer.upper, axis=0)
    expected = {
        "pooled": (*medians, q_hat(scores)),
        "uncalibrated": (*medians, 0),
        "split-cqr": (outer.lower[0], outer.upper[0], q_hat(scores[first])),
        "split-residual": (outer.centre[0], outer.centre[0], q_hat(residuals[first])),
    }
    for method, (low, high, margin) in expected.items():
        bounds = fits.answers(Calibration(0.9, method))
        np.testing.assert_array_equal([bounds.lower, bounds.upper], [low - margin, high + margin])
    margins = fits.training_answers(Calibration(0.9, "cv-plus"))[1]
    assert set(margins[first]) == {q_hat(scores[~first])}


@pytest.mark.parametrize("method", METHODS)
def test_a_higher_level_never_narrows_an_interval(method):
    low, high = (random_fits().answers(Calibration(level, method)) for level in (0.8, 0.95))
    assert (high.lower <= low.lower).all() and (high.upper >= low.upper).all()


def only(fits, rows):
    inner = Predictions(*(values[rows] for values in fits.out_of_fold))
    return replace(fits, actual=fits.actual[rows], folds=fits.folds[rows], out_of_fold=inner)


@pytest.mark.parametrize(
    ("sizes", "pools"),
    [
        ([200, 88, 6, 6], [[0], [1], [2, 3], [2, 3]]),
        ([200, 97, 2, 1], [[0], [1], [1, 2, 3], [1, 2, 3]]),
        ([160, 140, 0, 0], [[0], [1], [1], [1]]),
    ],
)
def test_a_group_is_calibrated_on_its_own_scores_and_small_ones_share(sizes, pools):
    fits, groups, new_groups = random_fits(), np.repeat(np.arange(4), sizes), np.arange(40) % 4
    bounds = fits.answers(Calibration(0.9, "cv-plus", None, groups, new_groups))
    for group, pool in enumerate(pools):
        alone, rows = (
            only(fits, np.isin(groups, pool)).answers(Calibration(0.9, "cv-plus")),
            new_groups == group,
        )
        np.testing.assert_array_equal([bounds.lower[rows], bounds.upper[rows]], [alone.lower[rows], alone.upper[rows]])


def test_an_empty_interval_becomes_its_midpoint_and_the_floor_holds():
    wide = Predictions(np.full(20, -5.0), np.zeros(20), np.full(20, 5.0))
    narrow = Predictions(*(np.array([[low, -9.0]] * 2) + step for low, step in ((2, 0), (2, 1), (2, 2))))
    fits = Fits(np.zeros(20), np.arange(20) % 2, wide, narrow)
    bounds = fits.answers(Calibration(0.9, "pooled", floor=0))
    assert (bounds.lower.tolist(), bounds.upper.tolist(), bounds.repaired.tolist()) == ([3, 0], [3, 0], [True, True])
