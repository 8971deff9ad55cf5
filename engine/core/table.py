"""A table whose columns are understood.

Column names are the user's text, and `pl.col` reads `^a.*$` or `*` as a pattern. So columns are kept in a dict
and handled as nameless Series, never selected by name in an expression.
"""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.names import NONE, column_key, resolve_column
from coverlens.engine.core.spec import ColumnKind


def by_position(columns: Iterable[pl.Series]) -> pl.DataFrame:
    """Named by position, so that no name is read as a pattern."""
    return pl.DataFrame({str(position): column for position, column in enumerate(columns)})


@dataclass(frozen=True)
class Table:
    """Numbers are Int64 or Float64, categories String and dates Datetime. A missing value is null, never NaN."""

    columns: dict[str, pl.Series]
    kinds: dict[str, ColumnKind]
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
        is_none = setting is None or (column_key(setting) == NONE and setting not in self.columns)
        return None if is_none else self.resolve(str(setting))

    def without(self, names: Container[str]) -> Table:
        kinds = {name: kind for name, kind in self.kinds.items() if name not in names}
        return replace(self, columns={name: self.columns[name] for name in kinds}, kinds=kinds)

    def take(self, rows: Ints) -> Table:
        positions = pl.Series(rows, dtype=pl.UInt32)
        return replace(self, columns={name: column.gather(positions) for name, column in self.columns.items()})
