"""Infinities, and numbers so large that their sums and squares would overflow."""

import math

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_MAGNITUDE
from coverlens.engine.core.text import counted, quoted
from coverlens.engine.reading.cells import filled, largest_size, nulled
from coverlens.engine.reading.notes import Notes


def computable(name: str, values: pl.Series, is_outcome: bool, notes: Notes) -> pl.Series:
    """Programs write their largest number for “no limit”, so it is infinite. Only an outcome may stay infinite."""
    if not values.dtype.is_float() or largest_size(values) <= MAX_MAGNITUDE:
        return values
    extreme = values.abs() > MAX_MAGNITUDE
    huge = values.filter(extreme & values.is_finite())
    if is_outcome and huge.abs().n_unique() > max(2, filled(values) / 10):
        raise InputError(
            f"The column {quoted(name)} has numbers too large to compute with, such as {huge[0]:.3g}; the limit is "
            f"{MAX_MAGNITUDE:g}. Write them in a larger unit, or as logarithms."
        )
    if len(huge):
        sentence = f"Numbers beyond ±{MAX_MAGNITUDE:g} are too large to compute with, and count as infinite in {{}}."
        notes.about(name, sentence, counted(len(huge), "cell"))
    if is_outcome:
        return (values.sign() * math.inf).zip_with(extreme.fill_null(False), values)
    notes.about(name, "Infinite values count as missing in {}.", counted(int(extreme.sum()), "cell"))
    return nulled(values, extreme)
