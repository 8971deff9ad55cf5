"""Rows below the header that are not data: empty rows, repeated headers, totals, remarks and shifted rows."""

import re
from functools import reduce
from operator import and_, or_

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import counted
from coverlens.engine.reading.cells import filled
from coverlens.engine.reading.notes import Notes

type Row = tuple[str | None, ...]

FOOTER_ROWS = 30
TOTAL = re.compile(
    r"(?:grand )?(?:totals?|totale|totaal|summe|gesamt|итого|合计|合計)(?: général| \(.*)?:?", re.IGNORECASE
)
SUMMARY = re.compile(r"(?:sum|average|mean|median):?", re.IGNORECASE)
"""These are also ordinary labels, so they mark a summary only in a row with gaps."""
SUBTOTALS = ("Subtotal", "Sub-total", "Sub Total", "Sub total", "SUBTOTAL", "subtotal")
REMARK = re.compile(r"[*`©\x1a]|# |\(\d+ rows|(?:source|note|generated|exported|printed)s?\b", re.IGNORECASE)


def data_rows(
    file: str, body: pl.DataFrame, header: Row, notes: Notes, sample_rows: int | None, is_last: bool
) -> pl.DataFrame:
    body = _without_repeated_header(file, _without_empty_rows(body), header, notes)
    if (subtotals := body.to_series().is_in(SUBTOTALS).fill_null(False)).any():
        notes.say(f"Subtotals are not data, so {file} was read without {counted(int(subtotals.sum()), 'such row')}.")
        body = body.filter(~subtotals)
    if sample_rows and body.height > sample_rows:
        return body.head(sample_rows)
    return _without_footer(file, body, notes) if is_last else body


def _without_empty_rows(body: pl.DataFrame) -> pl.DataFrame:
    if any(not column.has_nulls() for column in body):
        return body
    return body.filter(reduce(or_, (column.is_not_null() for column in body)))


def _without_repeated_header(file: str, body: pl.DataFrame, header: Row, notes: Notes) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    named = [(column, name) for column, name in zip(body, header, strict=True) if name]
    if len(named) < 2 or not (named[0][0] == named[0][1]).any() or not all(name[0].isalpha() for _, name in named[:2]):
        return body
    repeats = reduce(and_, (column.eq_missing(name) for column, name in named))
    if repeats.any():
        notes.say(f"{file} repeats its column names in {counted(int(repeats.sum()), 'row')}, which are not data.")
    return body.filter(~repeats)


def _without_footer(file: str, body: pl.DataFrame, notes: Notes) -> pl.DataFrame:
    width = sum(filled(column) > 0 for column in body)
    for _ in range(min(FOOTER_ROWS, body.height - 1)):
        row = body.row(-1)
        position, label = next((position, cell) for position, cell in enumerate(row) if cell)
        cells = sum(cell is not None for cell in row)
        is_sentence = width > 2 and " " in label and label[0].isalpha()
        names_a_total = TOTAL.fullmatch(label) or (SUMMARY.fullmatch(label) and cells < width)
        if cells == 1 and (REMARK.match(label) or is_sentence):
            notes.say(f"Remarks below the table in {file} were skipped.")
        elif (names_a_total and (body.to_series(position) == label).sum() == 1) or _sums_the_rest(body):
            notes.say(f"The row of totals at the end of {file} was skipped.")
        else:
            break
        body = body.head(-1)
    return body


def _sums_the_rest(body: pl.DataFrame) -> bool:
    """Whether the last row is a total with no label."""
    cells = [(column, cell) for column, cell in zip(body, body.row(-1), strict=True) if cell]
    if body.height < 6 or len(cells) == body.width:
        return False
    for column, _ in cells:
        numbers = column.cast(pl.Float64, strict=False)
        last, rest = numbers[-1], numbers.head(-1)
        if not last or (rest != 0).sum() < 3 or not abs(rest.sum() - last) <= 1e-6 * abs(last):
            return False
    return True


def without_overlong_rows(file: str, body: pl.DataFrame, width: int, rows_above: int, notes: Notes) -> pl.DataFrame:
    """The first `width` columns. A separator inside an unquoted value shifts the rest of its row out of them."""
    table, surplus = body[:, :width], body.get_columns()[width:]
    if not any(map(filled, surplus)):
        return table
    overlong = reduce(or_, (column.is_not_null() for column in surplus))
    count, first = int(overlong.sum()), rows_above + overlong.arg_true()[0] + 1
    problem = f"{file} has {counted(count, 'row')} with more cells than its header, first at row {first:,}"
    if count > max(1, body.height / 20):
        raise InputError(
            f"{problem}. Name every column, and put values that hold the separator in quotation marks. "
            "A first line such as sep=; says which separator it is."
        )
    notes.say(f"{problem}; such rows were skipped, because their values may be in the wrong columns.")
    return table.filter(~overlong)
