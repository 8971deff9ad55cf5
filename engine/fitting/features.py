"""Columns as a numeric matrix. Nothing here is learned from the target, so it may precede the split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.spec import ColumnKind
from coverlens.engine.core.table import Table

DAYS_IN_YEAR = 365.25
# With less, the rows before the held-out ones hardly repeat a season, so it cannot be told from a trend.
SEASON_DAYS = 1.5 * DAYS_IN_YEAR


@dataclass(frozen=True)
class Features:
    values: Floats
    """Rows × features. A category is an arbitrary whole-number code, and a missing value is NaN."""
    categorical: Mask
    time: int | None = None
    """Which feature says when a row happened, in a run that is split forward."""

    def take(self, rows: Ints | Mask | slice) -> Features:
        return replace(self, values=self.values[rows])


def choose_features(table: Table, chosen: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """The columns that the user chose, or else every usable one, without the excluded."""
    usable = [name for name, kind in table.kinds.items() if kind != "ignored"]
    names = [name for name in dict.fromkeys(map(table.resolve, chosen)) or usable if name not in excluded]
    if not names:
        raise InputError(f"No column is left to predict from. Name one with {setting('features')}, or add one.")
    return names


def feature_matrix(table: Table, names: Sequence[str], time: str | None = None) -> Features:
    return Coding.of(table, names, time).features(table)


@dataclass(frozen=True)
class Coding:
    """How a table's columns become numbers. Later rows get the same codes."""

    kinds: dict[str, ColumnKind]
    labels: dict[str, pl.Series]
    seasonal: frozenset[str]
    time: str | None
    """The column along which the run is split forward. It is a feature only if it is among `kinds`."""

    @classmethod
    def of(cls, table: Table, names: Sequence[str], time: str | None) -> Coding:
        columns = {name: table.columns[name] for name in names}
        labels = {name: c.drop_nulls().unique().sort() for name, c in columns.items() if c.dtype == pl.String}
        seasonal = frozenset(name for name, c in columns.items() if c.dtype == pl.Datetime and _has_seasons(c))
        return cls({name: table.kinds[name] for name in names}, labels, seasonal, time)

    def features(self, table: Table) -> Features:
        parts = [(part, name) for name in self.kinds for part in self._numeric(name, table.columns[name])]
        values = np.empty((table.height, len(parts)))
        for position, (part, _) in enumerate(parts):
            values[:, position] = part.cast(pl.Float64).to_numpy()
        values[np.isinf(values)] = np.nan
        sources = [name for _, name in parts]
        categorical = np.array([self.kinds[name] == "category" for name in sources])
        return Features(values, categorical, sources.index(self.time) if self.time in sources else None)

    def _numeric(self, name: str, column: pl.Series) -> list[pl.Series]:
        if (labels := self.labels.get(name)) is not None:  # all unseen labels share one more code
            codes = column.cast(pl.Enum(labels), strict=False).to_physical().cast(pl.Float64)
            return [codes.set(codes.is_null() & column.is_not_null(), len(labels))]
        if column.dtype != pl.Datetime:
            return [column]
        day, hour = _day(column), column.dt.hour() + column.dt.minute() / 60
        season = [column.dt.month()] if self.time is None else _season(day) if name in self.seasonal else []
        return [day, *season, column.dt.weekday(), hour]


def _day(column: pl.Series) -> pl.Series:
    return column.dt.epoch("s") / 86_400


def _has_seasons(column: pl.Series) -> bool:
    known = _day(column).drop_nulls().to_numpy()
    return bool(len(known) and np.ptp(known) >= SEASON_DAYS)


def _season(day: pl.Series) -> list[pl.Series]:
    """The time of year as a point on a circle, where January follows December."""
    angle = day.floor() * (2 * np.pi / DAYS_IN_YEAR)
    # Rounded, as a sine's last bit depends on the processor.
    return [angle.sin().round(4), angle.cos().round(4)]
