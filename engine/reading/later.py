"""Later rows, under the names and with the meanings of a run's own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import find_column
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import listed, listed_names, quoted
from coverlens.engine.reading.cells import as_text, without_markers
from coverlens.engine.reading.columns import ColumnSettings, understand
from coverlens.engine.reading.conventions import Context
from coverlens.engine.reading.expressions import derive_columns, rename_columns, sources_of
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


def read_like(
    sheet: Sheet, schema: Schema, needed: Sequence[str], wanted: Sequence[str] = (), bounds: Collection[str] = ()
) -> LaterRows:
    """The `needed` columns, and those of the `wanted` that it has. `bounds` may be infinite."""
    reading, notes = schema.reading, Notes()
    context = Context(
        sheet, reading, notes, column=ColumnSchema(decimal=reading.decimal, date_order=reading.date_order)
    )
    shaped = rename_columns(derive_columns(context, must_apply=False), reading.rename, must_apply=False)
    cells = aligned(shaped, list(schema.columns), notes).columns
    if lacking := [name for name in needed if name not in cells]:
        raise InputError(
            f"{sheet.file} lacks {listed([_with_sources(name, schema) for name in lacking], most=12)}, which the "
            f"intervals depend on. Add {'them' if lacking[1:] else 'it'}; cells may be empty."
        )
    context, written = replace(context, sheet=shaped), sheet.typed or {}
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


def _typed(column: pl.Series, known: ColumnSchema) -> pl.Series:
    """A column with no value has no type of its own."""
    if known.kind == "category":
        return as_text(column)
    return column.cast(pl.Datetime("us")) if known.form == "date" else column


def _with_sources(name: str, schema: Schema) -> str:
    sources = sources_of(name, schema.reading)
    return quoted(name) if sources == [name] else f"{quoted(name)} (or {listed_names(sources)}, to make it from)"
