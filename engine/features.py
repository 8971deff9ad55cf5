"""Columns as a numeric matrix. Nothing here is learned from the target, so it may precede the split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats, Mask
from engine.errors import InputError
from engine.table import Table


@dataclass(frozen=True)
class Features:
    values: Floats
    """Rows × features. A category is an arbitrary whole-number code, and a missing value is NaN."""
    categorical: Mask


def choose_features(table: Table, chosen: Sequence[str], excluded: Sequence[str]) -> list[str]:
    """The columns that the user chose, or else every usable one, without the excluded."""
    usable = [name for name, kind in table.kinds.items() if kind != "ignored"]
    names = [name for name in dict.fromkeys(map(table.resolve, chosen)) or usable if name not in excluded]
    if not names:
        raise InputError("No column is left to predict from. Name one with --feature, or add one to the file.")
    return names


def feature_matrix(table: Table, names: Sequence[str]) -> Features:
    parts = [(part, table.kinds[name] == "category") for name in names for part in _numeric(table.columns[name])]
    values = np.empty((table.height, len(parts)))
    for position, (part, _) in enumerate(parts):
        values[:, position] = part.cast(pl.Float64).to_numpy()
    values[np.isinf(values)] = np.nan
    return Features(values, np.array([is_category for _, is_category in parts]))


def _numeric(column: pl.Series) -> list[pl.Series]:
    if column.dtype == pl.String:
        return [column.cast(pl.Enum(column.drop_nulls().unique().sort())).to_physical()]
    if column.dtype == pl.Datetime:
        hour = column.dt.hour() + column.dt.minute() / 60
        return [column.dt.epoch("s") / 86_400, column.dt.month(), column.dt.weekday(), hour]
    return [column]
