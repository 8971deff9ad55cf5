import numpy as np
import pytest

from benchmarks.watching import CASES, alarm_dates
from coverlens.engine.intervals.tracking import replay
from coverlens.engine.intervals.watching import Stream, onsets
from tests.support import assert_rate


@pytest.mark.parametrize("case", list(CASES)[:3])
def test_a_year_of_daily_looks_seldom_raises_a_false_alarm(case):
    assert_rate([bool(alarm_dates(seed, case, None, 365)) for seed in range(150)], at_most=0.05)


@pytest.mark.parametrize(("case", "most"), [("independent rows", 5), ("common shocks", 20)])
def test_a_fall_is_found_soon(case, most):
    assert_rate(
        [any(60 <= date < 60 + most for date in alarm_dates(seed, case, 60, 90)) for seed in range(100)], at_least=0.5
    )


def test_what_was_said_of_a_date_never_changes():
    misses = np.random.default_rng(0).binomial(50, np.repeat([0.1, 0.3, 0.1], 40)).astype(float)

    def history(count):
        return onsets([Stream(np.full(count, 50.0), misses[:count], np.zeros(count))], 0.1)

    assert all(history(count) == history(120)[:count] for count in (1, 9, 30, 45, 100))
    assert history(120)[79] in range(38, 43) and history(120)[-1] is None


@pytest.mark.parametrize("drift", ["wider", "biased"])
@pytest.mark.parametrize("days_to_worsen", [1, 60])
def test_a_lasting_fall_does_not_hide_behind_its_own_trend(drift, days_to_worsen):
    growth = ((np.arange(300) - 40) / days_to_worsen).clip(0, 1)
    noise = np.random.default_rng(0).normal(size=(200, 300))
    errors = (noise * (1 + growth) if drift == "wider" else noise + 1.5 * growth) / 1.645
    history = onsets([Stream(np.full(300, 200.0), (abs(errors) > 1).sum(0) * 1.0, errors.clip(-2, 2).sum(0))], 0.1)
    assert None not in history[50 + days_to_worsen :]


@pytest.mark.parametrize("overlap", [1, 7])
def test_good_dates_before_a_fall_do_not_end_its_alarm(overlap):
    misses = np.repeat([0.0, 60.0], [200, 30])
    history = onsets([Stream(np.full(230, 200.0), misses, np.zeros(230), overlap)], 0.1)
    assert history[205:] == [200] * 25


def test_one_freak_day_raises_no_alarm():
    misses = np.full(100, 20.0)
    misses[50] = 200
    assert set(onsets([Stream(np.full(100, 200.0), misses, np.zeros(100))], 0.1)) == {None}


@pytest.mark.parametrize("drift", ["wider", "narrower", "biased", "by turns"])
@pytest.mark.parametrize(("rows", "steps"), [(1, 4000), (100, 150)])
def test_tracking_keeps_the_level_in_the_long_run(drift, rows, steps):
    step = np.repeat(np.arange(steps, dtype=float), rows)
    share, noise = step / steps, np.random.default_rng(0).normal(size=len(step))
    scales = {"wider": 1 + 3 * share, "narrower": 0.5 - 0.4 * share, "by turns": 2 + np.sin(12 * share)}
    actual = noise * scales.get(drift, 1) + 6 * share * (drift == "biased")
    beyond = np.array([-1.645 - actual, actual - 1.645])
    known, margins = replay(beyond, step, step, 0.9)
    assert (beyond <= margins[np.searchsorted(known, step)].T).all(axis=0).mean() == pytest.approx(0.9, abs=0.02)
