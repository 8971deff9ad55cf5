"""Tells a file's format from its content, and hands it to that format's loader."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.content import ZIP, Content, content_of
from coverlens.engine.reading.decoding import read_text, text_blocks
from coverlens.engine.reading.delimited import delimited_batches, load_delimited
from coverlens.engine.reading.header import HEAD_ROWS
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.reading.typed import JSON_LINES, columnar_batches, load_columnar, load_json_lines
from coverlens.engine.reading.unsupported import SAVE_AS, refuse_unsupported
from coverlens.engine.reading.workbook import load_workbook

type Format = Literal["Parquet", "Feather", "workbook", "text"]
BATCH_ROWS, BATCH_BYTES = 50_000, 1 << 22
START_BYTES = 65_536
PARQUET = re.compile(rb"PAR1[ -~]{0,3}[^ -~\t\r\n]")
FEATHER = b"ARROW1\0"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def load_sheet(path: Path, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    with _opening(path):
        content = content_of(path)
        return _load(content, _format(content, notes), reading, notes, sample_rows)


def load_batches(path: Path, reading: Reading, notes: Notes) -> Iterator[tuple[Sheet, int]]:
    """The rows a batch at a time, each with about how many there are in all. Workbooks and JSON Lines are one batch."""
    with _opening(path):
        content = content_of(path)
        kind = _format(content, notes)
        if kind == "Parquet" or kind == "Feather":
            yield from columnar_batches(content, kind, notes, BATCH_ROWS)
        elif (
            kind == "workbook"
            or JSON_LINES.match(content.start(START_BYTES))
            or len(content.start(BATCH_BYTES)) < BATCH_BYTES
        ):
            sheet = _load(content, kind, reading, notes, None)
            yield sheet, sheet.height
        else:
            lines = content.count_lines()
            for sheet in delimited_batches(
                content.name, text_blocks(content, reading.encoding, notes, BATCH_BYTES), notes
            ):
                yield sheet, lines


def is_typed(path: Path) -> bool:
    with _opening(path):
        return _format(content_of(path), Notes()) in ("Parquet", "Feather")


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Name the file in it that holds the table.")
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"There is no file {path.name} in that folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror or 'it is damaged'}.") from None


def _format(content: Content, notes: Notes) -> Format:
    file, start = content.name, content.start(START_BYTES)
    if not start:
        raise InputError(f"{file} is empty. Save or export it again.")
    if content.member:
        notes.say(f"The table in {file} is {quoted(content.member.filename)}.")
    if PARQUET.match(start):
        return "Parquet"
    if start.startswith(FEATHER):
        return "Feather"
    if start.startswith((ZIP, OLD_OFFICE)):
        return "workbook"
    refuse_unsupported(file, start, content.suffix)
    if content.suffix in (".parquet", ".feather", ".xlsx"):
        raise InputError(f"{file} is damaged, or is not the {content.suffix} file that its name says. {SAVE_AS}")
    return "text"


def _load(content: Content, kind: Format, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    if kind == "workbook":
        return load_workbook(content, reading, notes, sample_rows)
    if kind != "text":
        return load_columnar(content, kind, notes, sample_rows)
    text = read_text(content, reading.encoding, notes, sample_rows and sample_rows + HEAD_ROWS)
    refuse_unsupported(content.name, text.start[:START_BYTES])  # A byte-order mark hides a signature.
    if JSON_LINES.match(text.start):
        return load_json_lines(content.name, b"".join(text), notes, sample_rows)
    return load_delimited(content.name, text, notes, sample_rows)
