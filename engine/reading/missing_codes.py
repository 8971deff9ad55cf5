"""Numbers such as −999 that probably stand for “no value”, though nobody declared them."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import amount, counted, exact, listed, quoted
from coverlens.engine.reading.cells import declared_numbers, sample
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.parallel import in_parallel

SAMPLE_SIZE = 20_000
MOST_CODES_AT_ONE_END = 3
NEIGHBOURS = 10
FAR = 10
NOTE = (
    "A number that recurs far outside the others may stand for “no value” in {}. It was read as a value: "
    "declare it as “missing” if it is a code, or as “not missing” if it is real."
)
_REPEATED_DIGITS = re.compile(r"9+[0-9]|9{2,}[0-9]?\.9+|([1-8])\1{2,}|77|88")
_TYPE_LIMITS = {2**bits - less for bits in (8, 15, 16, 31, 32, 63) for less in (0, 1)}


def question_codes(
    columns: Mapping[str, pl.Series], decisive: Sequence[str], not_missing: Sequence[str], notes: Notes
) -> None:
    """Stops at a code in a decisive column, and notes those in the others."""
    real = declared_numbers(not_missing)
    at_both_ends = in_parallel(lambda column: _codes(column, -1) | _codes(column, 1), columns.values())
    for (name, column), suspects in zip(columns.items(), at_both_ends, strict=True):
        codes = {code: rows for code, rows in suspects.items() if code not in real}
        if not codes:
            continue
        found = listed([f"{quoted(exact(code))} in {counted(rows, 'row')}" for code, rows in codes.items()])
        if name not in decisive:
            notes.about(name, NOTE, found)
            continue
        rest = column.filter(column.is_finite() & ~column.cast(pl.Float64).is_in(list(codes))).to_numpy()
        missing, kept = (setting(key, *map(exact, codes)) for key in ("missing", "not_missing"))
        raise InputError(
            f"The column {quoted(name)} is {found}, far outside its other values, which run from "
            f"{amount(float(rest.min()))} to {amount(float(rest.max()))}. If that means “no value”, use {missing}. "
            f"If it is real, use {kept}."
        )


def _codes(column: pl.Series, sign: int) -> dict[float, int]:
    """The codes at the top of the column, or with a `sign` of −1 at its bottom, with their counts."""
    end = cast(float | None, column.max() if sign > 0 else column.min())
    if end is None or (math.isfinite(end) and not _is_memorable(float(end))):
        return {}
    rest = column.filter(column.is_finite()).cast(pl.Float64).to_numpy() * sign
    outermost: dict[float, int] = {}
    codes: dict[float, int] = {}
    while len(rest) and len(outermost) < MOST_CODES_AT_ONE_END and _is_memorable(edge := float(rest.max())):
        inside = rest[rest < edge]
        outermost[edge * sign], rest = len(rest) - len(inside), inside
        if len(rest) and _stands_apart(edge, rest, is_negative=edge * sign < 0):
            codes = {code: rows for code, rows in outermost.items() if rows > 1}
    return codes


def _is_memorable(value: float) -> bool:
    return _is_pattern(value) or (abs(value) >= 1 and float(f"{value:.1g}") == value)


def _is_pattern(value: float) -> bool:
    # Seven digits undo the widening of a float32, which turns 999.9 into 999.90002.
    digits = exact(abs(value)) if value.is_integer() else f"{abs(value):.7g}"
    return bool(_REPEATED_DIGITS.fullmatch(digits)) or abs(value) in _TYPE_LIMITS or abs(value) >= 1e20


def _stands_apart(edge: float, rest: Floats, is_negative: bool) -> bool:
    """`edge` is above all of `rest`. A cap fails this: the other values run right up to it."""
    values = np.append(sample(pl.Series(rest), SAMPLE_SIZE).to_numpy(), rest.max())
    distinct = np.unique(values)
    if len(distinct) < 2:
        return False
    gap, nearest = edge - distinct[-1], distinct[-NEIGHBOURS:]
    if is_negative and edge >= 99 and distinct[-1] <= 0 and len(distinct) >= NEIGHBOURS:
        return True  # the only negative value in a column of amounts
    if is_negative or _is_pattern(edge):
        spread = np.ptp(np.quantile(distinct, [0.25, 0.75]))
        return bool(gap > max(FAR * np.diff(nearest).mean(), spread / 2))
    # A round positive number is often a real limit or prize, so it must be further out.
    return bool(gap > FAR * np.ptp(distinct)) and len(distinct) >= NEIGHBOURS
