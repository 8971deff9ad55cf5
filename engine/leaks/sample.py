"""The bounded sample on which columns are compared, and how closely two of them agree."""

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints

SAMPLE_ROWS = 2_000
FEWEST_ROWS = 20
HUGE = 1e60


def sample_rows(count: int, most: int = SAMPLE_ROWS) -> Ints:
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def floats(column: pl.Series) -> Floats:
    return finite(column.cast(pl.Float64).to_numpy())


def finite(values: Floats) -> Floats:
    """NaN for what is infinite, or would be once squared and summed."""
    return np.where(np.abs(values) < HUGE, values, np.nan)


def ranks(values: Floats) -> Floats:
    """From −0.5 to 0.5 with a mean of 0. Ties share a rank, and NaN has none."""
    known, ranked = ~np.isnan(values), np.full(len(values), np.nan)
    codes, sizes = np.unique(values[known], return_inverse=True, return_counts=True)[1:]
    ranked[known] = level_ranks(sizes)[codes]
    return ranked


def level_ranks(sizes: Ints) -> Floats:
    """The `ranks` of distinct values in rising order, given how many rows have each."""
    return (np.cumsum(sizes) - sizes / 2) / max(1, int(sizes.sum())) - 0.5


def rank_correlation(first: Floats, second: Floats) -> float:
    known = np.isfinite(first) & np.isfinite(second)
    if known.sum() < FEWEST_ROWS:
        return 0.0
    first, second = ranks(first[known]), ranks(second[known])
    scale = np.sqrt((first @ first) * (second @ second))
    return round(float(first @ second / scale), 9) if scale else 0.0
