"""Reads a backtest's files into one table whose columns are understood."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import column_key, find_column, resolve_column
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import ImportSpec, Layout
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, quoted
from coverlens.engine.reading import ReadResult, derived, understand_sheets
from coverlens.engine.reading.cells import blanks
from coverlens.engine.reading.expressions import rows_passing
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.forecasts import names
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.shaping import actual_column, quantile_columns, shaped
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import ForecastSchema
from coverlens.engine.reading.sheet import Sheet, check_size

UNNAMED_MODEL = "forecast"
MOST_NOTED_FILES = 3


@dataclass(frozen=True)
class Forecasts:
    read: ReadResult
    how: ForecastSchema
    quantiles: list[str]
    time: str | None
    origin: str | None
    horizon: str | None
    """These three as the settings or the tool name them."""


def read_forecasts(paths: Sequence[Path], models: Sequence[str | None], spec: ImportSpec, keep: list[str]) -> Forecasts:
    """`models` has, for each file, the model that its name or its folder gives."""
    layout = Layout.parse(spec.model_dump(include=set(Layout.model_fields)))
    how, notes, counts = ForecastSchema(layout=layout, actual=spec.actual, level=spec.level), Notes(), Counts()
    sheets, rows_read = [], 0
    seen: dict[str, None] = {}
    for sheet, model in zip(derived(_loaded(paths, spec, notes), spec, notes), models, strict=True):
        rows_read += sheet.height
        seen |= dict.fromkeys(sheet.columns)
        sheets.append(named(shaped(sheet, how, counts, spec.drop), model or UNNAMED_MODEL))
    for unwanted in spec.drop:
        resolve_column(unwanted, seen)
    sheets = _merged(sheets)
    columns, quantiles = list(sheets[0].columns), quantile_columns(sheets[0])
    actual = actual_column(columns, spec.actual)
    if not (actual or spec.truth):
        resolve_column(spec.actual or columns[0], columns)
        raise InputError(
            f"{sheets[0].file} has forecasts, but no column is known to hold their true values. Name it with "
            f"{setting('actual')}, or give a file of them with {setting('truth')}."
        )
    time, origin = spec.time or names.known(names.TIME, columns), spec.origin or names.known(names.ORIGIN, columns)
    horizon = resolve_column(spec.horizon, columns) if spec.horizon else names.known([names.HORIZON], columns)
    labels = [MODEL, *(name for each in (*names.SERIES, *names.TARGETS) if (name := names.known([each], columns)))]
    present = [name for name in spec.drop if find_column(name, columns)]
    types = {name: "category" for name in labels if not find_column(name, [*spec.types, *present, actual or ""])}
    reading = spec.model_copy(
        update={"types": types | spec.types, "time": time, "origin": origin, "drop": present, "filter": None}
    )
    kept = [name for name in (*keep, time, origin, horizon) if name and find_column(name, columns)]
    if rows_read != (count := sum(sheet.height for sheet in sheets)) or paths[1:]:
        notes.say(
            f"Laid out {counted(rows_read, 'row')} of {counted(len(paths), 'file')} as {counted(count, 'forecast')}."
        )
    for sentence in counts.sentences():
        notes.say(sentence)
    read = understand_sheets(sheets, reading, notes, [*quantiles, *filter(None, [actual])], kept)
    if spec.filter:
        passing = np.flatnonzero(rows_passing(spec.filter, with_model_names(read.table, layout)).to_numpy())
        if not len(passing):
            raise InputError(f"The filter {quoted(spec.filter)} keeps none of the {counted(count, 'forecast')}.")
        note = f"The filter “{spec.filter}” kept {len(passing):,} of {counted(count, 'forecast')}."
        read = replace(read, table=replace(read.table.take(passing), notes=[*read.table.notes, note]))
    how = how.model_copy(update={"quantiles": read.learned[quantiles[0]], "actual": actual or spec.actual})
    return Forecasts(read, how, quantiles, time, origin, horizon)


def _loaded(paths: Sequence[Path], spec: ImportSpec, notes: Notes) -> Iterator[Sheet]:
    rows = 0
    for at, path in enumerate(paths):
        sheet = load_sheet(path, spec, notes if at < MOST_NOTED_FILES else Notes(), None)
        check_size("The backtest", rows=(rows := rows + sheet.height))
        yield sheet


def with_model_names(table: Table, layout: Layout) -> Table:
    """For a filter, which may call the model's column what its file did."""
    own = [name for name in (*names.MODELS, layout.model_column) if name and not find_column(name, table.columns)]
    return Table(table.columns | dict.fromkeys(own, table.columns[MODEL]), table.kinds | dict.fromkeys(own, "category"))


def named(sheet: Sheet, model: str) -> Sheet:
    if MODEL in sheet.columns:
        return sheet
    return replace(sheet, columns=sheet.columns | {MODEL: pl.repeat(model, sheet.height, eager=True)})


def _merged(sheets: list[Sheet]) -> list[Sheet]:
    """A hub has thousands of files. Those that were saved alike are understood as one, and all get every column."""
    spelt = {column_key(name): name for sheet in reversed(sheets) for name in sheet.columns}
    order = list(dict.fromkeys(spelt[column_key(name)] for sheet in sheets for name in sheet.columns))
    merged = []
    for _, group in groupby(sorted(sheets, key=lambda each: each.saved_as), lambda each: each.saved_as):
        alike = list(group)
        frames = (pl.DataFrame({spelt[column_key(n)]: c for n, c in each.columns.items()}) for each in alike)
        frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True)
        cells = {name: frame[name].alias("") if name in frame else blanks(frame.height) for name in order}
        merged.append(replace(alike[0], columns=cells))
    return merged if sheets[1:] else sheets
