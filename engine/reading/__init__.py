"""Files as people save them, read into a table whose columns are understood. docs/data.md describes the rules."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import NONE, find_column, resolve_column
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed, quoted
from coverlens.engine.reading.cells import as_text, blanks
from coverlens.engine.reading.columns import ColumnSettings, understand
from coverlens.engine.reading.conventions import Context
from coverlens.engine.reading.date_numbers import question_dates
from coverlens.engine.reading.expressions import derive_columns, rename_columns, rows_passing
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.missing_codes import question_codes
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.parallel import in_parallel
from coverlens.engine.reading.schema import ColumnSchema
from coverlens.engine.reading.sheet import Sheet, check_size
from coverlens.engine.reading.stacking import aligned


@dataclass(frozen=True)
class ReadResult:
    table: Table
    file_rows: list[int]
    """How many rows of the table come from each file, in order."""
    rows_read: int
    """The non-empty rows of all files, before the filter."""
    learned: dict[str, ColumnSchema] = field(default_factory=dict)


def read_table(
    paths: Sequence[Path],
    reading: Reading,
    *,
    numbers: Sequence[str] = (),
    keep: Sequence[str] = (),
    outcomes: Sequence[str] = (),
    sample_rows: int | None = None,
) -> ReadResult:
    """Stack the files and understand their columns alike.

    The columns in `numbers` come out as numbers, and those in `keep` are never ignored. What looks like a code for
    “no value” stops the reading if it is in `numbers` or `outcomes`. With `sample_rows`, only the first rows of each
    file are understood, and such a code is only noted.
    """
    notes = Notes()
    loaded = (load_sheet(path, reading, notes, sample_rows) for path in paths)
    sheets = list(derived(loaded, reading, notes, sample_rows))
    return understand_sheets(sheets, reading, notes, numbers, keep, outcomes, sample_rows)


def derived(loaded: Iterable[Sheet], reading: Reading, notes: Notes, sample_rows: int | None = None) -> Iterator[Sheet]:
    """With the columns that the settings derive and rename.

    Files settle each other's decimals for `derive`, so then all are loaded first. Otherwise one is taken at a time.
    """
    companions = list(loaded) if reading.derive else []
    for at, sheet in enumerate(companions or loaded):
        context = _context(sheet, companions, reading, notes, sample_rows)
        yield rename_columns(derive_columns(context), reading.rename, must_apply=not at)


def understand_sheets(
    sheets: Sequence[Sheet],
    reading: Reading,
    notes: Notes,
    numbers: Sequence[str] = (),
    keep: Sequence[str] = (),
    outcomes: Sequence[str] = (),
    sample_rows: int | None = None,
) -> ReadResult:
    lined_up = [sheets[0], *(aligned(sheet, list(sheets[0].columns), notes) for sheet in sheets[1:])]
    for sheet in lined_up:
        if not sheet.columns:
            raise InputError(f"{sheet.file} has none of the columns of {sheets[0].file}. Check its column names.")
    contexts = [_context(sheet, sheets, reading, notes, sample_rows) for sheet in lined_up]
    file_rows = [context.sheet.height for context in contexts]
    rows_read = sum(file_rows)
    check_size(listed([sheet.file for sheet in sheets], "with", 3), rows=rows_read)
    columns: dict[str, pl.Series] = {}
    learned: dict[str, ColumnSchema] = {}
    names = list(contexts[0].sheet.columns)
    dropped = {found for name in getattr(reading, "drop", ()) if (found := find_column(name, names))}
    settings = _column_settings(names, reading, numbers, keep, dropped)

    def understood(name: str) -> tuple[pl.Series, ColumnSchema, Notes]:
        values, schema = _stacked_column(name, settings[name], contexts, own := Notes())
        # NumPy needs numbers in one piece. Text is left as it is, which saves a copy of it.
        return values if values.dtype == pl.String else values.rechunk(), schema, own

    for name, (values, schema, own) in zip(settings, in_parallel(understood, settings), strict=True):
        columns[name], learned[name] = values, schema
        notes.absorb(own)
    kinds = {name: column.kind for name, column in learned.items()}
    if reading.filter:
        passing = rows_passing(reading.filter, Table(columns, kinds))
        columns = {name: values.filter(passing) for name, values in columns.items()}
        ends = accumulate(file_rows)
        file_rows = [int(passing.slice(end - rows, rows).sum()) for end, rows in zip(ends, file_rows, strict=True)]
        if not any(file_rows) and sample_rows is None:
            raise InputError(f"The filter {quoted(reading.filter)} keeps none of the {counted(rows_read, 'row')}.")
        notes.say(f"The filter “{reading.filter}” kept {sum(file_rows):,} of {counted(rows_read, 'row')}.")
    decisive = [resolve_column(name, columns) for name in (*numbers, *outcomes) if sample_rows is None]
    amounts = {
        name: columns[name] for name, asked in settings.items() if kinds[name] == "number" and not asked.is_dropped
    }
    question_codes(amounts, decisive, reading.not_missing, notes)
    if getattr(reading, "time", NONE) is None and decisive and "date" not in kinds.values():
        unsettled = {name: values for name, values in amounts.items() if settings[name] == ColumnSettings()}
        question_dates(unsettled, [amounts[name] for name in decisive if name in amounts])
    return ReadResult(Table(columns, kinds, notes.sentences(without=dropped)), file_rows, rows_read, learned)


def _context(sheet: Sheet, others: Sequence[Sheet], reading: Reading, notes: Notes, sample_rows: int | None) -> Context:
    companions = tuple(other for other in others if other.saved_as == sheet.saved_as)
    stated = ColumnSchema(decimal=reading.decimal, date_order=reading.date_order)
    return Context(sheet, reading, notes, sheet.height == sample_rows, companions, stated)


def _column_settings(
    names: list[str], reading: Reading, numbers: Sequence[str], keep: Sequence[str], dropped: set[str]
) -> dict[str, ColumnSettings]:
    settings = dict.fromkeys(names, ColumnSettings())
    for name, kind in reading.types.items():
        settings[resolve_column(name, names)] = ColumnSettings(kind)
    for name in dropped:
        settings[name] = replace(settings[name], is_dropped=True)
    for name in (resolve_column(name, names) for name in keep):
        settings[name] = ColumnSettings(None if settings[name].kind == "ignored" else settings[name].kind, is_kept=True)
    for key in ("time", "origin"):
        if found := find_column(getattr(reading, key, None) or "", names):
            settings[found] = replace(settings[found], is_time=True)
    for name in numbers:
        settings[resolve_column(name, names)] = ColumnSettings("number", is_outcome=True)
    return settings


def _stacked_column(
    name: str, asked: ColumnSettings, contexts: list[Context], notes: Notes
) -> tuple[pl.Series, ColumnSchema]:
    sheets = [context.sheet for context in contexts]
    lacking = next((sheet.file for sheet in sheets if name not in sheet.columns), None)
    if lacking is None:
        return understand(name, [(context.sheet.columns[name], context) for context in contexts], asked, notes)
    if asked.is_outcome or asked.is_kept:
        raise InputError(f"{lacking} has no column {quoted(name)}, which {sheets[0].file} has. Both files need it.")
    notes.about(name, "Columns that a later file lacks were left out: {}.", f"not in {lacking}")
    parts = [as_text(sheet.columns[name]) if name in sheet.columns else blanks(sheet.height) for sheet in sheets]
    return pl.concat(parts), ColumnSchema()
