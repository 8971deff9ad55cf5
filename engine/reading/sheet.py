"""One file's cells, under their column names, before anything is understood."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from engine.errors import InputError
from engine.limits import MAX_COLUMNS, MAX_ROWS, MAX_UNPACKED_BYTES
from engine.reading.notes import Notes
from engine.table import plain

UNNAMED = "Column"


@dataclass(frozen=True)
class Sheet:
    file: str
    columns: dict[str, pl.Series]
    origin: Literal["comma-separated", "delimited", "workbook", "parquet"]

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values())))


def distinct_names(header: Sequence[str | None], notes: Notes) -> list[str]:
    written = [" ".join((name or "").strip().splitlines()) for name in header]
    reserved = set(map(plain, written))
    names: dict[str, None] = {}
    for position, original in enumerate(written, start=1):
        name = base = original or f"{UNNAMED} {position}"
        copy = 1
        while name in names or (name != original and plain(name) in reserved):
            copy += 1
            name = f"{base} ({copy})"
        if name != original:
            notes.about(name, "Columns with a blank or repeated name were named {}.")
        names[name] = None
    return list(names)


def check_size(file: str, *, rows: int = 0, columns: int = 0, unpacked_bytes: int = 0) -> None:
    for size, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (unpacked_bytes, MAX_UNPACKED_BYTES, "bytes when unpacked"),
    ):
        if size > limit:
            raise InputError(f"{file} has {size:,} {what}, and the limit is {limit:,}. Save a smaller part of it.")
