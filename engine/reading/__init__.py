"""Files as people save them, read into a table whose columns are understood. docs/data.md describes the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.reading.cells import as_text, blanks
from engine.reading.columns import Role, understand
from engine.reading.conventions import Context
from engine.reading.date_numbers import question_dates
from engine.reading.expressions import derive_columns, find_column, rename_columns, rows_passing
from engine.reading.files import load_sheet
from engine.reading.missing_codes import question_codes
from engine.reading.notes import Notes
from engine.reading.sheet import Sheet, check_size
from engine.reading.stacking import aligned
from engine.spec import Kind, Reading
from engine.table import NONE, Table, resolve_column
from engine.text import counted, quoted

__all__ = ["ReadResult", "read_table"]


@dataclass(frozen=True)
class ReadResult:
    table: Table
    file_rows: list[int]
    """How many rows of the table come from each file, in order."""
    rows_read: int
    """The non-empty rows of all files, before the filter."""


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
    contexts = _load(paths, reading, notes, sample_rows)
    file_rows = [context.sheet.height for context in contexts]
    rows_read = sum(file_rows)
    check_size(" with ".join(path.name for path in paths), rows=rows_read)
    columns: dict[str, pl.Series] = {}
    kinds: dict[str, Kind] = {}
    names = list(contexts[0].sheet.columns)
    dropped = {found for name in getattr(reading, "drop", ()) if (found := find_column(name, names))}
    roles = _roles(names, reading, numbers, keep, dropped)
    for name, role in roles.items():
        values, kinds[name] = _stacked_column(name, role, contexts, notes)
        columns[name] = values.rechunk()
    if reading.filter:
        passing = rows_passing(reading.filter, Table(columns, kinds))
        columns = {name: values.filter(passing) for name, values in columns.items()}
        ends = accumulate(file_rows)
        file_rows = [int(passing.slice(end - rows, rows).sum()) for end, rows in zip(ends, file_rows, strict=True)]
        if not any(file_rows) and sample_rows is None:
            raise InputError(f"The filter {quoted(reading.filter)} keeps none of the {counted(rows_read, 'row')}.")
        notes.say(f"The filter “{reading.filter}” kept {sum(file_rows):,} of {counted(rows_read, 'row')}.")
    decisive = [resolve_column(name, columns) for name in (*numbers, *outcomes) if sample_rows is None]
    amounts = {name: columns[name] for name, role in roles.items() if kinds[name] == "number" and not role.is_dropped}
    question_codes(amounts, decisive, reading.not_missing, notes)
    if getattr(reading, "time", NONE) is None and decisive and "date" not in kinds.values():
        unsettled = {name: values for name, values in amounts.items() if roles[name] == Role()}
        question_dates(unsettled, [amounts[name] for name in decisive if name in amounts])
    return ReadResult(Table(columns, kinds, notes.sentences(without=dropped)), file_rows, rows_read)


def _load(paths: Sequence[Path], reading: Reading, notes: Notes, sample_rows: int | None) -> list[Context]:
    def context(sheet: Sheet) -> Context:
        companions = tuple(other for other in loaded if other.origin == sheet.origin)
        return Context(sheet, reading, notes, is_preview=sheet.height == sample_rows, companions=companions)

    loaded = [load_sheet(path, reading, notes, sample_rows) for path in paths]
    sheets: list[Sheet] = []
    for sheet in loaded:
        sheet = rename_columns(derive_columns(context(sheet)), reading.rename, must_apply=not sheets)
        sheets.append(aligned(sheet, list(sheets[0].columns), notes) if sheets else sheet)
        if not sheets[-1].columns:
            raise InputError(f"{sheet.file} has none of the columns of {sheets[0].file}. Check its column names.")
    return [context(sheet) for sheet in sheets]


def _roles(
    names: list[str], reading: Reading, numbers: Sequence[str], keep: Sequence[str], dropped: set[str]
) -> dict[str, Role]:
    roles = dict.fromkeys(names, Role())
    for name, kind in reading.types.items():
        roles[resolve_column(name, names)] = Role(kind)
    for name in dropped:
        roles[name] = replace(roles[name], is_dropped=True)
    for name in (resolve_column(name, names) for name in keep):
        roles[name] = Role(None if roles[name].kind == "ignored" else roles[name].kind, is_kept=True)
    for key in ("time", "origin"):
        if found := find_column(getattr(reading, key, None) or "", names):
            roles[found] = replace(roles[found], is_time=True)
    for name in numbers:
        roles[resolve_column(name, names)] = Role("number", is_outcome=True)
    return roles


def _stacked_column(name: str, role: Role, contexts: list[Context], notes: Notes) -> tuple[pl.Series, Kind]:
    sheets = [context.sheet for context in contexts]
    lacking = next((sheet.file for sheet in sheets if name not in sheet.columns), None)
    if lacking is None:
        return understand(name, [(context.sheet.columns[name], context) for context in contexts], role, notes)
    if role.is_outcome or role.is_kept:
        raise InputError(f"{lacking} has no column {quoted(name)}, which {sheets[0].file} has. Both files need it.")
    notes.about(name, "Columns that a later file lacks were left out: {}.", f"not in {lacking}")
    parts = [as_text(sheet.columns[name]) if name in sheet.columns else blanks(sheet.height) for sheet in sheets]
    return pl.concat(parts), "ignored"
