from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy import stats

from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.leaks.outcome_columns import follow_the_error
from coverlens.engine.reading import read_table

Z = 1.645


@pytest.fixture(params=[(400, 15), (6000, 15), (1500, 2)], ids=str)
def f(request):
    """Perfect forecasts. They are written with so many decimals after other columns were computed from them."""
    count, decimals = request.param
    random = np.random.default_rng(count)
    centre, sigma, z = random.normal(100, 15, count), random.uniform(2, 6, count), random.normal(size=count)
    ends = {"y": centre + sigma * z, "lo": centre - Z * sigma, "hi": centre + Z * sigma}
    return SimpleNamespace(random=random, count=count, decimals=decimals, centre=centre, sigma=sigma, z=z, **ends)


def found(f, **columns):
    y, lo, hi = (values.round(f.decimals) for values in (f.y, f.lo, f.hi))
    series = {name: pl.Series(values, nan_to_null=True) for name, values in columns.items()}
    series = {name: each.cast(pl.String) if each.dtype == pl.Boolean else each for name, each in series.items()}
    kinds = {name: "number" if each.dtype.is_numeric() else "category" for name, each in series.items()}
    return follow_the_error(Table(series, kinds), list(columns), y, Bounds(lo, hi, lo > hi))


def interval_score(f):
    return f.hi - f.lo + 20 * (np.maximum(f.lo - f.y, 0) + np.maximum(f.y - f.hi, 0))


COMPUTED = {
    "true or false": lambda f: abs(f.z) <= Z,
    "1 or 0": lambda f: (abs(f.z) > Z).astype(int),
    "hit or miss": lambda f: np.where(abs(f.z) <= Z, "Hit", "Miss"),
    "tick": lambda f: np.where(abs(f.z) > Z, 1, np.nan),
    "three sides": lambda f: np.array(["unter", "drin", "über"])[np.digitize(f.z, [-Z, Z])],
    "one side": lambda f: f.z > Z,
    "another level": lambda f: np.where(abs(f.z) < 0.674, "a", "b"),
    "a lopsided interval": lambda f: (f.z > -0.4) & (f.z < 1.1),
    "error": lambda f: (f.centre - f.y).round(1),
    "absolute error": lambda f: abs(f.y - f.centre).round(2),
    "squared error": lambda f: (f.y - f.centre) ** 2,
    "percentage error": lambda f: (100 * abs(f.y - f.centre) / f.y).round(1),
    "ratio": lambda f: (f.y / f.centre).round(2),
    "distance outside": lambda f: np.maximum(abs(f.z) - Z, 0) * f.sigma,
    "pit": lambda f: stats.norm.cdf(f.z).round(3),
    "interval score": interval_score,
    "log score": lambda f: -stats.norm.logpdf(f.y, f.centre, f.sigma),
    "crps": lambda f: f.sigma * (f.z * (2 * stats.norm.cdf(f.z) - 1) + 2 * stats.norm.pdf(f.z) - np.pi**-0.5),
    "bands of the actual": lambda f: np.array(["low", "mid", "high", "top"])[np.digitize(f.y, [90, 100, 115])],
    "a large actual": lambda f: f.y > 110,
    "bands of the error": lambda f: np.array(["small", "medium", "large"])[np.digitize(abs(f.z * f.sigma), [2, 5])],
    "rounded actual": lambda f: f.y.round(-1),
}


@pytest.mark.parametrize("kind", COMPUTED)
def test_a_function_of_the_outcome_is_found_whatever_its_name(f, kind):
    assert found(f, c=COMPUTED[kind](f), point=f.centre.round(f.decimals), sd=f.sigma.round(f.decimals)) == ["c"]


@pytest.mark.parametrize("combine", [np.multiply, np.divide, np.subtract, np.add])
@pytest.mark.parametrize("decimals", [2, 15])
def test_a_column_made_with_another_is_found_and_the_other_is_not(f, combine, decimals):
    other = f.random.uniform(5, 60, f.count).round(1)
    assert found(f, a=other, b=combine(f.y, other).round(decimals), c=f.random.normal(size=f.count)) == ["b"]


def test_flags_and_errors_of_other_forecasts_in_the_file(f):
    low, point, high = (f.centre + f.sigma * f.random.uniform(at, at + 0.8, f.count) for at in (-1.5, -0.4, 0.7))
    columns = {"flag": (low <= f.y) & (f.y <= high), "gap": abs(f.y - point), "signed": point - f.y}
    assert found(f, low=low, point=point, high=high, **columns) == list(columns)


