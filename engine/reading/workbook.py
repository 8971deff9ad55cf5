"""Workbooks: chooses the sheet and gives its cells as text, since a title shares a column with numbers."""

import io
import re
import zipfile
import zlib
from functools import reduce
from typing import TYPE_CHECKING

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import column_key
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.text import listed, quoted
from coverlens.engine.reading.cells import standard
from coverlens.engine.reading.content import ZIP, Content
from coverlens.engine.reading.header import HEAD_ROWS, find_header
from coverlens.engine.reading.layout import table_under
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet, check_size

if TYPE_CHECKING:
    from fastexcel import ExcelSheet

LAST_CELL = re.compile(rb'<dimension ref="[A-Z0-9]+:([A-Z]{1,3})([0-9]{1,9})"')
CELL_BYTES = 32


def load_workbook(content: Content, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    import fastexcel

    file, packed = content.name, content.whole()
    try:
        if packed.startswith(ZIP):
            _check_unpacked_size(file, zipfile.ZipFile(io.BytesIO(packed)))
        book = fastexcel.read_excel(packed)
        limit = sample_rows + HEAD_ROWS if sample_rows else None
        names = _named(book.sheet_names, reading.sheet, file)
        sheets = (book.load_sheet(name, header_row=None, dtypes="string", n_rows=limit) for name in names)
        main = max(sheets, key=_importance)
        check_size(file, rows=main.total_height - 1, columns=main.width)
        exact = book.load_sheet(main.name, header_row=None, dtypes="float", n_rows=limit)
        grid = list(map(standard, map(_cells, main.to_polars(), exact.to_polars(), strict=True)))
    except zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, fastexcel.FastExcelError:
        raise InputError(
            f"{file} is damaged, has a password, or is an archive or Office document and not a workbook. "
            "Save the table again as xlsx or CSV."
        ) from None
    if len(names) > 1:
        notes.say(
            f"Of the {len(names)} sheets in {file}, the largest was read, {quoted(main.name)}; “sheet” chooses another."
        )
    head = list(zip(*(column.head(HEAD_ROWS) for column in grid), strict=True))
    return table_under(file, find_header(file, head, notes), grid, "workbook", notes, sample_rows)


def _check_unpacked_size(file: str, archive: zipfile.ZipFile) -> None:
    check_size(file, unpacked_bytes=sum(member.file_size for member in archive.infolist()))
    # A sheet is unpacked as a full rectangle, so one stray cell in a far corner can fill the memory.
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            with archive.open(name) as member:
                corner = LAST_CELL.search(member.read(4096))
            if corner:
                columns = reduce(lambda number, letter: number * 26 + letter - ord("A") + 1, corner[1], 0)
                check_size(file, unpacked_bytes=columns * int(corner[2]) * CELL_BYTES)


def _named(names: list[str], wanted: str | None, file: str) -> list[str]:
    """The sheets to choose from: all, or the one that the user named or numbered."""
    if wanted is None:
        return names
    if matches := [name for name in names if column_key(name) == column_key(wanted)]:
        return matches[:1]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise InputError(f"{file} has no sheet {quoted(wanted)}. It has {listed([quoted(name) for name in names])}.")


def _importance(sheet: ExcelSheet) -> tuple[bool, int]:
    cells = sheet.total_height * sheet.width
    return cells > 0 and sheet.visible == "visible", cells


def _cells(text: pl.Series, exact: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine decimals and puts a time of day on the day before 1900."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text).str.strip_prefix("1899-12-31 ")
