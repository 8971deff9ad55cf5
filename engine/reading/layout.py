"""Finds the table in a grid of text: its header, and the titles, totals and footers around it."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise
from operator import and_, or_

import polars as pl

from engine.errors import InputError
from engine.reading.cells import MISSING_MARKERS, filled, standard
from engine.reading.notes import Notes, counted, quoted
from engine.reading.sheet import Sheet, distinct_names

Row = tuple[str | None, ...]

HEAD_ROWS = 100
FOOTER_ROWS = 30
FIGURE = re.compile(r"(?:Rs\.? ?|[A-Z]{3} )?[-+−(\s$€£¥₹]*[.,]?\d[\d\s.,'’:/TZeE+-]*(?:[^\d\s_]{1,6})?")
TOTAL = re.compile(
    r"(?:(?:grand|sub)[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt|average|mean|итого|合计|合計)"
    r"(?: général| \(.*)?:?",
    re.IGNORECASE,
)
REMARK = re.compile(r"[#*`©(]|(?:source|note|generated|exported|printed)s?\b", re.IGNORECASE)


def find_table(
    file: str, grid: list[pl.Series], notes: Notes, sample_rows: int | None, widths: Sequence[int] = ()
) -> Sheet:
    """`widths` counts the cells on the first lines of a text file. The grid is emptied, to free its memory."""
    frame = pl.DataFrame([standard(grid.pop(0)).rename(str(position)) for position in range(len(grid))])
    head = frame.head(HEAD_ROWS).rows()
    if not any(map(any, head)):
        raise InputError(f"{file} has no rows of data.")
    figures = _figure_columns(head)
    top = _header_position(head, figures)
    header, start = head[top], top + 1
    if titles := sum(map(any, head[:top])):
        notes.say(f"The table in {file} starts below {counted(titles, 'row')} of titles, which are not data.")
    if _is_data(header, figures):
        header, start = (None,) * frame.width, top
        notes.say(f"{file} has no row of column names, so its first row was read as data.")
    elif start + 1 < len(head) and _is_units(head[start], figures):
        start += 1
        notes.say(f"The row below the column names of {file} holds units or descriptions, and was skipped.")
    body = _without_empty_rows(frame.slice(start))
    body = _without_repeated_header(file, body, header, notes)
    body = body.head(sample_rows) if sample_rows and body.height > sample_rows else _without_footer(file, body, notes)
    if widths and any(header):
        body = _without_overlong_rows(file, body, widths[top], notes)
    if not body.height:
        raise InputError(f"{file} has no rows of data below its column names.")
    used = [(name, column) for name, column in zip(header, body, strict=True) if name or filled(column)]
    names = distinct_names([name for name, _ in used], notes)
    return Sheet(file, {name: column for name, (_, column) in zip(names, used, strict=True)}, "delimited")


def _is_figure(cell: str | None) -> bool:
    return cell is not None and FIGURE.fullmatch(cell) is not None


def _figure_columns(head: list[Row]) -> list[int]:
    """The columns of numbers or dates. Words in them are what sets a header apart from data."""
    rows = [row for row in head if any(row)]
    later = rows[len(rows) // 2 :][-20:]
    cells = ([cell for cell in column if cell and cell not in MISSING_MARKERS] for column in zip(*later, strict=True))
    return [position for position, column in enumerate(cells) if sum(map(_is_figure, column)) > 0.6 * len(column)]


def _words(row: Row, figures: list[int]) -> list[str]:
    cells = (row[position] for position in figures)
    return [cell for cell in cells if cell and cell not in MISSING_MARKERS and not _is_figure(cell)]


def _header_position(head: list[Row], figures: list[int]) -> int:
    fills = [sum(cell is not None for cell in row) for row in head]
    usual = sorted(fill for fill in fills if fill)[sum(map(bool, fills)) * 3 // 4]
    wide = [
        position for position, fill in enumerate(fills) if fill > usual / 2 or _heads_an_index(head[position], usual)
    ]

    def likeness(position: int) -> tuple[int, int, bool]:
        follows_gap = position == 0 or not fills[position - 1]
        return len(set(_words(head[position], figures))), fills[position], follows_gap and position > wide[0]

    wordy = [position for position in wide[1:15] if len(_words(head[position], figures)) > len(figures) / 2]
    return max([wide[0], *wordy], key=likeness)


def _heads_an_index(row: Row, usual_fill: int) -> bool:
    """A single column, saved with its row numbers in an unnamed column before it."""
    return usual_fill == len(row) == 2 and row[0] is None and row[1] is not None


def _is_data(row: Row, figures: list[int]) -> bool:
    """Whether a supposed header is data. Years and quantiles are fair names, and they come in order."""
    cells = [row[position] or "" for position in figures]
    if len(cells) < 2 or not all(map(_is_figure, cells)):
        return False
    counts_up = cells[0].isdecimal() and cells == [str(int(cells[0]) + step) for step in range(len(cells))]
    return not counts_up and not all(
        len(a) >= 3 and (a[:2] == b[:2] or len(a) == len(b)) and a < b for a, b in pairwise(cells)
    )


def _is_units(row: Row, figures: list[int]) -> bool:
    words = _words(row, figures)
    marks = [row[position] for position in figures if row[position] in (*words, "-")]
    stands_alone = 0 < len(marks) == sum(cell is not None for cell in row)
    enough = stands_alone or len(words) >= max(2, len(figures) / 2) or any(word[0] in "([" for word in words)
    return enough and not any(_is_figure(row[position]) for position in figures)


def _without_empty_rows(body: pl.DataFrame) -> pl.DataFrame:
    if any(not column.has_nulls() for column in body):
        return body
    return body.filter(reduce(or_, (column.is_not_null() for column in body)))


def _without_repeated_header(file: str, body: pl.DataFrame, header: Row, notes: Notes) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    named = [(column, name) for column, name in zip(body, header, strict=True) if name]
    if len(named) < 2 or not (named[0][0] == named[0][1]).any() or any(_is_figure(name) for _, name in named):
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
        alone = sum(cell is not None for cell in row) == 1
        if alone and (REMARK.match(label) or (width > 2 and not _is_figure(label))):
            notes.about(label, "Remarks below the table were skipped: {}.")
        elif (TOTAL.fullmatch(label) and (body.to_series(position) == label).sum() == 1) or _sums_the_rest(body):
            notes.say(f"The row of totals at the end of {file}, which starts with {quoted(label)}, was skipped.")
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


def _without_overlong_rows(file: str, body: pl.DataFrame, width: int, notes: Notes) -> pl.DataFrame:
    """A separator inside an unquoted value shifts the rest of its row into the wrong columns."""
    if body.width <= width:
        return body
    overlong = reduce(or_, (column.is_not_null() for column in body.get_columns()[width:]))
    if not (count := int(overlong.sum())):
        return body
    example = quoted(" | ".join(cell or "" for cell in body.filter(overlong).row(0)))
    problem = f"{file} has {counted(count, 'row')} with more cells than its {width} column names, such as {example}"
    if count > max(1, body.height / 20):
        raise InputError(f"{problem}. Name every column, and put values that hold the separator in quotation marks.")
    notes.say(f"{problem}; such rows were skipped, because their values may be in the wrong columns.")
    return body.filter(~overlong)
