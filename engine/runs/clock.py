"""A run's time, cut into days, weeks or months. Steps that are numbers are cut into even ranges."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import exact
from coverlens.engine.runs.filters import day_text
from coverlens.engine.runs.run import Run

PERIOD_UNITS = {"day": "1d", "week": "1w", "month": "1mo"}
MOST_STEPS = {"day": 4_096, "week": 200, "month": 50}


@dataclass(frozen=True)
class Periods:
    starts: Floats
    """In order. Dates are in days since 1970."""
    codes: Ints
    """Each row's period. An undated row has the place after the last."""


def has_clock(run: Run) -> bool:
    return run.about.time in run.about.columns


def is_calendar(run: Run) -> bool:
    return run.column(str(run.about.time)).dtype == pl.Datetime


def moment_text(run: Run, moment: float) -> str:
    return day_text(moment) if is_calendar(run) else exact(moment)


def period_starts(run: Run, values: pl.Series, unit: str) -> pl.Series:
    """`values` are the run's own times, or those of other rows."""
    if values.dtype == pl.Datetime:
        return values.dt.date().dt.truncate(PERIOD_UNITS[unit]).to_physical().cast(pl.Float64)
    width = step_width(run, unit)
    return (values // width * width if width else values).cast(pl.Float64)


@memoized
def step_width(run: Run, unit: str) -> float:
    """A round number, or 0 if each value can be a period."""
    values = run.column(str(run.about.time)).drop_nulls().unique().to_numpy()
    return 10.0 ** math.ceil(math.log10(np.ptp(values) / MOST_STEPS[unit])) if len(values) > MOST_STEPS[unit] else 0


@memoized
def periods(run: Run, unit: str) -> Periods:
    starts = period_starts(run, run.column(str(run.about.time)), unit)
    distinct = starts.drop_nulls().unique().sort().to_numpy()
    return Periods(distinct, np.searchsorted(distinct, starts.to_numpy()).astype(np.uint32))


@memoized
def overlaps(run: Run) -> Ints | None:
    """For each row, over how many of the run's days its forecast was open."""
    about = run.about
    if about.origin not in about.columns or about.origin == about.time:
        return None
    origins, days = run.column(str(about.origin)), periods(run, "day")
    if (origins.dtype == pl.Datetime) != is_calendar(run):
        return None
    made = np.searchsorted(days.starts, period_starts(run, origins, "day").to_numpy(), side="right")
    return (days.codes + 1 - made).clip(1).astype(np.uint32)
