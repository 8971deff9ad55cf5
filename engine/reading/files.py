"""Tells a file's format, and hands it to that format's loader."""

from pathlib import Path

from engine.errors import InputError
from engine.reading.delimited import load_delimited
from engine.reading.notes import Notes
from engine.reading.parquet import load_parquet
from engine.reading.sheet import Sheet
from engine.reading.workbook import load_workbook
from engine.spec import Reading

SAVE_AS = "Save the table as CSV, TSV, Parquet or xlsx."
OTHER_FORMATS = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x1f\x8b": "a compressed archive",
    b"\x28\xb5\x2f\xfd": "a compressed archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
    b"sqlite format": "a database",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML document",
    b'{"': "a JSON document",
    b"[{": "a JSON document",
}


def load_sheet(path: Path, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    if path.is_dir():
        raise InputError(f"{path.name} is a folder. Name the file in it that holds the table.")
    try:
        with path.open("rb") as file:
            start = file.read(64)
        if not start:
            raise InputError(f"{path.name} is empty. Save or export it again.")
        if start.startswith(b"PAR1") and not start.decode("latin-1").splitlines()[0].isprintable():
            return load_parquet(path, notes, sample_rows)
        if start.startswith(b"PK\x03\x04"):
            return load_workbook(path, reading, notes, sample_rows)
        _refuse_other_formats(path, start)
        return load_delimited(path, reading, notes, sample_rows)
    except FileNotFoundError:
        raise InputError(f"There is no file {path.name} in that folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror or 'it is damaged'}.") from None


def _refuse_other_formats(path: Path, start: bytes) -> None:
    compact = b"".join(start.split()).lower()
    for signature, what in OTHER_FORMATS.items():
        if compact.startswith(b"".join(signature.split()).lower()):
            raise InputError(f"{path.name} is {what}, which cannot be read as a table. {SAVE_AS}")
    if path.suffix.lower() in (".parquet", ".xlsx"):
        raise InputError(f"{path.name} is damaged, or is not the {path.suffix} file that its name says. {SAVE_AS}")
