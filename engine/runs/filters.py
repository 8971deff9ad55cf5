"""The rows of a run that filters keep."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.errors import InputError, WithheldError
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import label_key
from coverlens.engine.core.text import MISSING, read_number
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import OTHER, group_column
from coverlens.engine.runs.run import Run

EPOCH = date(1970, 1, 1)


ABBREVIATION = re.compile(r"\(groups-(\w+)-([0-9a-f]{1,60})\)")
MOST_VALUES_IN_A_LINK = 8
MOMENT = re.compile(r"\d{4}(-\d\d(-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?)?)?")


def matching(run: Run, condition: Filter, rows: slice) -> Mask:
    masks = [_among_values(run, condition, rows)] if condition.values else []
    if condition.low or condition.high:
        low, high = edges(run, condition)
        values = columns.instants(run, condition.column)[rows]
        masks.append((values >= low) & (values <= high))
    return np.logical_and.reduce(masks)


def edges(run: Run, condition: Filter) -> tuple[float, float]:
    low = _edge(run, condition, condition.low, is_end=False) if condition.low else -math.inf
    return low, _edge(run, condition, condition.high, is_end=True) if condition.high else math.inf


def _both(run: Run, first: Filter, second: Filter) -> Filter:
    """The rows of both filters, which are on one column and share some."""
    values = first.values or second.values
    if first.column == OUTCOME:  # a row has several marks, and must have all that are named
        values = tuple(dict.fromkeys([*first.values, *second.values]))
    elif first.values and second.values:
        values = tuple(dict.fromkeys([*_inside(run, second, first), *_inside(run, first, second)]))
    low = max(filter(None, [first.low, second.low]), key=lambda text: _edge(run, first, text, False), default=None)
    high = min(filter(None, [first.high, second.high]), key=lambda text: _edge(run, first, text, True), default=None)
    return Filter(first.column, values, low, high)


def _inside(run: Run, condition: Filter, other: Filter) -> Iterator[str]:
    """Its values whose rows the other's all keep. A rare label lies inside “(other)”, and a number inside a bin."""
    labels, named = columns.groups(run, condition.column).labels, set(other.values)
    for value in condition.values:
        if value in named:
            yield value
        elif not named.union([value]).issubset(labels):
            own = _among_values(run, Filter(condition.column, (value,)), slice(None))
            if _among_values(run, other, slice(None))[own].all():
                yield value


def abbreviated(run: Run, condition: Filter) -> Filter:
    """Many groups as one short value, so that a link can hold them. It is valid for this run alone."""
    if len(condition.values) <= MOST_VALUES_IN_A_LINK:
        return condition
    places = {label: place for place, label in enumerate(columns.groups(run, condition.column).labels)}
    bits = sum({1 << places[value] for value in condition.values if value in places})
    rest = [value for value in condition.values if value not in places]
    return replace(condition, values=(f"(groups-{run.id[:6]}-{bits:x})", *rest)) if bits else condition


def expanded(run: Run, condition: Filter) -> Filter:
    values: list[str] = []
    for value in condition.values:
        if not (found := ABBREVIATION.fullmatch(value)):
            values.append(value)
            continue
        labels = columns.groups(run, condition.column).labels
        members = [label for place, label in enumerate(labels) if int(found[2], 16) >> place & 1]
        if found[1] != run.id[:6] or not members:
            raise InputError(f"The filter on “{condition.column}” lists groups of another run.")
        if not columns.rare_labels(run, condition.column).isdisjoint(members):
            raise WithheldError("This run's rows are not public, and this filter lists groups too small to name.")
        values += members
    return replace(condition, values=tuple(values))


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
        found = matching(run, Filter(condition.column, (), value, value), slice(None))
        if found.any():
            return found
    raise InputError(f"The column “{condition.column}” has no value “{value}”. Remove that filter, or correct it.")


def _edge(run: Run, condition: Filter, text: str, is_end: bool) -> float:
    scale = columns.scale_of(run, condition.column)
    if scale == "category":
        raise InputError(f"“{condition.column}” holds labels, so it takes no range. Filter it by value.")
    edge = _instant(text, is_end) if scale == "date" else read_number(text)
    if math.isnan(edge):
        example = "a date such as 2024-03-31 or 2024-03-31 18:30" if scale == "date" else "a number such as 1250.5"
        raise InputError(f"“{text}” cannot filter “{condition.column}”: write {example}.")
    return edge


def require_common_values(run: Run, filters: Sequence[Filter]) -> None:
    """Where the rows are withheld, a rare value gets the same answer as one that the column does not have."""
    least = run.about.smallest_group
    for column, value in (
        (each.column, value) for each in filters for value in each.values if least and each.column != OUTCOME
    ):
        try:
            count = int(matching(run, Filter(column, (value,)), slice(None)).sum())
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


def matching_elsewhere(run: Run, condition: Filter, values: pl.Series) -> Mask:
    """Which of these values, of rows that are not the run's, its filter would keep."""
    numbers: Any = None if values.dtype == pl.String else values.to_physical().cast(pl.Float64).to_numpy()

    def between(low: float, high: float) -> Mask:
        return (numbers >= low) & (numbers <= high)

    kept = between(*edges(run, condition)) if condition.low or condition.high else np.ones(len(values), dtype=bool)
    own = run.column(columns.source_column(run, condition.column))
    among = [values.is_null().to_numpy() & (MISSING in condition.values)]
    for label in (each for each in condition.values if each != MISSING):
        if values.dtype == pl.Datetime and MOMENT.fullmatch(label):
            among.append(between(_instant(label, False), _instant(label, True)))
        elif len(same := own.filter(matching(run, Filter(condition.column, (label,)), slice(None))).unique()):
            ends: Any = same.to_physical()
            is_text = numbers is None
            among.append(
                values.is_in(same.implode()).fill_null(False).to_numpy() if is_text else between(ends.min(), ends.max())
            )
    return kept & np.logical_or.reduce(among) if condition.values else kept


def narrowed(run: Run, filters: Sequence[Filter], conditions: Sequence[Filter]) -> list[Filter]:
    """One filter for each column, keeping the rows that both `filters` and `conditions` keep."""
    by_column = {each.column: each for each in filters}
    for condition in conditions:
        earlier = by_column.get(condition.column)
        by_column[condition.column] = _both(run, earlier, condition) if earlier else condition
    return [abbreviated(run, each) for each in by_column.values()]


def day_text(day: float) -> str:
    return (EPOCH + timedelta(days=int(day))).isoformat()


def _instant(text: str, is_end: bool) -> float:
    """A year, a month, a day or a minute stands for its first microsecond, or at the end of a range for its last."""
    try:
        period = np.datetime64(text.strip() if MOMENT.fullmatch(text.strip()) else "no date")
    except ValueError:
        return math.nan
    edge = np.array(period.astype(np.int64) + is_end).astype(period.dtype)
    return float(edge.astype("datetime64[us]").astype(int) - is_end)


@memoized
def _codes(run: Run, column: str) -> dict[str, int]:
    labels = columns.levels(run, column).labels
    codes = {label: code for code, label in enumerate(labels)}
    if run.about.smallest_group and columns.scale_of(run, column) == "number":  # links name bins by their exact labels
        codes = {label: code for code, label in enumerate(group_column(run.column(column)).labels)} | codes
    return {label_key(label): code for label, code in codes.items()} | codes
