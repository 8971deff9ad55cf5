"""Excel workbooks: chooses the sheet and gives its cells as text, since a title shares a column with numbers."""

import zipfile
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from engine.errors import InputError
from engine.reading.layout import HEAD_ROWS, find_table
from engine.reading.notes import Notes, listed, quoted
from engine.reading.sheet import Sheet, check_size
from engine.spec import Reading
from engine.table import plain

if TYPE_CHECKING:
    from fastexcel import ExcelSheet


def load_workbook(path: Path, reading: Reading, notes: Notes, sample_rows: int | None) -> Sheet:
    import fastexcel

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path.name, unpacked_bytes=sum(member.file_size for member in archive.infolist()))
        book = fastexcel.read_excel(path.read_bytes())
        limit = sample_rows + HEAD_ROWS if sample_rows else None
        names = _named(book.sheet_names, reading.sheet, path.name)
        sheets = (book.load_sheet(name, header_row=None, dtypes="string", n_rows=limit) for name in names)
        main = max(sheets, key=_importance)
        check_size(path.name, rows=main.total_height - 1, columns=main.width)
        exact = book.load_sheet(main.name, header_row=None, dtypes="float", n_rows=limit)
        grid = list(map(_cells, main.to_polars().get_columns(), exact.to_polars().get_columns()))
    except (zipfile.BadZipFile, fastexcel.FastExcelError):
        raise InputError(
            f"{path.name} is damaged, or is an archive and not a workbook. Unpack it, or save it again as xlsx or CSV."
        ) from None
    if len(names) > 1:
        notes.say(
            f"Of the {len(names)} sheets in {path.name}, the largest was read, {quoted(main.name)}; "
            "--sheet chooses another."
        )
    return replace(find_table(path.name, grid, notes, sample_rows), origin="workbook")


def _named(names: list[str], wanted: str | None, file: str) -> list[str]:
    """The sheets to choose from: all, or the one that the user named or numbered."""
    if wanted is None:
        return names
    if matches := [name for name in names if plain(name) == plain(wanted)]:
        return matches[:1]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return [names[int(wanted) - 1]]
    raise InputError(f"{file} has no sheet {quoted(wanted)}. It has {listed([quoted(name) for name in names])}.")


def _importance(sheet: "ExcelSheet") -> tuple[bool, int]:
    cells = sheet.total_height * sheet.width
    return cells > 0 and sheet.visible == "visible", cells


def _cells(text: pl.Series, exact: pl.Series) -> pl.Series:
    """As text, fastexcel rounds numbers to nine decimals and puts a time of day on the day before 1900."""
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text).str.strip_prefix("1899-12-31 ")
