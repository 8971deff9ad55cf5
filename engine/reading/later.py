"""Later rows, under the names and with the meanings of a run's own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.core.errors import InputError, LackingError
from coverlens.engine.core.names import find_column, label_key
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import listed, listed_names, quoted
from coverlens.engine.reading.cells import as_text, without_markers
from coverlens.engine.reading.columns import ColumnSettings, understand
from coverlens.engine.reading.conventions import Context
from coverlens.engine.reading.expressions import derive_columns, rename_columns, sources_of
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.horizons import horizons, origins_of_latest, target_dates
from coverlens.engine.reading.forecasts.names import HORIZON
from coverlens.engine.reading.forecasts.shaping import has_forecasts, shaped
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import ColumnSchema, Schema
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.reading.stacking import aligned


@dataclass(frozen=True)
class LaterRows:
    table: Table
    cells: dict[str, pl.Series]
    """The same columns as they came."""
    unreadable: dict[str, pl.Series]
    """For each column that has them, the cells that hold something which now counts as missing."""


def laid_out(sheet: Sheet, schema: Schema, counts: Counts | None = None, dropped: Sequence[str] = ()) -> Sheet:
    """With the run's derived columns and names and, for a backtest, a row for each forecast."""
    if sheet.is_shaped:
        return sheet
    reading, how = schema.reading, schema.forecasts
    own = rename_columns(derive_columns(_context(sheet, schema), must_apply=False), reading.rename, must_apply=False)
    if how is None or not has_forecasts(own, how):
        return replace(own, is_shaped=True, typed=sheet.typed or sheet.columns)
    own = shaped(own, how, counts or Counts(), dropped)
    if how.model and MODEL in own.columns:
        models = own.columns[MODEL]
        spellings = [each for each in models.drop_nulls().unique() if label_key(each) == label_key(how.model)]
        if not spellings:
            raise InputError(f"{sheet.file} has no forecast of the model {quoted(how.model)}.")
        own = replace(own, columns={name: cells.filter(models.is_in(spellings)) for name, cells in own.columns.items()})
    return replace(own, typed=sheet.typed or sheet.columns) if own.height == sheet.height else own


def _context(sheet: Sheet, schema: Schema) -> Context:
    reading = schema.reading
    return Context(sheet, reading, Notes(), column=ColumnSchema(decimal=reading.decimal, date_order=reading.date_order))


def read_like(
    sheet: Sheet, schema: Schema, needed: Sequence[str], wanted: Sequence[str] = (), bounds: Collection[str] = ()
) -> LaterRows:
    """The `needed` columns, and those of the `wanted` that it has. `bounds` may be infinite."""
    reading, notes, sheet = schema.reading, Notes(), laid_out(sheet, schema)
    context, written = _context(sheet, schema), sheet.typed or {}
    cells = aligned(sheet, list(schema.columns), notes).columns
    cells |= _implied(cells, context, schema)
    if lacking := [name for name in needed if name not in cells]:
        raise LackingError(
            f"{sheet.file} lacks {listed([_with_sources(name, schema) for name in lacking], most=12)}, which the "
            f"run depends on. Add {'them' if lacking[1:] else 'it'}; cells may be empty."
        )
    columns, as_written = {}, {}
    unreadable: dict[str, pl.Series] = {}
    for name in dict.fromkeys([*needed, *(name for name in wanted if name in cells)]):
        known = schema.columns[name]
        asked = ColumnSettings(is_outcome=name in bounds, known=known)
        columns[name] = _typed(understand(name, [(cells[name], context)], asked, notes)[0], known)
        as_written[name] = written.get(find_column(name, written) or "", cells[name]).alias("")
        if columns[name].null_count() > cells[name].null_count():
            lost = columns[name].is_null() & without_markers(cells[name], reading.missing).is_not_null()
            unreadable |= {name: lost} if lost.any() and known.form != "text" else {}
    return LaterRows(Table(columns, {name: schema.columns[name].kind for name in columns}), as_written, unreadable)


def _implied(cells: dict[str, pl.Series], context: Context, schema: Schema) -> dict[str, pl.Series]:
    """The dates and horizons of a backtest that follow from its other columns."""
    if (how := schema.forecasts) is None or (step := how.step) is None:
        return {}
    horizon, columns = how.layout.horizon or HORIZON, dict(cells)
    for name in cells.keys() & {step.time, step.origin, horizon}:
        asked = ColumnSettings(known=schema.columns[name])
        columns[name] = _typed(understand(name, [(cells[name], context)], asked, Notes())[0], schema.columns[name])
    if step.time not in cells and {step.origin, horizon} <= cells.keys():
        columns[step.time] = target_dates(columns, step.origin, horizon, how.layout.horizon_days)
    if step.time in columns and not cells.keys() & {step.origin, horizon, how.actual}:
        columns[step.origin] = origins_of_latest(columns, step, how.series)
    if horizon not in cells and {step.time, step.origin} <= columns.keys():
        columns[horizon] = horizons(columns, step)
    return {name: values for name, values in columns.items() if name not in cells and name in schema.columns}


def _typed(column: pl.Series, known: ColumnSchema) -> pl.Series:
    """A column with no value has no type of its own."""
    if known.kind == "category":
        return as_text(column)
    return column.cast(pl.Datetime("us")) if known.form == "date" else column


def _with_sources(name: str, schema: Schema) -> str:
    sources = sources_of(name, schema.reading)
    return quoted(name) if sources == [name] else f"{quoted(name)} (or {listed_names(sources)}, to make it from)"
