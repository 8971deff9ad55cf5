"""Parquet, Feather and JSON Lines, whose columns already have names and types."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.reading.cells import is_label_list, standard
from coverlens.engine.reading.content import Content
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet, check_size, named_sheet
from coverlens.engine.reading.unsupported import SAVE_AS

type Columnar = Literal["Parquet", "Feather"]
PROBE_ROWS = 100
SMALLEST_CELL_BYTES = 8
JSON_LINES = re.compile(rb'(?:\s|(?://|```)[^\n]*\n)*+\{ *"[^\n]*?" *:')
REMARK_LINE = re.compile(rb"^(?://|```).*", re.MULTILINE)
TEXT_OR_NON_FINITE = re.compile(rb'("(?:[^"\\\n]|\\.)*+")|(NaN|-?Infinity)')
POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def load_columnar(content: Content, kind: Columnar, notes: Notes, sample_rows: int | None) -> Sheet:
    with _damage_explained(content, kind):
        return sheet_of(content.name, _collect(content.name, _scan(content, kind), sample_rows), notes)


def columnar_batches(content: Content, kind: Columnar, notes: Notes, size: int) -> Iterator[tuple[Sheet, int]]:
    with _damage_explained(content, kind):
        scan = _scan(content, kind)
        if not (rows := scan.select(pl.len()).collect().item()):
            raise InputError(f"{content.name} has no rows of data.")
        check_size(content.name, rows=rows, columns=len(scan.collect_schema()))
        for start in range(0, rows, size):
            yield sheet_of_frame(content.name, scan.slice(start, size).collect(), notes), rows


def sheet_of_frame(name: str, frame: pl.DataFrame, notes: Notes) -> Sheet:
    sheet = sheet_of(name, frame.get_columns(), notes)
    return replace(sheet, typed=dict(zip(sheet.columns, frame, strict=True)))


def _scan(content: Content, kind: Columnar) -> pl.LazyFrame:
    source = content.whole() if content.is_packed else content.path.absolute()
    return (pl.scan_parquet if kind == "Parquet" else pl.scan_ipc)(source, glob=False, hive_partitioning=False)


@contextmanager
def _damage_explained(content: Content, kind: Columnar) -> Iterator[None]:
    try:
        yield
    except POLARS_FAULTS:
        raise InputError(f"{content.name} is a damaged {kind} file. Save or copy it again.") from None


def load_json_lines(file: str, text: bytes, notes: Notes, sample_rows: int | None) -> Sheet:
    if b"//" in text or b"```" in text:
        text = REMARK_LINE.sub(b"", text)
    if b"NaN" in text or b"Infinity" in text:  # Python writes them bare, which is not JSON.
        text = TEXT_OR_NON_FINITE.sub(lambda found: found[1] or b'"%s"' % found[2], text)
    try:
        columns = _collect(file, pl.scan_ndjson(text, infer_schema_length=None), sample_rows)
    except POLARS_FAULTS:
        raise InputError(f"{_json_fault(file, text)} {SAVE_AS}") from None
    if len(columns[0]) == 1 and any(column.dtype.is_nested() for column in columns):
        raise InputError(f"{file} is one JSON document, not JSON Lines with a row on each line. {SAVE_AS}")
    return sheet_of(file, columns, notes)


def _json_fault(file: str, text: bytes) -> str:
    for number, line in enumerate(text.splitlines(), start=1):
        try:
            is_row = not line.strip() or isinstance(json.loads(line), dict)
        except ValueError, RecursionError:
            is_row = False
        if not is_row:
            return f"Line {number:,} of {file} is not one whole JSON object, as JSON Lines needs."
    return f"The JSON Lines in {file} give one key values of kinds that do not go together, or a number too large."


def _collect(file: str, scan: pl.LazyFrame, sample_rows: int | None) -> list[pl.Series]:
    rows, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    check_size(file, rows=rows, columns=width, unpacked_bytes=rows * width * SMALLEST_CELL_BYTES)
    if not rows or not width:
        raise InputError(f"{file} has no rows of data.")
    # Polars does not expose the unpacked sizes in the metadata, so long texts are judged from the first rows.
    probe = scan.head(PROBE_ROWS).collect()
    check_size(file, unpacked_bytes=int(probe.estimated_size() / probe.height * rows))
    return (scan.head(sample_rows) if sample_rows else scan).collect().get_columns()


def sheet_of(file: str, columns: list[pl.Series], notes: Notes) -> Sheet:
    sheet = named_sheet(file, [(column.name, standard(column.rename(""))) for column in columns], "typed", notes)
    for name, column in zip(sheet.columns, columns, strict=True):
        if is_label_list(column.dtype):
            sheet = replace(sheet, lists=(*sheet.lists, name))
        elif column.dtype.is_nested() or column.dtype == pl.Binary:
            notes.about(name, "Lists and other packed values cannot be used, and count as missing in {}.")
        elif column.dtype == pl.Duration:
            notes.about(name, "Durations were read as seconds in {}.")
        elif getattr(column.dtype, "time_zone", None):
            notes.about(name, "Times with a time zone were converted to UTC in {}.")
    return sheet
