"""Finds the table in a grid of text: its header, and the titles above it."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from engine.errors import InputError
from engine.reading.cells import MISSING_MARKERS, filled, standard
from engine.reading.notes import Notes
from engine.reading.rows import Row, data_rows, without_overlong_rows
from engine.reading.sheet import Sheet, distinct_names
from engine.text import counted

HEAD_ROWS = 100
FIGURE = re.compile(r"(?:Rs\.? ?|[A-Z]{3} )?[-+−(\s$€£¥₹]*[.,]?\d[\d\s.,'’:/TZeE+-]*(?:[^\d\s_]{1,6})?")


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
    if top and any(head[top - 1]) and widths and _is_data(head[top], figures):
        top -= 1  # Not a title, but a header with fewer cells than its rows.
    header, start = head[top], top + 1
    if titles := sum(map(any, head[:top])):
        notes.say(f"The table in {file} starts below {counted(titles, 'row')} of titles, which are not data.")
    if _is_data(header, figures):
        header, start = (None,) * frame.width, top
        notes.say(f"{file} has no row of column names, so its first row was read as data.")
    elif start + 1 < len(head) and _is_units(head[start], figures):
        start += 1
        notes.say(f"The row below the column names of {file} holds units or descriptions, and was skipped.")
    body = data_rows(file, frame.slice(start), header, notes, sample_rows)
    if widths and any(header):
        body = without_overlong_rows(file, body, widths[top], notes)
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
