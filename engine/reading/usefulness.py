"""Which columns say nothing about a new row: the empty, the constant, identifiers and free text."""

import re

import polars as pl

from coverlens.engine.reading.cells import filled, sample

EMPTY = "Empty columns were left out: {}."
CONSTANT = "Columns with the same value in every row were left out: {}."
IDENTIFIER = "Identifiers name a row without describing it, so they were left out: {}."
FREE_TEXT = "Free text is different in most rows, so it was left out: {}."

_KEY_WORDS = {"id", "uuid", "guid"}
_POSTCODE_WORDS = {"zip", "zipcode", "postcode", "postal", "fips"}
_SERIAL_WORDS = {"no", "nr", "number", "#", "key", "code", "ref", "serial", "sku", "phone"}
_SAVED_INDEX = re.compile(r"unnamed:? \d+(?:\.\d+)?|__index_level_\d__|level_0|\.\.\.1|_c0", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"index|idx|rows?|row[ ._]?names?", re.IGNORECASE)
_COUNTS_TIME = {"t", "time", "day", "week", "month", "year", "hour", "period", "step", "age", "x"}
FEWEST_ROWS_TO_JUDGE = 10


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def names_a_key(name: str) -> bool:
    """Whether whole numbers under this name are labels, such as a store's ID or a postcode."""
    words = name_words(name)
    return bool(words) and (bool({words[0], words[-1]} & _KEY_WORDS) or words[0] in _POSTCODE_WORDS)


def may_count_rows(name: str) -> bool:
    """Whether 1, 2, 3 and so on is what one would expect under this name."""
    words = {*_KEY_WORDS, *_SERIAL_WORDS, *_COUNTS_TIME, "n", "i", "obs", "case", "rank", "name"} - {"x", "age"}
    return bool(_ROW_NUMBER.fullmatch(name)) or not words.isdisjoint(name_words(name))


def is_constant(values: pl.Series) -> bool:
    """One label among blanks is not constant: it is a tick box, and tells rows apart."""
    return (
        len(values) > 1 and not values.has_nulls() and all((part == values[0]).all() for part in (values[:100], values))
    )


def why_useless(name: str, values: pl.Series, labels: int, first_file_rows: int, is_index: bool) -> str | None:
    """The note that explains why to leave the column out, if there is a reason. Text has so many `labels`."""
    if not filled(values):
        return EMPTY
    if is_constant(values):
        return CONSTANT
    # A test file may reuse the identifiers of the training file.
    first = values.head(first_file_rows).drop_nulls()
    if values.dtype == pl.Int64:
        return IDENTIFIER if is_index or _SAVED_INDEX.fullmatch(name) or _numbers_rows(name, first) else None
    if values.dtype != pl.String or len(first) < 2:
        return None
    distinct_share = (labels if len(first) == filled(values) else first.n_unique()) / len(first)
    if distinct_share <= 0.5:
        return None
    if names_a_key(name) and distinct_share > 0.9:
        return IDENTIFIER
    if len(first) < FEWEST_ROWS_TO_JUDGE:
        return None
    texts = sample(first).to_list()
    words = sum(len(text.split()) for text in texts) / len(texts)
    if words >= 7 or (words >= 4 and distinct_share > 0.95):
        return FREE_TEXT
    return IDENTIFIER if distinct_share > 0.95 else None


def _numbers_rows(name: str, numbers: pl.Series) -> bool:
    """Distinct whole numbers may well be mileages, so it takes a telling name or a count of the rows."""
    if len(numbers) < 2:
        return False
    words = name_words(name)
    if names_a_key(name):
        return numbers.n_unique() > 0.9 * len(numbers)
    if _ROW_NUMBER.fullmatch(name):
        return numbers.n_unique() == len(numbers)
    if len(numbers) < FEWEST_ROWS_TO_JUDGE:
        return False
    if words and words[-1] in _SERIAL_WORDS and not _COUNTS_TIME.intersection(words):
        return numbers.n_unique() > 0.98 * len(numbers)
    counts_rows = numbers[0] in (0, 1) and numbers[-1] == numbers[0] + len(numbers) - 1 and numbers.is_sorted()
    return counts_rows and not _COUNTS_TIME.intersection(words) and numbers.n_unique() == len(numbers)
