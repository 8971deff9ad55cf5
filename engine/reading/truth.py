"""True values from a file of their own, matched to rows by the columns that both have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError, UnmatchableError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import find_column, resolve_column
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names, quoted
from coverlens.engine.reading import derived, understand_sheets
from coverlens.engine.reading.cells import as_text
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.forecasts import names
from coverlens.engine.reading.forecasts.counts import described
from coverlens.engine.reading.forecasts.horizons import DAY, is_weekly
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import ColumnSchema
from coverlens.engine.reading.sheet import Sheet

PREVIEW_ROWS = 5_000


@dataclass(frozen=True)
class Question:
    """The rows that want true values."""

    table: Table
    """Without any column that follows from the outcome."""
    actual: str | None
    time: str | None
    series: Sequence[str]
    """Rows that differ in one of these cannot share a true value."""
    keys: Sequence[str] = ()
    """By default, all shared columns."""
    wants_classes: bool = False


@dataclass(frozen=True)
class Truth:
    name: str
    values: pl.Series
    """For each row of the question."""
    schema: ColumnSchema
    keys: list[str]
    unused: int
    """How many of the file's values match no row."""


def read_truth(path: Path, reading: Reading, question: Question) -> Truth:
    reading = Reading.parse(reading.model_dump(include={"missing", "not_missing", "decimal", "date_order", "encoding"}))
    sheet = _of_quantiles(next(derived([load_sheet(path, reading, Notes(), None)], reading, Notes())))
    own, asked = list(sheet.columns), question.table.columns
    preview = understand_sheets([_head(sheet)], reading, Notes(), keep=own, sample_rows=_head(sheet).height).table
    value = _value_column(sheet, preview, question)
    pairs = _keys(sheet, preview, question, value)
    kinds = {theirs: "date" if asked[ours].dtype == pl.Datetime else None for ours, theirs in pairs.items()}
    kinds |= {theirs: "category" for ours, theirs in pairs.items() if asked[ours].dtype == pl.String}
    kinds |= {value: "category"} if question.wants_classes else {}
    narrow = replace(sheet, columns={name: sheet.columns[name] for name in (*pairs.values(), value)}, index=())
    typed = reading.model_copy(update={"types": {name: kind for name, kind in kinds.items() if kind}})
    read = understand_sheets([narrow], typed, Notes(), [value] * (not question.wants_classes), list(pairs.values()))
    given = read.table.columns
    if question.time in pairs and is_weekly(asked) and _is_daily(given[pairs[question.time]]):
        raise InputError(f"These forecasts are for weeks, and {path.name} has a row for each day. Give weekly values.")
    left, right = _comparable([asked[name] for name in pairs], [given[name] for name in pairs.values()])
    keys = left.columns
    right = right.with_columns(value=given[value]).with_row_index("row")
    right = right.drop_nulls("value") if question.wants_classes else right.filter(pl.col("value").is_finite())
    right = right.unique([*keys, "value"], keep="first", maintain_order=True)
    used = right.join(left, on=keys, how="semi", maintain_order="left")
    if (clashes := used.filter(used.select(keys).is_duplicated())).height:
        example = described({name: given[name][clashes["row"][0]] for name in pairs.values()})
        raise InputError(
            f"Joining {path.name} by {listed_names(list(pairs))} would multiply rows: it has different values for "
            f"{counted(clashes.select(keys).n_unique(), 'key')}, such as {example}. Keep one row for each, or give "
            "both files the column that tells them apart."
        )
    _require_one_series(path, left, question, list(pairs))
    values = left.join(used, on=keys, how="left", maintain_order="left")["value"].alias("")
    return Truth(value, values, read.learned[value], list(pairs), right.height - used.height)


def _head(sheet: Sheet) -> Sheet:
    return replace(sheet, columns={name: cells.head(PREVIEW_ROWS) for name, cells in sheet.columns.items()})


def _of_quantiles(sheet: Sheet) -> Sheet:
    """A hub's oracle has a row for each output type."""
    if not (kind := names.known(["output_type"], sheet.columns)):
        return sheet
    kept = as_text(sheet.columns[kind]).str.to_lowercase().is_in(["quantile", "mean", "median", "sample"])
    return replace(sheet, columns={n: c.filter(kept) for n, c in sheet.columns.items() if "output_type" not in n})


def _value_column(sheet: Sheet, preview: Table, question: Question) -> str:
    spare = [name for name in sheet.columns if not find_column(name, question.table.columns)]
    numbers = [
        name
        for name in spare
        if (question.wants_classes or preview.kinds[name] == "number") and name not in sheet.index
    ]
    found = find_column(question.actual or "", sheet.columns) or names.known([*names.ACTUAL, "value"], spare)
    if not (found or len(numbers) == 1):
        raise UnmatchableError(
            f"Cannot tell which column of {sheet.file} holds the true values: it has "
            f"{listed_names(list(sheet.columns))}. "
            + (f"Call it {quoted(question.actual)}." if question.actual else f"Name it with {setting('actual')}.")
        )
    return found or numbers[0]


def _keys(sheet: Sheet, preview: Table, question: Question, value: str) -> dict[str, str]:
    """The rows' columns, each with the file's."""
    asked, own = question.table.columns, [name for name in sheet.columns if name != value]
    dates = [name for name in own if preview.kinds[name] == "date"]
    pairs = {ours: theirs for theirs in own if theirs not in sheet.index and (ours := find_column(theirs, asked))}
    if (time := question.time) and time not in pairs and asked[time].dtype == pl.Datetime:
        spare = [name for name in dates if name not in pairs.values()] or dates
        if date := spare[0] if len(spare) == 1 else names.known([*names.TIME, "date"], spare):
            pairs = {ours: theirs for ours, theirs in pairs.items() if theirs != date} | {time: date}
    if question.keys:
        chosen = [resolve_column(name, asked) for name in question.keys]
        return {name: pairs.get(name) or resolve_column(name, own) for name in chosen}
    if not pairs:
        raise UnmatchableError(
            f"{sheet.file} shares no column with the forecasts, so its rows cannot be matched to them."
        )
    return pairs


def _comparable(left: list[pl.Series], right: list[pl.Series]) -> tuple[pl.DataFrame, pl.DataFrame]:
    def key(column: pl.Series, other: pl.Series) -> pl.Series:
        if column.dtype == other.dtype != pl.String:
            return column
        # A spreadsheet turns 01 into 1.
        return as_text(column).str.to_lowercase().str.replace(r"^0+(\d+)$", "$1").fill_null("")

    sides = list(enumerate(zip(left, right, strict=True)))
    return (
        pl.DataFrame({str(at): key(ours, theirs) for at, (ours, theirs) in sides}),
        pl.DataFrame({str(at): key(theirs, ours) for at, (ours, theirs) in sides}),
    )


def _is_daily(dates: pl.Series) -> bool:
    gaps = np.diff(dates.drop_nulls().unique().sort().to_physical().to_numpy())
    return bool(len(gaps)) and bool(np.median(gaps) == DAY)


def _require_one_series(path: Path, keys: pl.DataFrame, question: Question, shared: list[str]) -> None:
    for name in dict.fromkeys([*question.series, *filter(None, [question.time])]):
        if name not in shared and keys.with_columns(own=question.table.columns[name]).n_unique() > keys.n_unique():
            raise InputError(
                f"Matching {path.name} by {listed_names(shared)} would give one true value to rows that differ in "
                f"{quoted(name)}. Match by that column too, or bring the rows of one of its values at a time."
            )
