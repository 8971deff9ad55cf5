"""A run's columns as groups or numbers. A date column also answers to “NAME (year)” and “NAME (month)”."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.filter import OUTCOME, RANKINGS
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.spec import ColumnKind
from coverlens.engine.runs.grouping import MAX_GROUPS, PERIODS, Grouping, fold_rare, group_column
from coverlens.engine.runs.run import Run


def groupable(kinds: Mapping[str, ColumnKind]) -> dict[str, tuple[str, str | None]]:
    """Every name that rows can be grouped by, with the column and the period behind it."""
    dates = [name for name, kind in kinds.items() if kind == "date"]
    periods = {f"{name} ({period})": (name, period) for name in dates for period in PERIODS}
    return {name: (name, None) for name in kinds} | {name: v for name, v in periods.items() if name not in kinds}


def is_derived(run: Run, name: str) -> bool:
    return name in (*RANKINGS, OUTCOME) and name not in run.about.columns


def resolve_grouping(run: Run, name: str) -> str:
    return name if name in run.about.columns else resolve_column(name, groupable(run.about.columns))


def source_column(run: Run, name: str) -> str:
    return name if name in run.about.columns else groupable(run.about.columns)[name][0]


def follows_outcome(run: Run, name: str) -> bool:
    """Even perfect answers cover the groups of such a column unevenly, and no calibration can change that."""
    if is_derived(run, name):
        return name == OUTCOME or bool(run.about.classes)
    return source_column(run, name) in run.about.outcome_columns and not is_class(run, name)


def is_class(run: Run, name: str | None) -> bool:
    """A new row lacks its true class, but each class that its set might hold can be given a margin."""
    return bool(run.about.classes) and name == run.about.target


@memoized
def levels(run: Run, name: str) -> Grouping:
    column, period = (name, None) if name in run.about.columns else groupable(run.about.columns)[name]
    return group_column(run.stored_column(column), period, rough=bool(run.about.smallest_group))


@memoized
def rare_labels(run: Run, name: str) -> frozenset[str]:
    """Where the rows are withheld, the labels that too few rows have to be named."""
    if not (least := run.about.smallest_group):
        return frozenset()
    grouping = levels(run, name)
    return frozenset(np.array(grouping.labels, dtype=object)[np.bincount(grouping.codes) < least])


@memoized
def groups(run: Run, name: str) -> Grouping:
    return fold_rare(levels(run, name), MAX_GROUPS, run.held_out)


@memoized
def numbers(run: Run, name: str) -> Floats:
    """A number column with NaN for missing, or a date column in days since 1970."""
    column = run.column(name)
    return (column.dt.epoch("d") if column.dtype == pl.Datetime else column).cast(pl.Float64).to_numpy()


@memoized
def instants(run: Run, name: str) -> Floats:
    """What a range compares: a date column in microseconds since 1970, and any other as its numbers."""
    column = run.column(name)
    return column.dt.epoch("us").cast(pl.Float64).to_numpy() if column.dtype == pl.Datetime else numbers(run, name)


def scale_of(run: Run, name: str) -> ColumnKind:
    """What a filter on this column compares. A column left out of the model can still be filtered."""
    if name not in run.about.columns:
        return "number" if name in RANKINGS else "category"
    kind = run.about.columns[name]
    if kind != "ignored":
        return kind
    dtype = run.column(name).dtype
    return "number" if dtype.is_numeric() else "date" if dtype == pl.Datetime else "category"
