"""Dates written as numbers: 20240131, a spreadsheet's count of days, or seconds or milliseconds since 1970."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import exact, quoted
from coverlens.engine.reading.cells import filled, sample, whole_if_possible
from coverlens.engine.reading.usefulness import name_words, names_a_key

DATE_WORDS = {"date", "datetime", "timestamp", "datum", "fecha"}
HINT_WORDS = {
    "ds", "dt", "ts", "at", "on", "when", "time", "day", "week", "month", "period", "cutoff", "origin", "start", "end",
    "sold", "created", "updated", "listed", "posted", "ordered", "shipped", "recorded", "observed", "issued", "opened",
    "closed", "data", "tag", "zeit", "jour", "dia", "дата", "日期", "日付",
}  # fmt: skip
RECENT_YEARS = (1990, 2040)
LONGEST_LIKELY_YEARS = 10
FEWEST_TELLING_VALUES = 10
EXCEL_DAYS_BEFORE_1970 = 25_569
DAY_SECONDS = 86_400


def is_named_as_date(name: str) -> bool:
    return not DATE_WORDS.isdisjoint(name_words(name))


def as_dates(name: str, numbers: pl.Series, is_time: bool) -> pl.Series | None:
    """The dates that a whole column stands for, if its name, its values or the settings show that it does."""
    if (dates := _all_dates(numbers)) is None:
        return None
    is_shown = is_time or _hints_at_dates(name) or (_fit_only_dates(sample(numbers)) and not names_a_key(name))
    return dates if is_named_as_date(name) or (is_shown and _recent_years(dates)) else None


def question_dates(amounts: Mapping[str, pl.Series], outcomes: Sequence[pl.Series]) -> None:
    """For a table with no time. A column of dates would decide its split, so a doubt about one stops the reading."""
    for name, numbers in amounts.items():
        dates = _all_dates(numbers)
        if dates is None or not 0 < _recent_years(dates) <= LONGEST_LIKELY_YEARS:
            continue
        is_whole = numbers.dtype == pl.Int64 or (((numbers * 1440).round() - numbers * 1440).abs() < 1e-3).all()
        is_prediction = any(outcome.is_between(numbers.min(), numbers.max()).any() for outcome in outcomes)
        if is_whole and not is_prediction and numbers.n_unique() >= FEWEST_TELLING_VALUES:
            raise InputError(
                f"The column {quoted(name)} can be amounts or dates: {exact(numbers.drop_nulls()[0])} is also how "
                f"programs write {dates.drop_nulls()[0]:%Y-%m-%d}. If it says when the rows happened, name it with "
                f"{setting('time')}. If not, use {setting('time', 'none')}."
            )


def _all_dates(numbers: pl.Series) -> pl.Series | None:
    if not filled(numbers) or (numbers.head(5) < 20_000).any() or dates_from_numbers(sample(numbers)).has_nulls():
        return None
    dates = dates_from_numbers(numbers)
    return dates if filled(dates) == filled(numbers) else None


def _recent_years(dates: pl.Series) -> int:
    """How many years the dates span, or 0 if they are not all recent."""
    years = dates.drop_nulls().dt.year().to_numpy()
    return int(np.ptp(years)) + 1 if RECENT_YEARS[0] <= years.min() and years.max() <= RECENT_YEARS[1] else 0


def _hints_at_dates(name: str) -> bool:
    """“Sold” and “created at” do, but not “units sold” or “lap time”."""
    words = name_words(name)
    return bool(words) and (HINT_WORDS.issuperset(words) or words[-1] in ("at", "on", "dt", "ts"))


def _fit_only_dates(numbers: pl.Series) -> bool:
    """Amounts would not all have a valid month and day, or all fall on a midnight."""
    is_compact = numbers.is_between(19_000_101, 21_001_231).all()
    return numbers.n_unique() >= FEWEST_TELLING_VALUES and (is_compact or (numbers % DAY_SECONDS == 0).all())


def dates_from_numbers(numbers: pl.Series) -> pl.Series:
    number = pl.col("number")
    compact = number.cast(pl.Int64, strict=False).cast(pl.String).str.to_date("%Y%m%d", strict=False)
    seconds = (
        pl.when(number.is_between(19_000_101, 21_001_231))
        .then(compact.dt.epoch("s"))
        .when(number.is_between(20_000, 60_000))
        .then((number - EXCEL_DAYS_BEFORE_1970) * DAY_SECONDS)
        .when(number.is_between(3e8, 4e9))
        .then(number)
        .when(number.is_between(3e11, 4e12))
        .then(number / 1000)
    )
    microseconds = seconds.cast(pl.Float64).round().cast(pl.Int64) * 1_000_000
    return whole_if_possible(numbers).to_frame("number").select(microseconds.cast(pl.Datetime("us"))).to_series()
