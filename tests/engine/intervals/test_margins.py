import math

import numpy as np
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from coverlens.engine.intervals.margins import fit_margins


def fitted(errors, masks, level=0.9):
    """Each row's lower and upper margin around a point prediction."""
    margins = fit_margins(np.array([-errors, errors]), [*map(np.flatnonzero, masks)], level)
    return np.column_stack([np.ones(len(errors)), *masks]) @ margins


def test_groups_that_do_not_overlap_each_get_their_conformal_quantile():
    random = np.random.default_rng(0)
    group = np.repeat([0, 1, 2], [400, 60, 20])
    sizes = abs(random.normal(size=480)) * (1 + group)
    # Alternating signs, in order of size, so that no group is lopsided.
    errors = sizes * (-1.0) ** np.argsort(np.lexsort((sizes, group)))
    margins = fitted(errors, [group == 1, group == 2])
    for own in (group == each for each in range(3)):
        expected = np.sort(sizes[own])[math.ceil(9 * (own.sum() + 1) / 10) - 1]
        assert margins[own] == pytest.approx(expected, abs=1e-3)


def test_overlapping_groups_match_a_quantile_regression():
    random = np.random.default_rng(1)
    masks = random.random((3, 6000)) < 0.3
    errors = random.normal(size=6000) * (1 + np.array([1, 0.5, 2]) @ masks)
    oracle = QuantileRegressor(quantile=0.9, alpha=0).fit(1.0 * masks.T, abs(errors)).predict(1.0 * masks.T)
    ours, best = (mean_pinball_loss(abs(errors), m, alpha=0.9) for m in (fitted(errors, masks).mean(axis=1), oracle))
    assert best <= ours <= 1.005 * best


def test_misses_on_one_side_move_that_bound():
    random = np.random.default_rng(2)
    biased = np.arange(8000) < 3000
    margins = fitted(random.normal(size=8000) + 3 * biased, [biased])
    assert margins[0] == pytest.approx([1.645 - 3, 1.645 + 3], abs=0.2)  # five standard errors


@pytest.mark.parametrize("seed", range(25))
def test_no_group_is_left_short_on_the_rows_that_it_learned_from(seed):
    random = np.random.default_rng(seed)
    count, level = random.integers(300, 2000), random.choice([0.5, 0.8, 0.9])
    masks = random.random((random.integers(0, 8), count)) < random.uniform(0.15, 0.9)
    errors = (random.standard_t(3, count) + random.normal(size=len(masks)) @ masks) * 10.0 ** random.integers(-4, 6)
    errors = errors.round(1) if seed % 2 else errors
    margins = fitted(errors, masks, float(level))
    covered = (-margins[:, 0] <= errors) & (errors <= margins[:, 1])
    assert all(covered[mask].mean() >= level for mask in (*masks, slice(None)))
