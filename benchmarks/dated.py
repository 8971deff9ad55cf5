"""Seeded simulated audits of dated rows, whose errors are standard normal however much they move together."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.signal import lfilter
from scipy.stats import norm

from benchmarks.simulations import import_in_memory, our_slices, planted_slice, recovered
from tests.support import HALF_WIDTH, days, forecasts

Generator = np.random.Generator
WARM_UP = 200


def drifting(random: Generator, series: int, dates: int, memory: float) -> np.ndarray:
    """Series × dates, each value correlated with the one before by `memory`."""
    steps = random.normal(size=(series, WARM_UP + dates))
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], steps, axis=1)[:, WARM_UP:]


def panel(random: Generator, series: int, dates: int, shared: float = 0, memory: float = 0) -> pl.DataFrame:
    """`shared` is the part of the errors' variance that all series have in common on a date."""
    common, own = drifting(random, 1, dates, memory), drifting(random, series, dates, memory)
    shop, day = (axis.ravel() for axis in np.mgrid[:series, :dates])
    errors = (np.sqrt(shared) * common + np.sqrt(1 - shared) * own).ravel()
    channel = random.choice(["web", "phone", "counter"], len(day))
    return forecasts(random, errors, date=days(day), shop=[f"shop {i}" for i in shop], channel=channel)


def backtest(random: Generator, series: int, origins: int, horizons: int, shared: float = 0) -> pl.DataFrame:
    """Exact forecasts of random walks, made every day."""
    steps = np.sqrt(1 - shared) * random.normal(size=(series, origins + horizons))
    walks = 100 + (steps + np.sqrt(shared) * random.normal(size=origins + horizons)).cumsum(axis=1)
    name, origin, ahead = (axis.ravel() for axis in np.mgrid[:series, :origins, 1 : horizons + 1])
    last, reach = walks[name, origin], HALF_WIDTH * np.sqrt(ahead)
    columns = {"unique_id": [f"series {i}" for i in name], "ds": days(origin + ahead), "cutoff": days(origin)}
    return pl.DataFrame(columns | {"y": walks[name, origin + ahead], "lo": last - reach, "hi": last + reach})


CASES: dict[str, Callable[[Generator], pl.DataFrame]] = {
    "independent rows, 50 shops × 100 days": lambda random: panel(random, 50, 100),
    "common shocks, 50 × 100": lambda random: panel(random, 50, 100, shared=0.5),
    "overlapping horizons, 5 series × 200 origins × 14": lambda random: backtest(random, 5, 200, 14),
    "autocorrelated errors, 10 × 365": lambda random: panel(random, 10, 365, memory=0.9),
    "autocorrelated common shocks, 30 × 200": lambda random: panel(random, 30, 200, shared=0.5, memory=0.8),
    "overlapping horizons with common shocks, 10 × 200 × 14": lambda random: backtest(random, 10, 200, 14, 0.5),
}


def narrowed(frame: pl.DataFrame, coverage: float) -> pl.DataFrame:
    centre, share = (pl.col("lo") + pl.col("hi")) / 2, norm.ppf((1 + coverage) / 2) / HALF_WIDTH
    return frame.with_columns(centre.add((pl.col(end) - centre) * share).alias(end) for end in ("lo", "hi"))


def judged(seed: int, case: str, coverage: float) -> dict[str, bool]:
    """How a 90% promise is judged with no flags, when the true coverage is `coverage`."""
    frame = narrowed(CASES[case](np.random.default_rng(seed)), coverage)
    summary = import_in_memory(frame).record.document("summary")
    overall = summary["overall"]
    return {
        "short": summary["verdict"] == "short",
        "meets": summary["verdict"] == "meets",
        "bar holds": overall["ci_low"] <= coverage <= overall["ci_high"],
    }


def slice_is_found(seed: int) -> bool:
    """The planted slice of `simulations`, beside a date that has no bearing on it."""
    frame, truth = planted_slice(seed)
    dates = days(np.random.default_rng([seed, 1]).integers(0, 365, frame.height))
    return recovered(our_slices(frame.with_columns(date=dates)), truth)


def bad_month_is_found(seed: int, count: int = 12_000) -> bool:
    """Independent rows, of which one month's are covered at 80%."""
    random, month = np.random.default_rng(seed), seed % 12 + 1
    dates = days(random.integers(0, 365, count))
    spread = np.where(dates.dt.month() == month, HALF_WIDTH / norm.ppf(0.9), 1)
    frame = forecasts(random, random.normal(size=count) * spread, sold=dates, till=random.choice(list("abc"), count))
    findings = import_in_memory(frame).record.document("summary")["findings"]
    return any(each["tone"] == "short" and f"sold is 2022-{month:02}" in each["text"] for each in findings)
