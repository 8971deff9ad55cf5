"""What every kind of column needs: missing-value markers, samples, and work on distinct values."""

from collections.abc import Sequence
from typing import cast

import polars as pl

from coverlens.engine.reading.parallel import in_parallel

# Exact spellings, because "Na" is sodium and "Nan" a name. "None" is a level: no garage is not an unknown garage.
MISSING_MARKERS = (
    *("", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N"),
    *("-", "--", "---", "–", "—", "?", ".", "..", "...", "…"),
    *("#N/A", "#NV", "#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!"),
)
PLACEHOLDERS = ("none", "nil", "unknown", "missing", "not available", "tbd", "tba", "n.d.", "nd", "error")
"""Labels in a category, and missing among numbers."""
SAMPLE_SIZE = 200
HASHED_CELLS = 1 << 19


def nulled(column: pl.Series, unwanted: pl.Series) -> pl.Series:
    return column.set(unwanted.fill_null(False), None) if unwanted.any() else column


def blanks(rows: int) -> pl.Series:
    return pl.repeat(None, rows, dtype=pl.String, eager=True)


def filled(column: pl.Series) -> int:
    return len(column) - column.null_count()


def sample(column: pl.Series, size: int = SAMPLE_SIZE) -> pl.Series:
    """Some filled cells from all over the column, to rule out a reading before trying it on every row."""
    if filled(column) <= size:
        return column.drop_nulls()
    if column.has_nulls():  # their places are far smaller than a copy of the filled cells
        return column.gather(sample(column.is_not_null().arg_true(), size))
    return column.sample(size, with_replacement=True, seed=0)


def value_counts(column: pl.Series) -> pl.DataFrame:
    """Each distinct `value` with its number of `rows`."""
    return column.drop_nulls().rename("value").value_counts(name="rows")


def commonest(column: pl.Series) -> tuple[str, int]:
    return value_counts(column).sort("rows", "value", descending=[True, False]).row(0)


def positions(column: pl.Series, distinct: pl.Series) -> pl.Series:
    """Where each row's value stands in `distinct`, to gather what was worked out once for that value."""
    places = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
    return column.replace_strict(distinct, places, default=None, return_dtype=pl.UInt32)


def row_hashes(columns: Sequence[pl.Series]) -> pl.Series:
    """A slice at a time, because Polars first copies what it hashes."""
    frame = pl.DataFrame({str(position): column for position, column in enumerate(columns)})
    parts = list(frame.iter_slices(HASHED_CELLS // max(1, frame.width))) or [frame]
    return pl.concat(in_parallel(pl.DataFrame.hash_rows, parts), rechunk=True)


def whole_if_possible(numbers: pl.Series) -> pl.Series:
    """Int64 for whole numbers, so that 12 and 12.0 are the same data however the file spells them."""
    if not numbers.dtype.is_float() or largest_size(numbers) > 2**53:
        return numbers
    is_whole = all((part == part.floor()).all() for part in (numbers.head(100), numbers))
    return numbers.cast(pl.Int64) if is_whole else numbers


def largest_size(numbers: pl.Series) -> float:
    return max(abs(cast(float, end or 0)) for end in (numbers.min(), numbers.max()))


def as_text(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Datetime:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f").str.strip_suffix(" 00:00:00")
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def declared_numbers(markers: Sequence[str]) -> list[float]:
    texts = pl.Series([marker.strip().replace("−", "-").replace(",", ".") for marker in markers], dtype=pl.String)
    return texts.cast(pl.Float64, strict=False).drop_nulls().to_list()


def without_markers(column: pl.Series, declared: Sequence[str], keep_na: bool = False) -> pl.Series:
    """The column with null for the usual missing-value markers and for those that the user declared."""
    if column.dtype == pl.String:
        column = nulled(column, column.is_in([mark for mark in MISSING_MARKERS if not (keep_na and mark == "NA")]))
        if declared:
            column = nulled(column, column.str.to_lowercase().is_in([marker.strip().lower() for marker in declared]))
    elif column.dtype.is_numeric() and declared:
        column = nulled(
            column, column.cast(pl.Float64).is_in(pl.Series(declared_numbers(declared), dtype=pl.Float64).implode())
        )
    return column


def standard(column: pl.Series) -> pl.Series:
    """A column of any type as Int64, Float64, Datetime or stripped text. Lists of labels become JSON, others null."""
    dtype = column.dtype
    if dtype.is_integer():
        fitting = column.cast(pl.Int64, strict=False)
        return fitting if fitting.null_count() == column.null_count() else column.cast(pl.String)
    if dtype.is_numeric():
        return column.cast(pl.Float64).fill_nan(None)
    if dtype in (pl.Date, pl.Datetime):
        return column.cast(pl.Datetime("us"))
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Time):
        return stripped(column.cast(pl.String))
    if is_label_list(dtype):
        objects = column.cast(pl.List(pl.String)).to_frame("v").to_struct(column.name).struct.json_encode()
        return nulled(objects.str.strip_prefix('{"v":').str.strip_suffix("}"), column.is_null())
    return blanks(len(column))


def is_label_list(dtype: pl.DataType) -> bool:
    inner = dtype.inner if isinstance(dtype, pl.List) else None
    return inner is not None and (inner.is_integer() or inner in (pl.String, pl.Categorical, pl.Enum, pl.Null))


def stripped(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars()
    return nulled(text, text == "")
