"""How many steps ahead a forecast looks, and the dates that follow from that."""

import re

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.forecasts import names
from coverlens.engine.reading.schema import Step

DAY = 86_400e6
MONTH = 365.25 / 12 * DAY
FEWEST_WEEKDAYS = 10
TARGET_DATE = "target_date"
WEEKLY = r"(?i)\b(wk|week|weekly)\b"


def step_of(columns: dict[str, pl.Series], time: str, origin: str) -> Step | None:
    """The usual gap between the dates that are forecast."""
    if (columns[time].dtype == pl.Datetime) != (is_dated := columns[origin].dtype == pl.Datetime):
        return None
    moments = columns[time].drop_nulls().unique().sort()
    leads = (columns[time].to_physical() - columns[origin].to_physical()).drop_nulls().to_numpy()
    gaps = np.diff(moments.to_physical().to_numpy()) if len(moments) > 1 else leads[leads > 0]
    if not len(gaps):
        return None
    length = float(np.quantile(gaps, 0.5, method="lower"))
    if is_dated and length >= 28 * DAY and moments.dt.month_end().n_unique() == len(moments) and _by_month(moments):
        length = max(1, round(length / MONTH)) * MONTH
    is_daily = is_dated and length == DAY and len(moments) >= FEWEST_WEEKDAYS
    return Step(time=time, origin=origin, length=length, on_weekdays=is_daily and (moments.dt.weekday() < 6).all())


def _by_month(moments: pl.Series) -> bool:
    return moments.dt.day().n_unique() == 1 or (moments == moments.dt.month_end()).all()


def horizons(columns: dict[str, pl.Series], step: Step) -> pl.Series:
    time, origin = columns[step.time], columns[step.origin]
    if step.on_weekdays:
        start, end = (pl.lit(each).dt.date().dt.offset_by("1d") for each in (origin, time))
        return pl.select(pl.business_day_count(start, end)).to_series().cast(pl.Int64).alias("")
    steps = (time.to_physical() - origin.to_physical()) / step.length
    # A forecast made on Monday for Saturday looks one week ahead, and one for a short month one month.
    return (steps.round() if step.length % MONTH == 0 else (steps - 1e-9).ceil()).cast(pl.Int64)


def origins_of_latest(columns: dict[str, pl.Series], step: Step, series: list[str]) -> pl.Series:
    """Forecasts of the future come with no cutoff: each series' was one step before its first date."""
    keys = {str(at): columns[name] for at, name in enumerate(series) if name in columns}
    first = pl.min("time").over(list(keys) or pl.lit(0))
    if columns[step.time].dtype != pl.Datetime:
        origin = (first - step.length).cast(columns[step.time].dtype)
    elif step.length % MONTH == 0:
        earlier = first.dt.offset_by(f"-{round(step.length / MONTH)}mo")
        origin = pl.when(first == first.dt.month_end()).then(earlier.dt.month_end()).otherwise(earlier)
    else:
        origin = (
            first.dt.add_business_days(-1) if step.on_weekdays else first - pl.duration(microseconds=int(step.length))
        )
    return pl.DataFrame(keys | {"time": columns[step.time]}).with_columns(time=origin)["time"].alias("")


def target_dates(columns: dict[str, pl.Series], origin: str, horizon: str, days: int | None) -> pl.Series:
    """For hubs that give only the origin and the horizon."""
    if not (days := days or _days_in_a_step(columns)):
        raise InputError(
            f"These forecasts have {quoted(origin)} and {quoted(horizon)}, but not the date that they are for. Say how "
            f"long a step is, such as {setting('horizon_days', 7)}."
        )
    ahead = (columns[horizon] * (days * DAY)).cast(pl.Int64).cast(pl.Duration("us"))
    return (columns[origin] + ahead).alias("")


def is_weekly(columns: dict[str, pl.Series]) -> bool:
    return _days_in_a_step(columns) == 7


def _days_in_a_step(columns: dict[str, pl.Series]) -> int | None:
    if not (name := names.known(names.TARGETS, columns)) or columns[name].dtype != pl.String:
        return None
    targets = columns[name].drop_nulls().unique()
    units = ((7, WEEKLY), (1, r"(?i)\b(day|daily)\b"))
    return next((days for days, words in units if len(targets) and all(re.search(words, t) for t in targets)), None)