def test_flags_with_crossed_and_infinite_bounds(f):
    row = np.arange(f.count)
    f.lo, f.hi = np.where(row % 7, f.lo, f.hi), np.where(row % 7, f.hi, f.lo)
    f.lo, f.hi = np.where(row % 5, f.lo, -np.inf), np.where(row % 3, f.hi, np.inf)
    columns = {"crossed": f.lo > f.hi, "open": np.isinf(f.hi), "c": (f.lo <= f.y) & (f.y <= f.hi)}
    assert found(f, **columns) == ["c"]
    f.lo = np.full(f.count, -np.inf)
    assert found(f, covered=f.y <= f.hi) == ["covered"]


@pytest.mark.parametrize("shift", [7, -40])
@pytest.mark.parametrize("noise", [0.3, 1])
@pytest.mark.parametrize("levels", [2, 3, 12])
def test_a_group_that_fails_completely_is_real(f, shift, noise, levels):
    code = f.random.integers(0, levels, f.count)
    fails = code == levels - 1
    f.y = f.centre + f.sigma * (noise * f.z + shift * fails)
    columns = {"store": code.astype(str), "number": code, "promo": fails, "covered_parking": fails.astype(int)}
    assert not found(f, region=np.where(fails, "B", "A"), discount=fails * f.random.random(f.count), **columns)


def test_names_and_labels_decide_when_two_levels_coincide_with_the_misses(f):
    inside = (f.lo.round(f.decimals) <= f.y.round(f.decimals)) & (f.y.round(f.decimals) <= f.hi.round(f.decimals))
    letters, words = np.where(inside, "A", "B"), np.where(inside, "inside", "outside")
    assert found(f, region=letters, is_covered=letters, zone=words) == ["is_covered", "zone"]


def test_causes_of_the_error_are_real(f):
    horizon, heat = f.random.integers(1, 15, f.count), f.random.normal(0, 20, f.count)
    for error in (f.z * horizon**2, 5 * horizon + 0.3 * f.z, heat + f.z):
        f.y = f.centre + error
        assert not found(f, horizon=horizon, heat=heat, credit_score=heat, good=f.y + f.random.normal(0, 0.5, f.count))


def test_what_follows_from_the_forecast_is_real(f):
    tier = f.random.integers(0, 3, f.count)
    f.y, f.lo, f.hi, centre = (values * 30.0**tier for values in (f.y, f.lo, f.hi, f.centre))
    band = np.digitize(centre, [100, 3000]).astype(str)
    assert not found(f, tier=tier, band=band, width=f.hi - f.lo, expected_error=f.hi - f.lo, error=f.hi - f.lo)


@pytest.mark.parametrize("drift", [0, 50])
def test_a_lagged_actual_is_real(f, drift):
    walk = 1000 + np.cumsum(drift + f.random.normal(0, 3, f.count + 1))
    f.y, f.lo, f.hi = walk[1:], walk[1:] + 90 * f.z - 150, walk[1:] + 90 * f.z + 150
    assert not found(f, before=walk[:-1], month=(np.arange(f.count) // 30).astype(str))


def test_a_flag_is_found_however_rare_the_misses():
    z = np.random.default_rng(0).normal(size=300_000)
    f = SimpleNamespace(y=z, lo=np.full(len(z), -3.8), hi=np.full(len(z), 3.8), decimals=15)
    assert found(f, c=abs(z) <= 3.8) == ["c"]


def test_the_covid_hub_scores(real_data):
    table = read_table([real_data / "preds-covid-hub.csv"], Reading()).table
    ends = ["truth", "value.0.025", "value.0.975"]
    table = table.take(np.flatnonzero(table.columns[ends[1]].is_not_null().to_numpy()))
    actual, lower, upper = (table.columns[name].cast(pl.Float64).to_numpy() for name in ends)
    names = [name for name, kind in table.kinds.items() if kind != "ignored" and name not in ends]
    scores = ["ae", "wgt_pen_u", "wgt_pen_l", "wis", "pit_lower", "pit_upper"]
    assert follow_the_error(table, names, actual, Bounds(lower, upper, lower > upper)) == scores
