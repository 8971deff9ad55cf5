"""Bounds and true values that were stored with different precision."""

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Mask
from coverlens.engine.leaks.sample import sample_rows

FIFTEEN_DIGITS = 1e-14


def at_shared_precision(actual: Floats, lower: Floats, upper: Floats) -> tuple[Floats, Floats]:
    """The bounds, each moved onto its true value where one of the two was a float32 and they are equal as such."""
    narrow_actual = _was_float32(actual)

    def shared(bound: Floats) -> Floats:
        if not (narrow_actual or _was_float32(bound)):
            return bound
        narrowed = _narrowed(bound)
        return np.where((narrowed == _narrowed(actual)) & np.isfinite(narrowed), actual, bound)

    return shared(lower), shared(upper)


def _was_float32(values: Floats) -> bool:
    """Whole numbers and halves fit a float32 too, so it takes a fraction with the tail that widening leaves."""
    rows = np.flatnonzero(np.isfinite(values) & (values != np.floor(values)))
    fractions = values[rows[sample_rows(len(rows))]]
    narrowed = _narrowed(fractions)
    as_written = pl.Series(narrowed).cast(pl.String).cast(pl.Float64).to_numpy()
    return bool(_same(narrowed, fractions).all() and not _same(as_written, fractions).all())


def _same(first: Floats, second: Floats) -> Mask:
    """R and spreadsheets write only fifteen digits."""
    return np.abs(first - second) <= FIFTEEN_DIGITS * np.abs(second)


def _narrowed(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
