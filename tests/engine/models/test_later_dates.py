"""The default model asked about dates after those that it learned from."""

import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_limits

from coverlens.engine.core.table import Table
from coverlens.engine.fitting.features import feature_matrix
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.periods import cut_periods
from tests.engine.models.test_default import TARGETS, coverage, interval_score

DAYS = np.arange(1500)
LATER = DAYS >= 1200
# The true quantiles' interval score under standard normal noise. Over the 300 later rows its standard error is 0.22.
BEST, ERROR = 4.13, 0.22


@pytest.fixture(autouse=True, scope="module")
def one_native_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def random():
    return np.random.default_rng(0)


def dated(days, **numbers):
    dates = pl.Series(np.datetime64("2021-03-01", "us") + days * np.timedelta64(1, "D"))
    columns = {name: pl.Series(values) for name, values in numbers.items()} | {"day": dates}
    return Table(columns, dict.fromkeys(numbers, "number") | {"day": "date"})


def forecast(target, **numbers):
    features = feature_matrix(dated(DAYS, **numbers), [*numbers, "day"], "day")
    model = DefaultModel(features.categorical, 0.1, 0, features.time)
    return model.fit(features.values[~LATER], target[~LATER], moments=DAYS[~LATER]).predict(features.values[LATER])


def score(target, predicted):
    return interval_score(target[LATER], predicted[:, 0], predicted[:, 2])


LEVELS = {
    "idle": 0 * DAYS,
    "rising": DAYS / 30,
    "seasons": 4 * np.sin(2 * np.pi * DAYS / 365.25) + 3 * (DAYS % 7 > 4),
}


@pytest.mark.parametrize("kind", LEVELS)
def test_a_regular_level_is_followed_almost_as_well_as_if_it_were_known(random, kind):
    size = random.normal(size=len(DAYS))
    target = LEVELS[kind] + 2 * size + random.normal(size=len(DAYS))
    assert score(target, forecast(target, size=size)) < 1.05 * BEST + 4 * ERROR


def test_the_last_value_of_a_rising_series_is_followed_out_of_its_range(random):
    walks = np.cumsum(random.normal(0.2, 1, (7, len(DAYS) + 1)), axis=1)
    scores = [score(series[1:], forecast(series[1:], last=series[:-1])) for series in walks]
    # One series in 60 scored over the limit. Even at one in ten, four of seven would with a chance of 0.003.
    assert np.median(scores) < 2 * BEST


def test_a_bend_is_still_followed_when_another_column_leaves_its_range(random):
    rising, first, second, noise = random.normal(size=(4, len(DAYS)))
    rising += DAYS / 50
    target = 2 * rising + 4 * np.sin(2 * first) * second + noise
    assert score(target, forecast(target, rising=rising, first=first, second=second)) < 2 * BEST


def test_a_wandering_level_widens_the_intervals_with_the_horizon(random):
    """All of one walk's later rows miss together, so the walks are the sample."""
    coverages, growths = [], []
    for _ in range(16):
        target = np.cumsum(random.normal(0, 0.3, len(DAYS))) + random.normal(size=len(DAYS))
        predicted = forecast(target)
        coverages.append(coverage(target[LATER], predicted))
        widths = predicted[:, 2] - predicted[:, 0]
        growths.append(widths[-30:].mean() / widths[:30].mean())
    # A walk's coverage has a standard deviation of 0.22, so the mean of 16 has a standard error of 0.055.
    assert np.mean(coverages) > 0.86 - 4 * 0.055
    # Its widths grow 2.6 times, give or take 0.25.
    assert np.median(growths) > 1.5


def test_a_season_is_a_feature_only_when_it_repeats():
    one_year, three_years = (dated(np.arange(count), size=np.zeros(count)) for count in (365, 1100))
    assert [feature_matrix(table, ["day"], "day").values.shape[1] for table in (one_year, three_years)] == [3, 5]
    assert feature_matrix(one_year, ["day"]).values.shape[1] == 4
    settings = (["size", "day"], "day"), (["size"], "day"), (["size", "day"], None)
    assert [feature_matrix(one_year, *given).take(slice(9)).time for given in settings] == [1, None, None]


def test_periods_are_contiguous_and_never_part_a_date():
    assert cut_periods(np.array([9, 1, 1, 1, 4, 5, 9, 7]), 4).tolist() == [3, 0, 0, 0, 1, 2, 3, 2]
    assert cut_periods(np.array([5, 5, 5, 5, 5, 2, 8]), 4).tolist() == [1, 1, 1, 1, 1, 0, 2]


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # earlier tests' caches may be collected meanwhile
@pytest.mark.parametrize(("rows", "dates"), [(4, 1), (4, 4), (60, 2), (60, 60)])
@pytest.mark.parametrize("kind", TARGETS)
def test_awkward_dated_tables_give_finite_ordered_predictions(random, kind, rows, dates):
    moments = np.arange(rows) % dates
    steps = np.where(np.arange(rows) == 1, np.nan, 1.7e9 + moments)[:, None]
    model = DefaultModel(np.array([False]), 0.1, 0, time=0)
    model.fit(steps, TARGETS[kind](random.normal(size=rows)), moments=moments)
    predicted = model.predict(np.vstack([steps, [[0], [1e300]]]))
    assert np.isfinite(predicted).all()
    assert (np.diff(predicted) >= 0).all()
