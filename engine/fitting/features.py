"""Columns as a numeric matrix. Nothing here is learned from the target, so it may precede the split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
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

    def take(self, rows: Ints | Mask | slice) -> "Features":
        return replace(self, values=self.values[rows])


def choose_features(table: Table, chosen: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """The columns that the user chose, or else every usable one, without the excluded."""
    usable = [name for name, kind in table.kinds.items() if kind != "ignored"]
    names = [name for name in dict.fromkeys(map(table.resolve, chosen)) or usable if name not in excluded]
    if not names:
        raise InputError(f"No column is left to predict from. Name one with {setting('features')}, or add one.")
    return names


def feature_matrix(table: Table, names: Sequence[str], time: str | None = None) -> Features:
    """`time` names the column along which the run is split forward. It is a feature only if it is among `names`."""
    parts = [(part, name) for name in names for part in _numeric(table.columns[name], forward=time is not None)]
    values = np.empty((table.height, len(parts)))
    for position, (part, _) in enumerate(parts):
        values[:, position] = part.cast(pl.Float64).to_numpy()
    values[np.isinf(values)] = np.nan
    sources = [name for _, name in parts]
    categorical = np.array([table.kinds[name] == "category" for name in sources])
    return Features(values, categorical, sources.index(time) if time in sources else None)


def _numeric(column: pl.Series, forward: bool) -> list[pl.Series]:
    if column.dtype == pl.String:
        return [column.cast(pl.Enum(column.drop_nulls().unique().sort())).to_physical()]
    if column.dtype == pl.Datetime:
        hour = column.dt.hour() + column.dt.minute() / 60
        day = column.dt.epoch("s") / 86_400
        return [day, *(_season(day) if forward else [column.dt.month()]), column.dt.weekday(), hour]
    return [column]


def _season(day: pl.Series) -> list[pl.Series]:
    """The time of year as a point on a circle, where January follows December."""
    known = day.drop_nulls().to_numpy()
    if not len(known) or np.ptp(known) < SEASON_DAYS:
        return []
    angle = day.floor() * (2 * np.pi / DAYS_IN_YEAR)
    # Rounded, as a sine's last bit depends on the processor.
    return [angle.sin().round(4), angle.cos().round(4)]
