"""Tells a file's format from its content, and hands it to that format's loader."""

import re
from pathlib import Path

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.content import ZIP, Content, content_of
from coverlens.engine.reading.decoding import read_text
from coverlens.engine.reading.delimited import load_delimited
from coverlens.engine.reading.header import HEAD_ROWS
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.reading.typed import JSON_LINES, load_columnar, load_json_lines
from coverlens.engine.reading.unsupported import SAVE_AS, refuse_unsupported
from coverlens.engine.reading.workbook import load_workbook

START_BYTES = 65_536
PARQUET = re.compile(rb"PAR1[ -~]{0,3}[^ -~\t\r\n]")
FEATHER = b"ARROW1\0"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"


def load_sheet(path: Path, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Name the file in it that holds the table.")
    try:
        return _load(content_of(path), reading, notes, sample_rows)
    except FileNotFoundError:
        raise InputError(f"There is no file {path.name} in that folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror or 'it is damaged'}.") from None


def _load(content: Content, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    file, start = content.name, content.start(START_BYTES)
    if not start:
        raise InputError(f"{file} is empty. Save or export it again.")
    if content.member:
        notes.say(f"The table in {file} is {quoted(content.member.filename)}.")
    if PARQUET.match(start):
        return load_columnar(content, "Parquet", notes, sample_rows)
    if start.startswith(FEATHER):
        return load_columnar(content, "Feather", notes, sample_rows)
    if start.startswith((ZIP, OLD_OFFICE)):
        return load_workbook(content, reading, notes, sample_rows)
    refuse_unsupported(file, start, content.suffix)
    if content.suffix in (".parquet", ".feather", ".xlsx"):
        raise InputError(f"{file} is damaged, or is not the {content.suffix} file that its name says. {SAVE_AS}")
    return _load_text(content, reading, notes, sample_rows)


def _load_text(content: Content, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    text = read_text(content, reading.encoding, notes, sample_rows and sample_rows + HEAD_ROWS)
    refuse_unsupported(content.name, text[:START_BYTES])  # A byte-order mark hides a signature.
    load = load_json_lines if JSON_LINES.match(text) else load_delimited
    return load(content.name, text, notes, sample_rows)
