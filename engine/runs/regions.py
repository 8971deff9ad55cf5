"""A run's filters and groups, restated so that they apply to rows that the run has never seen."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
import polars as pl
from pydantic import BaseModel

from coverlens.engine.core.arrays import Ints, Mask, Rows
from coverlens.engine.core.filter import RANKINGS, Filter
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import MISSING
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.runs import columns
from coverlens.engine.runs.filters import edges, matching
from coverlens.engine.runs.grouping import OTHER
from coverlens.engine.runs.run import Run

type Columns = Mapping[str, pl.Series]
CLASS = "(class)"
"""In a condition: a row's true class or, while that is unknown, each class in turn."""


class Span(BaseModel):
    above: float | datetime | None = None
    up_to: float | datetime | None = None

    def holds(self, values: pl.Series) -> pl.Series:
        inside = values.is_not_null()
        inside = inside if self.above is None else inside & (values > self.above)
        return inside if self.up_to is None else inside & (values <= self.up_to)


class Condition(BaseModel):
    """A row meets it if any of the keys that it has is true of the row."""

    column: str
    one_of: list[str] | None = None
    none_of: list[str] | None = None
    ranges: list[Span] = []
    missing: bool = False

    def holds(self, values: pl.Series) -> Mask:
        parts = [values.is_null() & self.missing, *(span.holds(values) for span in self.ranges)]
        parts += [] if self.one_of is None else [values.is_in(self.one_of)]
        parts += [] if self.none_of is None else [~values.is_in(self.none_of)]
        return np.logical_or.reduce([part.fill_null(False).to_numpy() for part in parts])


class Region(BaseModel):
    where: str
    conditions: list[Condition] = []

    def holds(self, table: Columns, count: int) -> Mask:
        """Rows that have no class yet meet any condition on it."""
        masks = (each.holds(table[each.column]) for each in self.conditions if each.column != CLASS or CLASS in table)
        return np.logical_and.reduce([np.ones(count, dtype=bool), *masks])

    def among(self, classes: Sequence[str]) -> Mask:
        own = Region(where="", conditions=[each for each in self.conditions if each.column == CLASS])
        return own.holds({CLASS: pl.Series(classes)}, len(classes))

    def rows_in(self, run: Run, rows: Rows, answers: Answers) -> Mask:
        """Which of the run's own rows it holds, given their answers."""
        names = {name: name for name in self.column_names()} | ({CLASS: run.about.target} if run.about.classes else {})
        table = {key: run.column(name)[rows] for key, name in names.items()}
        return self.holds(table | measured(answers), len(answers))

    def column_names(self) -> list[str]:
        return [each.column for each in self.conditions if each.column not in (*RANKINGS, CLASS)]


def measured(bounds: Answers) -> dict[str, pl.Series]:
    """The intervals' own columns, which a condition may name like any other. Sets have none."""
    if not isinstance(bounds, Bounds):
        return {}
    with np.errstate(invalid="ignore"):
        values = {"predicted": (bounds.lower + bounds.upper) / 2, "width": (bounds.upper - bounds.lower).clip(0)}
    return {
        name: pl.Series(np.where(np.isfinite(values[kind]), values[kind], np.nan), nan_to_null=True)
        for name, kind in RANKINGS.items()
        if kind in values
    }


def region_of(run: Run, where: str, filters: Sequence[Filter], intervals: Columns) -> Region:
    """`intervals` is `measured` of the bounds that the filters speak of."""
    return Region(where=where, conditions=[_condition(run, each, intervals) for each in filters])


def _condition(run: Run, condition: Filter, intervals: Columns) -> Condition:
    if columns.is_derived(run, name := condition.column):
        values, (low, high) = intervals[name], edges(run, condition)
        # Widths are ranked as float32.
        ranked = values.cast(pl.Float32).cast(pl.Float64) if RANKINGS[name] == "width" else values
        inside = ranked.is_between(low, high).fill_null(False)
    else:
        name = columns.source_column(run, name)
        values, inside = run.column(name), pl.Series(matching(run, condition, slice(None)))
        name = CLASS if columns.is_class(run, name) else name
    missing = bool((inside & values.is_null()).any())
    if values.dtype != pl.String:
        return Condition(column=name, ranges=_spans(values, inside), missing=missing)
    if OTHER in condition.values:  # which takes in labels that are yet to come
        return Condition(column=name, none_of=sorted(values.filter(~inside).drop_nulls().unique()), missing=missing)
    return Condition(column=name, one_of=sorted(values.filter(inside).drop_nulls().unique()), missing=missing)


def _spans(values: pl.Series, inside: pl.Series) -> list[Span]:
    """They end between the values seen, so that neighbouring groups leave no gap and the outer ones are open."""
    seen = pl.DataFrame({"value": values, "inside": inside}).drop_nulls().unique("value").sort("value")
    turns = np.flatnonzero(np.diff(seen["inside"].to_numpy(), prepend=False, append=False)).tolist()
    ends = [_between(seen["value"][at - 1], seen["value"][at]) if 0 < at < seen.height else None for at in turns]
    return [Span(above=above, up_to=up_to) for above, up_to in zip(ends[::2], ends[1::2], strict=True)]


def _between(low: float | datetime, high: float | datetime) -> float | datetime:
    """A round number near the middle."""
    if isinstance(low, datetime) or isinstance(high, datetime) or not math.isfinite(high - low):
        return low
    roundings = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next((number for number in roundings if low < number < high), low)


def later_groups(run: Run, name: str, table: Columns) -> Ints:
    """Each later row's place among the run's groups of a column. One that fits none gets the place after the last."""
    labels, values = columns.groups(run, name).labels, table[columns.source_column(run, name)]
    places = {label: place for place, label in enumerate(labels)}
    if values.dtype == pl.String:
        other = places.get(OTHER, len(labels))
        return values.fill_null(MISSING).replace_strict(places, default=other, return_dtype=pl.Int64).to_numpy()
    codes, largest = _largest(run, name)
    found = largest.search_sorted(values.cast(largest.dtype).fill_null(largest[0])).to_numpy().clip(max=len(codes) - 1)
    return np.where(values.is_null().to_numpy(), places.get(MISSING, len(labels)), codes[found])


@memoized
def _largest(run: Run, name: str) -> tuple[Ints, pl.Series]:
    values = run.column(columns.source_column(run, name))
    frame = pl.DataFrame({"value": values, "code": columns.groups(run, name).codes}).drop_nulls()
    ends = frame.group_by("code").max().sort("value")
    largest = ends["value"] if values.dtype == pl.Datetime else ends["value"].cast(pl.Float64)
    return ends["code"].to_numpy().astype(int), largest
