"""The table that a grid of text holds under its header."""

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.reading.cells import filled
from coverlens.engine.reading.header import Header
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.rows import data_rows, without_overlong_rows
from coverlens.engine.reading.sheet import SavedAs, Sheet, named_sheet


def table_under(
    file: str,
    header: Header,
    grid: list[pl.Series],
    saved_as: SavedAs,
    notes: Notes,
    sample_rows: int | None,
    is_last: bool = True,
) -> Sheet:
    """The grid's cells are stripped, and null if empty. It is emptied, to free its memory."""
    frame = pl.DataFrame([grid.pop(0).rename(str(position)) for position in range(len(grid))])
    body = without_overlong_rows(file, frame.slice(header.start), len(header.names), header.start, notes)
    body = data_rows(file, body, header.names, notes, sample_rows, is_last)
    if not body.height:
        raise InputError(f"{file} has no rows of data below its column names.")
    used = [(name, column) for name, column in zip(header.names, body, strict=True) if name or filled(column)]
    return named_sheet(file, used, saved_as, notes)
