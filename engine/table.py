"""A table whose columns are understood.

Column names are the user's text, and `pl.col` reads `^a.*$` or `*` as a pattern. So columns are kept in a dict
and handled as nameless Series, never selected by name in an expression.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from engine.arrays import Ints
from engine.errors import InputError
from engine.spec import Kind

NONE = "none"


@dataclass(frozen=True)
class Table:
    """Numbers are Int64 or Float64, categories String and dates Datetime. A missing value is null, never NaN."""

    columns: dict[str, pl.Series]
    kinds: dict[str, Kind]
    notes: list[str] = field(default_factory=list)
    """One plain sentence for each decision taken about the data."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "columns", {name: column.alias("") for name, column in self.columns.items()})

    @property
    def height(self) -> int:
        return len(next(iter(self.columns.values())))

    def resolve(self, name: str) -> str:
        return resolve_column(name, self.columns)

    def resolve_or_none(self, setting: str | None) -> str | None:
        """For a setting that names a column, or says “none”."""
        return (
            None
            if setting is None or (plain(setting) == NONE and setting not in self.columns)
            else self.resolve(setting)
        )

    def take(self, rows: Ints) -> "Table":
        positions = pl.Series(rows, dtype=pl.UInt32)
        return replace(self, columns={name: column.gather(positions) for name, column in self.columns.items()})


def plain(text: str) -> str:
    """The form in which two spellings that differ only in case or spaces are equal."""
    return " ".join(text.split()).casefold()


def resolve_column(name: str, names: Iterable[str]) -> str:
    """The column that the user means, whatever its letter case and stray spaces."""
    known = list(names)
    if name in known:
        return name
    matches = [candidate for candidate in known if plain(candidate) == plain(name)]
    if len(matches) == 1:
        return matches[0]
    close = matches or difflib.get_close_matches(name, known, n=3)
    if close:
        raise InputError(f"There is no column “{name}”. Did you mean {' or '.join(f'“{c}”' for c in close)}?")
    more = f" and {len(known) - 12:,} more" if len(known) > 12 else ""
    raise InputError(f"There is no column “{name}”. The columns are {', '.join(known[:12])}{more}.")
