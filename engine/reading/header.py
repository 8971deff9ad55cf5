"""Finds the column names among a grid's first rows: below titles, above units, or not there at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import counted
from coverlens.engine.reading.cells import MISSING_MARKERS, PLACEHOLDERS
from coverlens.engine.reading.header_levels import are_three_levels, join_levels, names_the_index, spans_columns
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.rows import Row

HEAD_ROWS = 100
FIGURE = re.compile(r"(?:Rs\.? ?|[A-Z]{3} )?[-+−(\s$€£¥₹]*[.,]?\d[\d\s.,'’:/TZeE+-]*(?:[^\d\s_]{1,6})?")
RULE = re.compile(r"[-=:+]{3,}")
YEAR_OR_QUANTILE = re.compile(r"(?:19|20)\d\d(?:\D.*)?|0?[.,](?:\d\d?|\d\d[159])|[\d.]+ ?%")


@dataclass(frozen=True)
class Header:
    names: Row
    """All None if the table has no header."""
    top: int
    """The first row of the names."""
    start: int
    """The first row of data."""


def find_header(file: str, head: list[Row], notes: Notes, widths: Sequence[int] = ()) -> Header:
    """`widths` counts the cells on the first lines of a text file."""
    if not any(map(any, head)):
        raise InputError(f"{file} has no rows of data.")
    figures = _figure_columns(head)
    if are_three_levels(head) and len(_words(head[2], figures)) > 1:
        notes.say(f"{file} has its column names in three rows, which were joined.")
        index = head[3] if names_the_index(head[3], figures) and not any(map(_is_figure, head[3])) else ()
        return Header(join_levels(join_levels(head[0], head[1], ()), head[2], index), 0, 3 + bool(index))
    top = _header_position(head, figures)
    if header := _in_two_rows(head, top - 1, figures) or _in_two_rows(head, top, figures):
        notes.say(f"{file} has its column names in two rows, which were joined.")
    else:
        if top and any(head[top - 1]) and widths and _is_data(head, top, figures):
            top -= 1  # Not a title, but a header with fewer cells than its rows.
        header = _in_one_row(file, head, top, figures, notes)
    if titles := sum(map(any, head[: header.top])):
        notes.say(f"The table in {file} starts below {counted(titles, 'row')} of titles, which are not data.")
    return header


def _in_one_row(file: str, head: list[Row], top: int, figures: list[int], notes: Notes) -> Header:
    if _is_data(head, top, figures):
        notes.say(f"{file} has no row of column names, so its first row was read as data.")
        return Header((None,) * len(head[top]), top, top)
    if top + 2 < len(head) and _is_units(head[top + 1], figures):
        notes.say(f"The row below the column names of {file} holds units or descriptions, and was skipped.")
        return Header(head[top], top, top + 2)
    return Header(head[top], top, top + 1)


def _in_two_rows(head: list[Row], top: int, figures: list[int]) -> Header | None:
    if top < 0 or top + 2 >= len(head) or _is_data(head, top, figures) or not any(head[top][1:]):
        return None
    upper, lower, below = head[top : top + 3]
    numbers = [cell for position in figures if (cell := lower[position]) and _is_figure(cell)]
    if numbers and (lower[0] or not all(map(YEAR_OR_QUANTILE.fullmatch, numbers))):
        return None
    if not (numbers or _words(lower, figures)):
        return None
    has_index_row = names_the_index(below, figures) and not any(map(_is_figure, below))
    if not (spans_columns(upper, lower) or (has_index_row and bool(upper[0]) == bool(lower[0]))):
        return None
    return Header(join_levels(upper, lower, below if has_index_row else ()), top, top + 2 + has_index_row)


def _is_figure(cell: str | None) -> bool:
    return cell is not None and FIGURE.fullmatch(cell) is not None


def _has_value(cell: str | None) -> bool:
    return cell is not None and cell not in MISSING_MARKERS and not RULE.fullmatch(cell)


def _figure_columns(head: list[Row]) -> list[int]:
    """The columns of numbers or dates. Words in them are what sets a header apart from data."""
    rows = [row for row in head if any(row)]
    later = rows[len(rows) // 2 :][-20:]
    usual_end = sorted(max(at for at, cell in enumerate(row) if cell) for row in later)[len(later) * 3 // 4]
    cells = (list(filter(_has_value, column)) for column in zip(*(row[: usual_end + 1] for row in later), strict=True))
    return [position for position, column in enumerate(cells) if sum(map(_is_figure, column)) > 0.6 * len(column)]


def _words(row: Row, figures: list[int]) -> list[str]:
    cells = (row[position] for position in figures)
    return [cell for cell in cells if cell and _has_value(cell) and not _is_figure(cell)]


def _header_position(head: list[Row], figures: list[int]) -> int:
    fills = [sum(cell is not None for cell in row) for row in head]
    usual = sorted(fill for fill in fills if fill)[(sum(map(bool, fills)) - 1) * 3 // 4]
    wide = [
        position for position, fill in enumerate(fills) if fill > usual / 2 or _heads_an_index(head[position], usual)
    ]

    def likeness(position: int) -> tuple[int, int, bool, bool]:
        follows_gap = position == 0 or not fills[position - 1]
        is_comment = (head[position][0] or "").startswith("#")
        words = len(set(_words(head[position], figures)))
        return words, fills[position], not is_comment, follows_gap and position > wide[0]

    wordy = [position for position in wide[1:15] if len(_words(head[position], figures)) > len(figures) / 2]
    return max([wide[0], *wordy], key=likeness)


def _heads_an_index(row: Row, usual_fill: int) -> bool:
    """A single column, saved with its row numbers in an unnamed column before it."""
    return usual_fill == len(row) == 2 and row[0] is None and row[1] is not None


def _is_data(head: list[Row], top: int, figures: list[int]) -> bool:
    """Whether a supposed header is data: it has numbers or gaps where the rows below have numbers."""
    row, others = head[top], [other for other in head[top + 1 :] if other != head[top]]
    cells = {at: cell for at, cell in enumerate(row) if cell and _has_value(cell) and cell.lower() not in PLACEHOLDERS}
    numbers = [cells[at] for at in figures if _is_figure(cells.get(at))]
    recurring = {at for at, cell in cells.items() if not _is_figure(cell) and any(o[at] == cell for o in others)}
    strays = sum(at in cells and at not in recurring for at in figures) - len(numbers)
    return len(numbers) > 4 * strays and (bool(recurring) or not _are_names(numbers))


def _are_names(numbers: list[str]) -> bool:
    """Years, quantiles and even steps are fair names, and they come in order."""
    if all(map(YEAR_OR_QUANTILE.fullmatch, numbers)):
        return all(a < b or a.endswith("%") for a, b in pairwise(numbers))
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        return False
    steps = {int(b) - int(a) for a, b in pairwise(numbers)}
    return steps == {1} or numbers == ["0"] or (len(numbers) > 3 and min(steps) > 0)


def _is_units(row: Row, figures: list[int]) -> bool:
    if any(row) and all(RULE.fullmatch(cell) for cell in row if cell):
        return True
    words = _words(row, figures)
    marks = [row[position] for position in figures if row[position] in (*words, "-")]
    stands_alone = 0 < len(marks) == sum(cell is not None for cell in row)
    enough = stands_alone or len(words) >= max(2, len(figures) / 2) or any(word[0] in "([" for word in words)
    return enough and not any(_is_figure(row[position]) for position in figures)
