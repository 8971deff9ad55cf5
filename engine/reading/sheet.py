"""One file's cells, under their column names, before anything is understood."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

import polars as pl

from coverlens.engine.core import limits
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import column_key
from coverlens.engine.reading.notes import Notes

UNNAMED = "Column"
type SavedAs = Literal["comma-separated", "delimited", "workbook", "typed"]


@dataclass(frozen=True)
class Sheet:
    file: str
    columns: dict[str, pl.Series]
    saved_as: SavedAs
    index: tuple[str, ...] = ()
    """The first columns, if the header leaves them unnamed: that is how a data frame's index is saved."""
    typed: dict[str, pl.Series] | None = None
    """The columns of a frame, in their own types, for those who must hand them back."""
    is_shaped: bool = False
    """Whether its columns have been derived, renamed and laid out as a run has them."""
    lists: tuple[str, ...] = ()
    """The columns that held lists of labels, and now hold those as JSON."""
    polls: dict[object, Counter[str]] = field(default_factory=dict, init=False, repr=False, compare=False)
    """How its columns have voted on a convention, so that each of a thousand files may ask."""

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values())))


def named_sheet(file: str, columns: Sequence[tuple[str | None, pl.Series]], saved_as: SavedAs, notes: Notes) -> Sheet:
    header = [name for name, _ in columns]
    names = distinct_names(header, notes)
    unnamed = len(list(takewhile(lambda name: not name, header))) if any(header) else 0
    return Sheet(file, dict(zip(names, (cells for _, cells in columns), strict=True)), saved_as, tuple(names[:unnamed]))


def distinct_names(header: Sequence[str | None], notes: Notes) -> list[str]:
    written = [" ".join(unicodedata.normalize("NFC", name or "").strip().splitlines()) for name in header]
    reserved = set(map(column_key, written))
    names: dict[str, None] = {}
    for position, original in enumerate(written, start=1):
        name = base = original or f"{UNNAMED} {position}"
        copy = 1
        while name in names or (name != original and column_key(name) in reserved):
            copy += 1
            name = f"{base} ({copy})"
        if name != original:
            notes.about(name, "Columns with a blank or repeated name were named {}.")
        names[name] = None
    return list(names)


def check_size(file: str, *, rows: int = 0, columns: int = 0, unpacked_bytes: int = 0, roughly: str = "") -> None:
    for size, limit, what in (
        (rows, limits.MAX_ROWS, "rows"),
        (columns, limits.MAX_COLUMNS, "columns"),
        (unpacked_bytes, limits.MAX_UNPACKED_BYTES, "bytes when unpacked"),
    ):
        if size > limit:
            raise InputError(
                f"{file} has {roughly}{size:,} {what}, and the limit is {limit:,}. Save a smaller part of it."
            )
