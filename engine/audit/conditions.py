"""For a column, the condition that best gathers the misses: a set of categories or a range of numbers."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import MISSING, exact
from coverlens.engine.runs import columns
from coverlens.engine.runs.filters import day_text
from coverlens.engine.runs.grouping import bin_codes, quantile_cuts
from coverlens.engine.runs.run import Run

RANGE_STEPS = 50
FEWEST_ROWS = 12
# What a description must pay, in log-likelihood, for each thing it says. Short descriptions win ties.
COST_OF_AN_EDGE = 1.2
SHARE_OF_AN_EDGE = 0.06
ROUNDING = 1e-9


def surprise(rows: Floats, misses: Floats, expected: float) -> Floats:
    """The log-likelihood ratio of a slice's own miss rate against the expected one; 0 if it is no worse."""
    found = np.zeros(rows.shape)
    worse = np.flatnonzero((misses > rows * expected + ROUNDING) & (rows >= FEWEST_ROWS))
    rows, misses = rows.take(worse), misses.take(worse)
    hits = np.maximum(rows - misses, ROUNDING)
    ratio = misses * np.log(misses / (rows * expected)) + hits * np.log(hits / (rows * (1 - expected)))
    # Rounded, since a logarithm's last bit depends on the processor, and would decide ties.
    found.put(worse, np.rint(ratio * 2**20) / 2**20)
    return found


type Best = tuple[Floats, Floats, Mask]
"""For each of several tallies of rows and misses by cell: the best condition's surprise, its cost and its cells."""


def make_axis(run: Run, name: str, rows: Ints) -> Categories | Ranges:
    scale = columns.scale_of(run, name)
    if scale == "category":
        grouping = columns.groups(run, name)
        return Categories(name, grouping.labels, grouping.codes[rows], len(grouping.labels))
    return Ranges(name, columns.numbers(run, name)[rows], is_date=scale == "date")


@dataclass
class Categories:
    name: str
    labels: tuple[str, ...]
    codes: Ints
    size: int

    @staticmethod
    def best(sizes: Ints, rows: Floats, misses: Floats, expected: float) -> Best:
        """Each line is of an axis with that many cells, and is padded with empty ones."""
        places, lines = np.arange(rows.shape[1]), np.arange(len(rows))
        # Rates are shrunk, so that a level with one missed row does not lead.
        rates = np.where(places < sizes[:, None], (misses + 5 * expected) / (rows + 5), -1)
        order = np.argsort(-rates, axis=1, kind="stable")
        gains = surprise(
            rows[lines[:, None], order].cumsum(axis=1), misses[lines[:, None], order].cumsum(axis=1), expected
        )
        costs = np.array([_costs_of_sets(size, len(places)) for size in sizes.tolist()])
        last = (gains - costs).argmax(axis=1)
        return gains[lines, last], costs[lines, last], np.argsort(order, axis=1) <= last[:, None]

    def to_filter(self, cells: Mask) -> Filter:
        return Filter(self.name, tuple(self.labels[code] for code in np.flatnonzero(cells)))


class Ranges:
    def __init__(self, name: str, values: Floats, is_date: bool) -> None:
        self._name, self._text = name, day_text if is_date else exact
        self._known = np.sort(values[~np.isnan(values)])
        distinct = np.unique(self._known)
        self._cuts = distinct[:-1] if len(distinct) <= RANGE_STEPS else self._round_cuts()
        last = len(self._cuts)
        self.size = last + 2  # the final cell holds the missing values
        self.codes: Ints = np.where(np.isnan(values), last + 1, bin_codes(values, self._cuts)).astype(np.uint8)

    def _round_cuts(self) -> Floats:
        cuts = quantile_cuts(self._known, RANGE_STEPS)
        gaps = np.diff(np.append(cuts, self._known[-1]))
        gaps[1:] = np.minimum(gaps[1:], gaps[:-1])
        rounded = np.unique([round(cut, -math.floor(math.log10(gap / 2))) for cut, gap in zip(cuts, gaps, strict=True)])
        return rounded[(rounded >= self._known[0]) & (rounded < self._known[-1])]

    @staticmethod
    def best(sizes: Ints, rows: Floats, misses: Floats, expected: float) -> Best:
        totals = np.zeros((2, len(rows), rows.shape[1] + 1))
        np.cumsum([rows, misses], axis=2, out=totals[:, :, 1:])
        lines, starts, ends = _ranges_between(misses > rows * expected, sizes)
        inside = totals.reshape(2, -1).take(lines * totals.shape[2] + np.array([ends + 1, starts]), axis=1)
        gains = surprise(inside[0, 0] - inside[0, 1], inside[1, 0] - inside[1, 1], expected)
        last = sizes.take(lines) - 2
        edges = np.where(starts > last, 1, (starts > 0).view(np.uint8) + (ends < last))
        merits = np.where(edges > 0, gains * (1 - SHARE_OF_AN_EDGE * edges) - COST_OF_AN_EDGE * edges, -np.inf)
        firsts = np.searchsorted(lines, np.arange(len(rows)))
        leading = np.flatnonzero(merits == np.maximum.reduceat(merits, firsts).take(lines))
        winners, places = leading.take(np.searchsorted(leading, firsts)), np.arange(rows.shape[1])
        cells = (places >= starts[winners, None]) & (places <= ends[winners, None])
        return gains[winners], COST_OF_AN_EDGE * edges[winners], cells

    def to_filter(self, cells: Mask) -> Filter:
        first, last = np.flatnonzero(cells)[[0, -1]]
        if first == self.size - 1:
            return Filter(self._name, (MISSING,))
        low = self._text(self._just_above(self._cuts[first - 1])) if first else None
        return Filter(self._name, low=low, high=self._text(self._cuts[last]) if last < len(self._cuts) else None)

    def _just_above(self, cut: float) -> float:
        """Filters are closed, so a cut that is itself a value gives way to the next value."""
        after = np.searchsorted(self._known, cut, side="right")
        on_a_value = self._known[after - 1] == cut or (self._text is day_text and not float(cut).is_integer())
        return float(self._known[after] if on_a_value else cut)


type Axis = Categories | Ranges
"""A column cut into cells. A condition is a mask over the cells."""


@cache
def _costs_of_sets(size: int, padded: int) -> Floats:
    """For each number of members. A set of all the levels says nothing."""
    members, costs = np.arange(1, max(2, size)), np.full(padded, np.inf)
    costs[: len(members)] = 0.5 * np.cumsum(np.log((size - members + 1) / members)).clip(min=1) + 0.25 * members
    return costs.round(9)


def _ranges_between(is_worse: Mask, sizes: Ints) -> tuple[Ints, Ints, Ints]:
    """The line, first cell and last cell of the ranges worth trying, and of the missing values' own.

    A range that is cut at a cell which is no worse than expected is beaten by a shorter one.
    """
    lines, places = np.arange(len(sizes)), np.arange(is_worse.shape[1])
    ends = is_worse & (places < sizes[:, None] - 1)
    ends[:, 0] = ends[lines, sizes - 2] = ends[lines, sizes - 1] = True
    line, cell = np.nonzero(ends)
    # Each end is paired with itself and the later ones of its line, except that the missing values stand alone.
    counts = (np.searchsorted(line, line, side="right") - 1 - np.arange(len(line))).clip(1)
    first = np.repeat(np.arange(len(line)), counts)
    second = first + np.arange(len(first)) - (counts.cumsum() - counts).take(first)
    return line.take(first), cell.take(first), cell.take(second)
