"""Labels that look like something else: digits that are codes, and the NA that is North America or Namibia."""

from collections.abc import Iterable

import polars as pl

from coverlens.engine.reading.cells import MISSING_MARKERS, PLACEHOLDERS, sample, value_counts
from coverlens.engine.reading.usefulness import name_words

SAMPLE_SIZE = 5000
WORLD_REGIONS = ("eu", "emea", "apac", "apj", "latam", "mena", "mea", "anz", "row", "europe", "asia", "asia pacific")
CODE_WORDS = {"code", "location", "region", "state", "county", "district", "department", "zone", "fips", "geo", "id"}
FEWEST_EVEN_CODES = 5


def are_codes(name: str, text: pl.Series) -> bool:
    """Whether digits are labels: as numbers they would lose a leading zero, their last digits or codes such as US."""
    if text.dtype != pl.String:
        return False
    cells = sample(text, SAMPLE_SIZE)
    digits = cells.filter(cells.str.contains("^[0-9]+$"))
    if digits.is_empty() or cells.str.contains("^[0-9]+[.,][0-9]+$").any():
        return False
    is_named = not CODE_WORDS.isdisjoint(name_words(name)[-1:])
    lettered = _lettered(text if is_named else cells)
    if digits.str.contains("^(?:0[0-9]+|[0-9]{17,})$").any():
        return len(digits) + len(_lettered(cells)) > 0.9 * len(cells)
    return len(lettered) > 0 and (is_named or _are_even(digits, lettered))


def _lettered(cells: pl.Series) -> pl.Series:
    codes = cells.filter(cells.str.contains("^(?:[A-Z]{2,5}|[0-9][A-Z])$"))
    return codes.filter(~codes.str.to_lowercase().is_in(PLACEHOLDERS))


def _are_even(digits: pl.Series, lettered: pl.Series) -> bool:
    """Codes have one length, and in a table of places each has about as many rows as the others."""
    rows = value_counts(pl.concat([digits, lettered]))["rows"].to_numpy()
    has_one_length = pl.concat([digits, lettered]).str.len_bytes().n_unique() == 1
    return has_one_length and len(rows) >= FEWEST_EVEN_CODES and max(3, rows.max() / 3) <= rows.min()


def na_is_a_label(text: pl.Series, file_columns: Iterable[pl.Series]) -> bool:
    """Beside world regions it is. Beside two-letter codes it is too, unless the file uses NA for its gaps."""
    if text.dtype != pl.String or not (text == "NA").any():
        return False
    labels = _other_labels(text)
    return labels.str.to_lowercase().is_in(WORLD_REGIONS).any() or (
        _are_letter_pairs(labels) and not any(map(_has_na_for_gaps, file_columns))
    )


def _other_labels(text: pl.Series) -> pl.Series:
    labels = sample(text, SAMPLE_SIZE).unique()
    return labels.filter(~labels.is_in(MISSING_MARKERS))


def _are_letter_pairs(labels: pl.Series) -> bool:
    return len(labels) > 1 and labels.str.contains("^[A-Z]{2}$").sum() >= 0.9 * len(labels)


def _has_na_for_gaps(column: pl.Series) -> bool:
    return column.dtype == pl.String and (column == "NA").any() and not _are_letter_pairs(_other_labels(column))
