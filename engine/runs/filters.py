"""The rows of a run that filters keep."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.errors import InputError, WithheldError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import label_key
from coverlens.engine.core.text import MISSING
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import OTHER, group_column
from coverlens.engine.runs.run import Run

EPOCH = date(1970, 1, 1)


def matching(run: Run, condition: Filter, rows: slice) -> Mask:
    masks = [_among_values(run, condition, rows)] if condition.values else []
    if condition.low is not None:
        edge = _edge(run, condition, condition.low, is_end=False)
        masks.append(columns.numbers(run, condition.column)[rows] >= edge)
    if condition.high is not None:
        edge = _edge(run, condition, condition.high, is_end=True)
        masks.append(columns.numbers(run, condition.column)[rows] <= edge)
    return np.logical_and.reduce(masks)


def _both(run: Run, condition: Filter, other: "Filter") -> "Filter":
    """The rows of both filters, which are on one column and share some."""
    own = set(map(label_key, condition.values))
    values = tuple(value for value in other.values if label_key(value) in own) or other.values or condition.values
    low = max(
        filter(None, [condition.low, other.low]), key=lambda text: _edge(run, condition, text, False), default=None
    )
    high = min(
        filter(None, [condition.high, other.high]), key=lambda text: _edge(run, condition, text, True), default=None
    )
    return Filter(condition.column, values, low, high)


def _among_values(run: Run, condition: Filter, rows: slice) -> Mask:
    levels = columns.levels(run, condition.column)
    wanted = np.zeros(len(levels.labels), dtype=bool)
    masks = []
    for value in condition.values:
        code = _codes(run, condition.column).get(value, _codes(run, condition.column).get(label_key(value)))
        if code is not None:
            wanted[code] = True
        if value == OTHER and OTHER in (folded := columns.groups(run, condition.column)).labels:
            masks.append(folded.codes[rows] == folded.labels.index(OTHER))
        elif code is None:
            masks.append(_equal(run, condition, value)[rows])
    return np.logical_or.reduce([wanted.take(levels.codes[rows]), *masks])


def _equal(run: Run, condition: Filter, value: str) -> Mask:
    """A number or date that is not itself the label of a group."""
    if columns.scale_of(run, condition.column) != "category" and value != MISSING:
        values = columns.numbers(run, condition.column)
        found = (values >= _edge(run, condition, value, is_end=False)) & (
            values <= _edge(run, condition, value, is_end=True)
        )
        if found.any():
            return found
    raise InputError(f"The column “{condition.column}” has no value “{value}”. Remove that filter, or correct it.")


def _edge(run: Run, condition: Filter, text: str, is_end: bool) -> float:
    scale = columns.scale_of(run, condition.column)
    if scale == "category":
        raise InputError(f"“{condition.column}” holds labels, so it takes no range. Filter it by value.")
    try:
        edge = _day(text, is_end) if scale == "date" else float(text)
    except ValueError:
        edge = math.nan
    if math.isnan(edge):
        example = "a date such as 2024-03-31" if scale == "date" else "a number such as 1250.5"
        raise InputError(f"“{text}” cannot filter “{condition.column}”: write {example}.")
    return edge


def require_common_values(run: Run, filters: Sequence[Filter]) -> None:
    """Where the rows are withheld, a rare value gets the same answer as one that the column does not have."""
    least = run.about.smallest_group
    for column, value in ((each.column, value) for each in filters for value in each.values if least):
        try:
            count = matching(run, Filter(column, (value,)), slice(None)).sum()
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


def matching_all(run: Run, filters: Sequence[Filter], rows: slice) -> Mask:
    return np.logical_and.reduce([matching(run, condition, rows) for condition in filters])


def narrowed(run: Run, filters: Sequence[Filter], conditions: Sequence[Filter]) -> list[Filter]:
    """One filter for each column, keeping the rows that both `filters` and `conditions` keep."""
    by_column = {each.column: each for each in filters}
    for condition in conditions:
        by_column[condition.column] = _both(run, by_column.get(condition.column, condition), condition)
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


@memoized
def _codes(run: Run, column: str) -> dict[str, int]:
    labels = columns.levels(run, column).labels
    codes = {label: code for code, label in enumerate(labels)}
    if run.about.smallest_group and columns.scale_of(run, column) == "number":  # links name bins by their exact labels
        codes = {label: code for code, label in enumerate(group_column(run.column(column)).labels)} | codes
    return {label_key(label): code for label, code in codes.items()} | codes
