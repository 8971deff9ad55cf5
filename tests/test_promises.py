"""Quick versions of the simulations in benchmarks/promises.py. Every margin is about four standard errors."""

import numpy as np
import polars as pl
import pytest

from benchmarks import simulations
from tests.support import assert_rate


def margin(share, count):
    """For a share of `count` independent trials."""
    return 4 * np.sqrt(share * (1 - share) / count)


@pytest.mark.parametrize("dependence", ["none", "copies", "entities"])
def test_perfect_intervals_seldom_raise_an_alarm_where_naive_rules_do(dependence):
    audits = pl.DataFrame([simulations.false_alarms(seed, dependence, 2_000) for seed in range(30)])
    assert_rate(audits["run"].to_list(), at_most=0.05)
    assert_rate(audits["under target"].to_list(), at_least=0.99)


def test_a_planted_slice_is_recovered():
    cases = map(simulations.planted_slice, range(48))
    found = [simulations.recovered(simulations.our_slices(frame), truth) for frame, truth in cases]
    assert np.mean(found) >= 0.9 - margin(0.9, 48)


def test_calibration_mends_a_noisy_group(store):
    short, before, after = np.mean([simulations.remedy(seed, store) for seed in range(16)], axis=0)
    # Each audit holds out about 100 of the group's rows, and calibrates on about 80.
    assert short == 1
    assert before == pytest.approx(0.45, abs=margin(0.45, 16 * 100))
    assert after == pytest.approx(0.906, abs=np.hypot(margin(0.9, 16 * 100), margin(0.9, 16 * 80)))


def test_calibrated_methods_cover_as_promised(store):
    means = pl.DataFrame([simulations.method_coverage(seed, store, 5_000) for seed in range(2)]).mean()
    # Each audit holds out 1,000 rows. The split methods calibrate on 800, and the others on 4,000.
    for method, scores in {"cv-plus": 4_000, "pooled": 4_000, "split-cqr": 800, "split-residual": 800}.items():
        allowed = np.hypot(margin(0.9, 2 * 1_000), margin(0.9, 2 * scores))
        # Fold models that disagree add up to a point.
        assert 0.9 - allowed < means[method].item() < 0.91 + allowed
