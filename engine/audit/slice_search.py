"""Beam search for slices of one to three conditions that hold more misses than they should."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coverlens.engine.audit.conditions import Axis, surprise
from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.filter import Filter

MOST_CONDITIONS = 3
MOST_CANDIDATES = 6
MOST_COLUMNS = 30
BEAM = 10
LEAST_SCORE = 2.0
KEPT_PER_CONDITION = 0.85  # a further condition must sharpen a slice by a good share, however strong the slice is


@dataclass
class Slice:
    conditions: dict[int, tuple[Mask, float]] = field(default_factory=dict)
    """By axis: the cells and their cost."""
    score: float = 0.0

    def scored(self, gain: float) -> "Slice":
        cost = sum(cost for _, cost in self.conditions.values())
        return Slice(self.conditions, float(gain) * KEPT_PER_CONDITION ** (len(self.conditions) - 1) - cost)

    @property
    def key(self) -> frozenset[tuple[int, bytes]]:
        return frozenset((axis, cells.tobytes()) for axis, (cells, _) in self.conditions.items())

    def without(self, axis: int) -> "Slice":
        return Slice({other: condition for other, condition in self.conditions.items() if other != axis})


def find_slices(axes: Sequence[Axis], missed: Mask, weights: Floats, alpha: float) -> list[tuple[Filter, ...]]:
    """The best slice, then the best among the rows left, and so on. These are suspects, not findings."""
    search = _Search(axes, missed, weights, alpha)
    found: list[tuple[Filter, ...]] = []
    while len(found) < MOST_CANDIDATES and (best := search.best_slice()).score >= LEAST_SCORE:
        found.append(tuple(axes[axis].to_filter(cells) for axis, (cells, _) in sorted(best.conditions.items())))
        search.remaining = np.setdiff1d(search.remaining, search.rows_of(best), assume_unique=True)
    return found


class _Search:
    def __init__(self, axes: Sequence[Axis], missed: Mask, weights: Floats, alpha: float) -> None:
        self._axes, self._weights, self._misses, self._alpha = axes, weights, weights * missed, alpha
        self._column_cost = 1 + 0.5 * math.log(max(1, len(axes)))
        self.remaining: Ints = np.arange(len(missed))
        self._expected = alpha

    def best_slice(self) -> Slice:
        rows, misses = self._totals(self.remaining)
        # Where the whole run is short, only slices that are worse than the rest are news.
        self._expected = max(self._alpha, misses / rows) if rows else 1
        if self._expected >= 1:
            return Slice()
        singles = _ranked(self._extensions(Slice(), range(len(self._axes))))
        promising = [next(iter(single.conditions)) for single in singles[:MOST_COLUMNS]]
        beam, best = singles[:BEAM], [Slice(), *singles[:1]]
        for _ in range(MOST_CONDITIONS - 1):
            longer = _ranked([child for parent in beam for child in self._extensions(parent, promising)])
            beam = _ranked([self._refined(child) for child in longer[:BEAM]])
            best += beam[:1]
        return max(best, key=lambda candidate: candidate.score)

    def rows_of(self, piece: Slice) -> Ints:
        rows = self.remaining
        for axis, (cells, _) in piece.conditions.items():
            rows = rows[cells.take(self._axes[axis].codes.take(rows))]
        return rows

    def _totals(self, rows: Ints) -> tuple[Any, Any]:
        return self._weights[rows].sum(), self._misses[rows].sum()

    def _extensions(self, parent: Slice, axes: Sequence[int]) -> list[Slice]:
        rows = self.rows_of(parent)
        weights, misses = self._weights[rows], self._misses[rows]
        missed = np.flatnonzero(misses)
        children = []
        for position in (axis for axis in axes if axis not in parent.conditions):
            axis = self._axes[position]
            codes = axis.codes.take(rows)
            in_cells: Any = np.bincount(codes, weights, axis.size)
            missed_in_cells: Any = np.bincount(codes[missed], misses[missed], axis.size)
            gain, cost, cells = axis.best(in_cells, missed_in_cells, self._expected)
            children.append(Slice(parent.conditions | {position: (cells, cost + self._column_cost)}).scored(gain))
        return children

    def _refined(self, piece: Slice) -> Slice:
        """A condition chosen alone is blurred by rows that the others exclude, so each is chosen again, or dropped."""
        for axis in [*piece.conditions] * 2:
            rest = piece.without(axis)
            rest = rest.scored(float(surprise(*self._totals(self.rows_of(rest)), self._expected)))
            options = [piece, *self._extensions(rest, [axis]), *([rest] if rest.conditions else [])]
            piece = max(options, key=lambda option: option.score)
        return piece


def _ranked(slices: list[Slice]) -> list[Slice]:
    return sorted({piece.key: piece for piece in slices}.values(), key=lambda piece: -piece.score)
