"""Quick versions of the simulations in benchmarks/promises.py."""

import numpy as np
import polars as pl
import pytest

from benchmarks import simulations


@pytest.mark.parametrize("dependence", ["none", "copies", "entities"])
def test_perfect_intervals_seldom_raise_an_alarm_where_naive_rules_do(dependence):
    rates = pl.DataFrame([simulations.false_alarms(seed, dependence, 2_000) for seed in range(40)]).mean()
    assert rates["run"].item() <= 0.05
    assert rates["under target"].item() == 1 and rates["raw p"].item() > 0.1


def test_a_planted_slice_is_recovered():
    cases = map(simulations.planted_slice, range(12))
    assert sum(simulations.recovered(simulations.our_slices(frame), truth) for frame, truth in cases) >= 10


def test_calibration_mends_a_noisy_group(store):
    short, before, after = np.mean([simulations.remedy(seed, store) for seed in range(12)], axis=0)
    assert (short, before, after) == (1, pytest.approx(0.45, abs=0.05), pytest.approx(0.9, abs=0.03))


def test_calibrated_methods_cover_as_promised(store):
    means = pl.DataFrame([simulations.method_coverage(seed, store) for seed in range(6)]).mean()
    for method in ("cv-plus", "pooled", "split-cqr", "split-residual"):
        assert means[method].item() == pytest.approx(0.905, abs=0.03)
