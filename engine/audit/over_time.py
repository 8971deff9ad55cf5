"""Coverage, width and score in each day, week or month, with the rows that are still waiting."""

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.errors import NotApplicableError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import exact
from coverlens.engine.runs.batches import waiting_rows
from coverlens.engine.runs.clock import has_clock, is_calendar, period_starts, periods, step_width
from coverlens.engine.runs.columns import is_derived, source_column
from coverlens.engine.runs.filters import matching_elsewhere
from coverlens.engine.runs.run import Run

READABLE_PERIODS = 70
LAST_DAY = {"day": "0d", "week": "6d"}


def require_clock(run: Run) -> None:
    if not has_clock(run):
        raise NotApplicableError(f"This run has no time. Make it again with {setting('time')} to follow it over time.")


def usual_unit(selection: Selection) -> str:
    """The finest that can be read at a glance."""
    days = periods(selection.run, "day")
    present = np.flatnonzero(np.bincount(selection.take(days.codes))[: len(days.starts)])
    if not is_calendar(selection.run):
        return "day" if len(present) <= READABLE_PERIODS else "month"
    starts = days.starts[present]
    is_daily = len(starts) < 2 or np.diff(starts).min() < 7
    weeks = len(np.unique((starts + 3) // 7))
    return "day" if is_daily and len(starts) <= READABLE_PERIODS else "week" if weeks <= READABLE_PERIODS else "month"


def by_period(selection: Selection, unit: str) -> pl.DataFrame:
    """`period`, its `first` and `last` moment, figures, and how many rows are `waiting`. Undated rows are left out."""
    run, cut = selection.run, periods(selection.run, unit)
    partition = selection.partition(selection.take(cut.codes), len(cut.starts) + 1)
    tally = selection.tally(partition)
    figures = coverage.judge_with_checked(selection, [tally], [], True).hstack(selection.widths(partition))
    figures = figures.with_columns(start=pl.Series(np.append(cut.starts, np.nan)[tally["code"]], nan_to_null=True))
    least = run.about.smallest_group
    waiting = (
        period_starts(run, waiting_times(selection), unit).drop_nulls().alias("start").value_counts(name="waiting")
    )
    table = (
        large_groups(figures, least)
        .drop_nulls("start")
        .join(large_groups(waiting, least, "waiting"), "start", "full", coalesce=True)
    )
    table = table.sort("start").with_columns(pl.col("n", "covered", "waiting").fill_null(0))
    return _named(run, table["start"], unit).hstack(table.drop("start"))


def waiting_times(selection: Selection) -> pl.Series:
    """Of the waiting rows that the view's filters keep."""
    run, name = selection.run, str(selection.run.about.time)
    waiting, filters = waiting_rows(run), selection.view.filters
    if not waiting or any(
        is_derived(run, each.column) or source_column(run, each.column) not in waiting for each in filters
    ):
        return run.column(name).clear()
    masks = [matching_elsewhere(run, each, waiting[source_column(run, each.column)]) for each in filters]
    return waiting[name].filter(np.logical_and.reduce(masks)) if masks else waiting[name]


def _named(run: Run, starts: pl.Series, unit: str) -> pl.DataFrame:
    if is_calendar(run):
        first = starts.cast(pl.Int32).cast(pl.Date)
        last = first.dt.month_end() if unit == "month" else first.dt.offset_by(LAST_DAY[unit])
        period = first.dt.to_string("%Y-%m" if unit == "month" else "%Y-%m-%d")
        return pl.DataFrame({"period": period, "first": first.cast(pl.String), "last": last.cast(pl.String)})
    width, is_whole = step_width(run, unit), run.column(str(run.about.time)).dtype.is_integer()
    ends = [
        start if not width else start + width - 1 if is_whole else np.nextafter(start + width, start)
        for start in starts
    ]
    texts = {"first": [*map(exact, starts)], "last": [*map(exact, ends)]}
    return pl.DataFrame({"period": texts["first"]} | texts, dict.fromkeys(("period", "first", "last"), pl.String))
