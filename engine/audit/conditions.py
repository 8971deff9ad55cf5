"""For one column, the condition that best gathers the misses: a set of categories or a range of numbers."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import xlogy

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


def surprise(rows: Floats, misses: Floats, expected: float) -> Floats:
    """The log-likelihood ratio of a slice's own miss rate against the expected one; 0 if it is no worse."""
    rows = np.maximum(rows, 1e-9)
    misses = np.clip(misses, 0, rows)
    ratio = xlogy(misses, misses / (rows * expected)) + xlogy(rows - misses, (rows - misses) / (rows * (1 - expected)))
    return np.where((misses > rows * expected) & (rows >= FEWEST_ROWS), ratio, 0.0)


class Axis(Protocol):
    """A column cut into cells. A condition is a mask over the cells."""

    codes: Ints
    size: int

    def best(self, rows: Floats, misses: Floats, expected: float) -> tuple[float, float, Mask]:
        """Given each cell's rows and misses: the best condition's surprise, its cost and its cells."""

    def to_filter(self, cells: Mask) -> Filter: ...


def make_axis(run: Run, name: str, rows: Ints) -> Axis:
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

    def best(self, rows: Floats, misses: Floats, expected: float) -> tuple[float, float, Mask]:
        # Rates are shrunk, so that a level with one missed row does not lead.
        order = np.argsort(-(misses + 5 * expected) / (rows + 5), kind="stable")[: max(1, self.size - 1)]
        gains = surprise(np.cumsum(rows[order]), np.cumsum(misses[order]), expected)
        members = np.arange(1, len(order) + 1)
        costs = 0.5 * np.cumsum(np.log((self.size - members + 1) / members)).clip(min=1) + 0.25 * members
        last = int((gains - costs).argmax())
        cells = np.zeros(self.size, dtype=bool)
        cells[order[: last + 1]] = True
        return gains[last], costs[last], cells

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
        starts, ends = np.triu_indices(last + 1)
        edges = (starts > 0).astype(int) + (ends < last)
        self._starts, self._ends = np.append(starts[edges > 0], last + 1), np.append(ends[edges > 0], last + 1)
        self._edges = np.append(edges[edges > 0], 1)

    def _round_cuts(self) -> Floats:
        cuts = quantile_cuts(self._known, RANGE_STEPS)
        gaps = np.diff(np.append(cuts, self._known[-1]))
        gaps[1:] = np.minimum(gaps[1:], gaps[:-1])
        rounded = np.unique([round(cut, -math.floor(math.log10(gap / 2))) for cut, gap in zip(cuts, gaps, strict=True)])
        return rounded[(rounded >= self._known[0]) & (rounded < self._known[-1])]

    def best(self, rows: Floats, misses: Floats, expected: float) -> tuple[float, float, Mask]:
        totals = np.zeros((2, self.size + 1))
        np.cumsum([rows, misses], axis=1, out=totals[:, 1:])
        inside = totals.take(self._ends + 1, axis=1) - totals.take(self._starts, axis=1)
        gains = surprise(inside[0], inside[1], expected)
        winner = int((gains * (1 - SHARE_OF_AN_EDGE * self._edges) - COST_OF_AN_EDGE * self._edges).argmax())
        cells = np.zeros(self.size, dtype=bool)
        cells[self._starts[winner] : self._ends[winner] + 1] = True
        return gains[winner], COST_OF_AN_EDGE * self._edges[winner], cells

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
