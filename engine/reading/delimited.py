"""CSV, TSV and other delimited text, as a grid of text cells."""

import csv
import io
import math
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median

import polars as pl

from engine.errors import InputError
from engine.reading.layout import HEAD_ROWS, find_table
from engine.reading.notes import Notes
from engine.reading.sheet import Sheet, check_size
from engine.spec import Reading
from engine.text import quoted

SEPARATORS = "\t;|,"
"""The comma is last, since it is also found in every row of a file with decimal commas."""
QUOTED_CELL = re.compile(r'(?<![^\s;|,])"(?:[^"]|"")*"')
LONGEST_CELL = 2**31 - 1
PREVIEW_BYTES = 4_000_000
SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*\r?\n', re.IGNORECASE)
CONTROL_CHARACTER = re.compile(rb"[\x00-\x08\x0e-\x1a]")
USUAL_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_32"),
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"),
]


def load_delimited(path: Path, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    content = _as_utf8(_content(path, sample_rows), path.name, reading.encoding, notes)
    if declared := SEPARATOR_LINE.match(content):
        content = content[declared.end() :]
    separator = declared[1].decode() if declared else _separator(content)
    csv.field_size_limit(LONGEST_CELL)
    widths = [
        len(row) for row in islice(csv.reader(_lines(content), delimiter=separator, skipinitialspace=True), HEAD_ROWS)
    ]
    grid = _grid(path.name, content, separator, max([1, *widths]), sample_rows + HEAD_ROWS if sample_rows else None)
    del content
    sheet = find_table(path.name, grid, notes, sample_rows, widths)
    return replace(sheet, origin="comma-separated") if separator == "," else sheet


def _content(path: Path, sample_rows: int | None) -> bytes:
    check_size(path.name, unpacked_bytes=path.stat().st_size)
    if sample_rows is None:
        content = path.read_bytes()
        check_size(path.name, rows=content.count(b"\n", 0, -1))
        return content
    with path.open("rb") as file:
        start = file.read(PREVIEW_BYTES) + b"".join(islice(file, sample_rows + HEAD_ROWS))
        # UTF-16 and UTF-32 must not be cut inside a character.
        return start + file.read(-len(start) % 4) if b"\0" in start else start


def _as_utf8(content: bytes, file: str, encoding: str | None, notes: Notes) -> bytes:
    """UTF-8 with no byte-order mark and one kind of line end, which is all that Polars reads."""
    if encoding is None:
        encoding = _encoding(content, file)
        if not encoding.startswith(("ascii", "utf")):
            notes.say(f"{file} was read in the text encoding {encoding}; if letters look wrong, pass --encoding.")
    try:
        if encoding != "utf_8" or not content.isascii():
            content = content.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError):
        raise InputError(f"{file} cannot be read in the encoding {quoted(encoding)}. Try another --encoding.") from None
    start = content[:10_000]
    if len(CONTROL_CHARACTER.findall(start)) > max(1, len(start) / 50):
        raise InputError(f"{file} holds binary data, not a table. Save the table as CSV, TSV, Parquet or xlsx.")
    return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in content else content


def _encoding(content: bytes, file: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=USUAL_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{file} is not a table in any usual text encoding. If it is text, pass --encoding.")
    # Tables hold little prose to judge by. Valid UTF-8 is no accident, and Excel's Western encoding wins a tie.
    fits = {name: match.chaos for match in matches for name in match.could_be_from_charset}
    if "utf_8" in fits:
        return "utf_8"
    return "cp1252" if fits.get("cp1252", math.inf) <= matches[0].chaos + 0.01 else matches[0].encoding


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _separator(content: bytes) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(_table_lines(content), SEPARATORS).delimiter
    except csv.Error:  # A single column has no separator.
        return ","


def _table_lines(content: bytes) -> str:
    """The marks that each of the first rows holds. The sniffer needs rows that are alike, so titles stay out."""
    head = QUOTED_CELL.sub("", "".join(islice(_lines(content), HEAD_ROWS)))
    lines = max((block.split("\n") for block in re.split(r"\n *\n", head.strip("\n"))), key=len)
    usual = {mark: median(line.count(mark) for line in lines) for mark in SEPARATORS}
    rows = (line for line in lines if any(line.count(mark) >= count / 2 > 0 for mark, count in usual.items()))
    return "\n".join("".join(mark for mark in SEPARATORS if mark in row) for row in rows)


def _grid(file: str, content: bytes, separator: str, width: int, limit: int | None) -> list[pl.Series]:
    check_size(file, columns=width)
    # Polars is fast but strict: it takes no inch mark in a cell, nor a space before an opening quote.
    if f'{separator} "'.encode() not in content[:1_000_000]:
        try:
            return _parse(content, separator, width, limit)
        except pl.exceptions.PolarsError:
            pass
    content, width = _tidied(file, content, separator, limit)
    check_size(file, columns=width)
    return _parse(content, separator, width, limit)


def _parse(content: bytes, separator: str, width: int, limit: int | None) -> list[pl.Series]:
    schema = {str(position): pl.String for position in range(width)}
    return pl.read_csv(
        content,
        has_header=False,
        separator=separator,
        schema=schema,
        missing_columns="insert",
        n_rows=limit,
        raise_if_empty=False,
    ).get_columns()


def _tidied(file: str, content: bytes, separator: str, limit: int | None) -> tuple[bytes, int]:
    """The same cells with regular quoting, and the width of the widest row."""
    rows = csv.reader(_lines(content), delimiter=separator, skipinitialspace=True, strict=True)
    tidy, width, line = io.StringIO(), 1, 0
    writer = csv.writer(tidy, delimiter=separator, lineterminator="\n")
    try:
        for row in islice(rows, limit):
            writer.writerow(row)
            width, line = max(width, len(row)), rows.line_num
    except csv.Error:
        raise InputError(
            f"Line {line + 1:,} of {file} has a misplaced or unclosed quotation mark. Mend it, or save the file again."
        ) from None
    return tidy.getvalue().encode(), width
