"""CSV, TSV and other delimited text, as a grid of text cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from statistics import median_low

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_COLUMNS
from coverlens.engine.reading.blocks import Text
from coverlens.engine.reading.cells import stripped
from coverlens.engine.reading.header import HEAD_ROWS, Header, find_header
from coverlens.engine.reading.layout import table_under
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.parallel import in_parallel
from coverlens.engine.reading.row_names import has_row_names
from coverlens.engine.reading.rows import Row
from coverlens.engine.reading.sheet import SavedAs, Sheet, check_size

SEPARATORS = "\t;|,"
MARKED_LINE = re.compile(rf'^(?:[^"\n{SEPARATORS}]|"[^"\n]*")*+[{SEPARATORS}]', re.MULTILINE)
SNIFFED_BYTES = 20_000
LONGEST_CELL = 2**31 - 1
SEPARATOR_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t]*\n', re.IGNORECASE)
QUOTE_OR_WIDE_SPACE = b'"\xc2\xe1\xe2\xe3'
"""Every white space beyond ASCII starts with one of the last four bytes."""
ALIGNMENT = re.compile(rb"^[ \t]+|[ \t]+$", re.MULTILINE)


def load_delimited(file: str, text: Text, notes: Notes, sample_rows: int | None) -> Sheet:
    return next(delimited_batches(file, [(text, True)], notes, sample_rows))


def delimited_batches(
    file: str, blocks: Iterable[tuple[Text, bool]], notes: Notes, sample_rows: int | None = None
) -> Iterator[Sheet]:
    """Each block has whole rows, and says whether it is the last. The first settles the layout."""
    header = None
    for text, is_last in blocks:
        if header is None:
            declared = SEPARATOR_LINE.match(text.start)
            separator = declared[1].decode() if declared else _separator(text.start)
            text = replace(text, start=text.start[declared.end() :]) if declared else text
        if separator == " ":
            text = Text(ALIGNMENT.sub(b"", b"".join(text)).replace(b"\t", b" "))
        if header is None:
            csv.field_size_limit(LONGEST_CELL)
            lines = list(islice(_rows(text, separator), HEAD_ROWS))
            header = _header(file, text.start, separator, lines, notes)
            check_size(file, columns=len(header.names))
            # A separator after the last cell of every row costs one empty column, not the slow path.
            width = len(header.names) + any(len(line) > len(header.names) for line in lines)
        grid = _grid(file, text, separator, width, sample_rows and sample_rows + HEAD_ROWS)
        saved_as: SavedAs = "comma-separated" if separator == "," else "delimited"
        yield table_under(file, header, grid, saved_as, notes, sample_rows, is_last)
        header = replace(header, start=0)


def _separator(text: bytes) -> str:
    import clevercsv

    start = b"".join(islice(io.BytesIO(text), HEAD_ROWS))
    start = start[: start.find(b"\n", SNIFFED_BYTES) + 1 or None][: 10 * SNIFFED_BYTES]
    lines = start.decode(errors="ignore")
    # Cells hold spaces too, so those are a candidate only where most lines have no other separator.
    is_marked = 2 * len(MARKED_LINE.findall(lines)) >= sum(bool(line.strip()) for line in lines.split("\n"))
    dialect = clevercsv.Detector().detect(lines, [*SEPARATORS] if is_marked else [*SEPARATORS, " "])
    return (dialect and dialect.delimiter) or ","  # A single column has no separator.


def _rows(text: Text, separator: str, strict: bool = False) -> Iterator[list[str]]:
    lines = chain.from_iterable(io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", newline="") for block in text)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _header(file: str, text: bytes, separator: str, lines: list[list[str]], notes: Notes) -> Header:
    """With one name for each column that the table has, however many cells a stray row adds."""
    widths = [len(line) for line in lines]
    widest = min(max(widths, default=0), MAX_COLUMNS + 1)
    head: list[Row] = [
        (*(cell.strip() or None for cell in line[:widest]), *[None] * (widest - len(line))) for line in lines
    ]
    header = find_header(file, head, notes, widths)
    body = [line for line in lines[header.start :] if any(line)]
    width = max(widths[header.top : header.start]) if any(header.names) else median_low(map(len, body))
    names = (*header.names[:width], *[None] * (width - widest))
    if any(names) and has_row_names(file, names, body, text, separator):
        notes.say(f"The rows of {file} start with row names, which its header does not name.")
        names = (None, *names)
    return replace(header, names=names)


def _grid(file: str, text: Text, separator: str, width: int, limit: int | None) -> list[pl.Series]:
    # Polars is fast but strict: it takes no inch mark in a cell, no space before an opening quote, no run of spaces.
    # It also takes text that starts with “x^” for a zlib stream.
    start = text.start[:1_000_000]
    if separator != " " and f'{separator} "'.encode() not in start and not start.startswith(b"x^"):
        try:
            return _parse(text, separator, width, limit)
        except pl.exceptions.PolarsError, OSError:
            pass
    return _parse(Text(_tidied(file, text, separator, width, limit)), separator, width + 1, limit)


def _parse(text: Text, separator: str, width: int, limit: int | None) -> list[pl.Series]:
    """Columns of stripped text, with null for an empty cell."""
    schema = {str(position): pl.String for position in range(width)}

    def cells(block: bytes, above: bytes = b"") -> pl.DataFrame:
        frame = pl.read_csv(
            above + block,
            has_header=False,
            separator=separator,
            schema=schema,
            missing_columns="insert",
            n_rows=limit,
            raise_if_empty=False,
        ).slice(bool(above))
        return pl.DataFrame(list(map(stripped, frame))) if _may_be_padded(block, separator) else frame

    if limit:
        return cells(b"".join(text)).get_columns()
    # Polars looks at a first row for byte-order marks and the like, so later blocks get one that shows it nothing.
    filler = separator.join(['"-"'] * width).encode() + b"\n"
    return pl.concat([cells(text.start), *in_parallel(partial(cells, above=filler), text.rest())]).get_columns()


def _may_be_padded(block: bytes, separator: str) -> bool:
    """Whether a cell may start or end with white space. Seeing that none does takes far less time than stripping."""
    if any(byte in block for byte in QUOTE_OR_WIDE_SPACE):
        return True
    codes = np.frombuffer(block, np.uint8)
    edges = [ord(separator), ord("\n")]
    spaces = np.flatnonzero(codes <= ord(" "))
    spaces = spaces[~np.isin(codes[spaces], edges)]
    beside = np.concatenate([codes.take(spaces + step, mode="clip") for step in (-1, 1)])
    return bool(np.isin(beside, edges).any() or (len(spaces) and (spaces[0] == 0 or spaces[-1] == len(codes) - 1)))


def _tidied(file: str, text: Text, separator: str, width: int, limit: int | None) -> bytes:
    """The same cells with regular quoting. All that a row has past `width` becomes one cell."""
    tidy, line = io.StringIO(), 1
    writer = csv.writer(tidy, delimiter=separator, lineterminator="\n", quoting=csv.QUOTE_ALL)
    try:
        for row in islice(_rows(text, separator, strict=True), limit):
            writer.writerow(row if len(row) <= width else [*row[:width], "".join(row[width:])])
            line += 1 + "".join(row).count("\n")
    except csv.Error:
        raise InputError(
            f"Line {line:,} of {file} has a misplaced or unclosed quotation mark. Mend it, or save the file again."
        ) from None
    return tidy.getvalue().encode()
