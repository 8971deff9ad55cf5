"""A filter on one column yields both its rows and its English."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from engine.arrays import Mask
from engine.audit import columns
from engine.audit.grouping import OTHER, group_column
from engine.errors import InputError, WithheldError
from engine.memo import memoized
from engine.run import Run
from engine.table import plain
from engine.text import MISSING, is_among, readable

EPOCH = date(1970, 1, 1)


@dataclass(frozen=True)
class Filter:
    """Rows whose value is one of `values`, if any are given, and within the closed range."""

    column: str
    values: tuple[str, ...] = ()
    low: str | None = None
    high: str | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Filter":
        return cls(stored["column"], tuple(stored["values"]), stored.get("low"), stored.get("high"))

    def describe(self) -> str:
        low, high = (end and _pretty(end) for end in (self.low, self.high))
        span = f"at least {low}" if not high else f"at most {high}" if not low else f"{low} to {high}"
        parts = [is_among(self.column, self.values)] if self.values else []
        if low or high:
            parts.append(f"{self.column} is {low if low == high else span}")
        return " and ".join(parts)

    def matches(self, run: Run, rows: slice) -> Mask:
        masks = [self._among_values(run, rows)] if self.values else []
        if self.low is not None:
            edge = self._edge(run, self.low, is_end=False)
            masks.append(columns.numbers(run, self.column)[rows] >= edge)
        if self.high is not None:
            edge = self._edge(run, self.high, is_end=True)
            masks.append(columns.numbers(run, self.column)[rows] <= edge)
        return np.logical_and.reduce(masks)

    def within(self, run: Run, other: "Filter") -> "Filter":
        """The rows of both filters, which are on one column and share some."""
        own = set(map(plain, self.values))
        values = tuple(value for value in other.values if plain(value) in own) or other.values or self.values
        low = max(filter(None, [self.low, other.low]), key=lambda text: self._edge(run, text, False), default=None)
        high = min(filter(None, [self.high, other.high]), key=lambda text: self._edge(run, text, True), default=None)
        return Filter(self.column, values, low, high)

    def _among_values(self, run: Run, rows: slice) -> Mask:
        levels = columns.levels(run, self.column)
        wanted = np.zeros(len(levels.labels), dtype=bool)
        masks = []
        for value in self.values:
            code = _codes(run, self.column).get(value, _codes(run, self.column).get(plain(value)))
            if code is not None:
                wanted[code] = True
            if value == OTHER and OTHER in (folded := columns.groups(run, self.column)).labels:
                masks.append(folded.codes[rows] == folded.labels.index(OTHER))
            elif code is None:
                masks.append(self._equal(run, value)[rows])
        return np.logical_or.reduce([wanted.take(levels.codes[rows]), *masks])

    def _equal(self, run: Run, value: str) -> Mask:
        """A number or date that is not itself the label of a group."""
        if columns.scale_of(run, self.column) != "category" and value != MISSING:
            values = columns.numbers(run, self.column)
            found = (values >= self._edge(run, value, is_end=False)) & (values <= self._edge(run, value, is_end=True))
            if found.any():
                return found
        raise InputError(f"The column “{self.column}” has no value “{value}”. Remove that filter, or correct it.")

    def _edge(self, run: Run, text: str, is_end: bool) -> float:
        scale = columns.scale_of(run, self.column)
        if scale == "category":
            raise InputError(f"“{self.column}” holds labels, so it takes no range. Filter it by value.")
        try:
            edge = _day(text, is_end) if scale == "date" else float(text)
        except ValueError:
            edge = math.nan
        if math.isnan(edge):
            example = "a date such as 2024-03-31" if scale == "date" else "a number such as 1250.5"
            raise InputError(f"“{text}” cannot filter “{self.column}”: write {example}.")
        return edge


def require_common_values(run: Run, filters: Sequence[Filter]) -> None:
    """Where the rows are withheld, a rare value gets the same answer as one that the column does not have."""
    least = run.about.smallest_group
    for column, value in ((each.column, value) for each in filters for value in each.values if least):
        try:
            count = Filter(column, (value,)).matches(run, slice(None)).sum()
        except InputError:
            count = 0
        if count < least:
            raise WithheldError(
                f"This run's rows are not public, so a filter can name only values that at least {least} rows have. "
                f"“{value}” is not one of those in “{column}”."
            )


def without_rare_values(run: Run, filters: Sequence[Filter]) -> tuple[Filter, ...] | None:
    """As they may be named. None if that leaves one of them empty."""
    rare = {each.column: columns.rare_labels(run, each.column) for each in filters if each.values}
    kept = tuple(replace(f, values=tuple(v for v in f.values if v not in rare[f.column])) for f in filters)
    return None if any(each == Filter(each.column) for each in kept) else kept


def describe_all(filters: Sequence[Filter]) -> str:
    return " and ".join(condition.describe() for condition in filters)


def matching_all(run: Run, filters: Sequence[Filter], rows: slice) -> Mask:
    return np.logical_and.reduce([condition.matches(run, rows) for condition in filters])


def narrowed(run: Run, filters: Sequence[Filter], conditions: Sequence[Filter]) -> list[Filter]:
    """One filter for each column, keeping the rows that both `filters` and `conditions` keep."""
    by_column = {each.column: each for each in filters}
    for condition in conditions:
        by_column[condition.column] = by_column.get(condition.column, condition).within(run, condition)
    return list(by_column.values())


def day_text(day: float) -> str:
    return (EPOCH + timedelta(days=int(day))).isoformat()


def _day(text: str, is_end: bool) -> float:
    """A year or a month stands for its first day, or at the end of a range for its last."""
    if not re.fullmatch(r"\d{4}(-.+)?", text.strip()):
        return math.nan
    period = np.datetime64(text.strip())
    day = (period + 1).astype("datetime64[D]") - 1 if is_end and "T" not in str(period) else period
    return float(day.astype("datetime64[D]").astype(int))


def _pretty(text: str) -> str:
    try:
        return readable(float(text))
    except ValueError:
        return text


@memoized
def _codes(run: Run, column: str) -> dict[str, int]:
    labels = columns.levels(run, column).labels
    codes = {label: code for code, label in enumerate(labels)}
    if run.about.smallest_group and columns.scale_of(run, column) == "number":  # links name bins by their exact labels
        codes = {label: code for code, label in enumerate(group_column(run.column(column)).labels)} | codes
    return {plain(label): code for label, code in codes.items()} | codes
