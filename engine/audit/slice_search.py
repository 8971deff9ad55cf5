"""Beam search for slices of one to three conditions that hold more misses than they should."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from coverlens.engine.audit.conditions import Axis, Categories, Ranges, surprise
from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.filter import Filter

MOST_CONDITIONS = 3
MOST_CANDIDATES = 6
MOST_COLUMNS = 30
BEAM = 10
LEAST_SCORE = 2.0
KEPT_PER_CONDITION = 0.85  # a further condition must sharpen a slice by a good share, however strong the slice is


class Condition(NamedTuple):
    axis: int
    cells: bytes
    """A mask."""
    cost: float


type Conditions = tuple[Condition, ...]
"""In the order of their axes."""


class Slice(NamedTuple):
    conditions: Conditions = ()
    score: float = 0.0


def find_slices(axes: Sequence[Axis], missed: Mask, weights: Floats | None, alpha: float) -> list[tuple[Filter, ...]]:
    """The best slice, then the best among the rows left, and so on. These are suspects, not findings."""
    search = _Search(axes, missed, weights, alpha)
    found: list[tuple[Filter, ...]] = []
    while len(found) < MOST_CANDIDATES and (best := search.best_slice()).score >= LEAST_SCORE:
        found.append(tuple(axes[each.axis].to_filter(np.frombuffer(each.cells, bool)) for each in best.conditions))
        search.set_aside(best.conditions)
    return found


class _Search:
    """The beam's members share most of their conditions, and later rounds meet them again, so each is counted once."""

    def __init__(self, axes: Sequence[Axis], missed: Mask, weights: Floats | None, alpha: float) -> None:
        self._axes, self._weights, self._alpha = axes, weights, alpha
        self._width = max((axis.size for axis in axes), default=1)
        self._missed, self._column_cost = missed, 1 + 0.5 * math.log(max(1, len(axes)))
        # A miss moves its row to a cell of its own, so that one count gives both.
        self._codes = [axis.codes + missed * np.uint16(self._width) for axis in axes]
        self._remaining, self._expected = np.ones(len(missed), dtype=bool), alpha
        self._masks: dict[Condition, Mask] = {}
        self._children: dict[tuple[Conditions, int], Slice] = {}
        self._rows: dict[Conditions, Ints] = {}
        self._gains: dict[Conditions, float] = {}

    def set_aside(self, conditions: Conditions) -> None:
        self._remaining[self._rows_of(conditions)] = False
        self._children, self._rows, self._gains = {}, {}, {}

    def best_slice(self) -> Slice:
        rows, misses = self._totals(())
        # Where the whole run is short, only slices that are worse than the rest are news.
        self._expected = max(self._alpha, misses / rows) if rows else 1
        if self._expected >= 1:
            return Slice()
        singles = _ranked(self._extended([((), axis) for axis in range(len(self._axes))]))
        promising = [single.conditions[0].axis for single in singles[:MOST_COLUMNS]]
        beam, best = singles[:BEAM], [Slice(), *singles[:1]]
        for _ in range(MOST_CONDITIONS - 1):
            wanted = [(own, axis) for own, _ in beam for axis in promising if all(axis != each.axis for each in own)]
            beam = _ranked(self._refined(_ranked(self._extended(wanted))[:BEAM]))
            best += beam[:1]
        return max(best, key=lambda candidate: candidate.score)

    def _refined(self, beam: list[Slice]) -> list[Slice]:
        """A condition chosen alone is blurred by rows that the others exclude, so each is chosen again, or dropped."""
        turns = [[each.axis for each in piece.conditions] * 2 for piece in beam]
        for turn in range(max(map(len, turns), default=0)):
            axes = [own[turn % len(own)] for own in turns]
            rests = [
                tuple(c for c in piece.conditions if c.axis != axis) for piece, axis in zip(beam, axes, strict=True)
            ]
            children = self._extended(list(zip(rests, axes, strict=True)))
            beam = [
                max([piece, child, *[_scored(rest, self._gain(rest))] * bool(rest)], key=lambda option: option.score)
                for piece, child, rest in zip(beam, children, rests, strict=True)
            ]
        return beam

    def _extended(self, wanted: list[tuple[Conditions, int]]) -> list[Slice]:
        """Each parent with its best condition on an axis."""
        new = [each for each in dict.fromkeys(wanted) if each not in self._children]
        for kind in (Categories, Ranges):
            if not (own := [each for each in new if isinstance(self._axes[each[1]], kind)]):
                continue
            sizes = np.array([self._axes[axis].size for _, axis in own])
            counts = np.array([self._count(*each) for each in own], dtype=float).reshape(len(own), 2, -1)
            counts = counts[:, :, : sizes.max()]
            gains, costs, cells = kind.best(sizes, counts[:, 0] + counts[:, 1], counts[:, 1], self._expected)
            for (parent, axis), gain, cost, mask in zip(own, gains.tolist(), costs.tolist(), cells, strict=True):
                condition = Condition(axis, mask[: self._axes[axis].size].tobytes(), cost + self._column_cost)
                child = self._children[parent, axis] = _scored(tuple(sorted([*parent, condition])), gain)
                self._gains[child.conditions] = gain
        return [self._children[each] for each in wanted]

    def _count(self, parent: Conditions, axis: int) -> np.ndarray:
        rows = self._rows_of(parent)
        weights = None if self._weights is None else self._weights.take(rows)
        return np.bincount(self._codes[axis].take(rows), weights, 2 * self._width)

    def _rows_of(self, conditions: Conditions) -> Ints:
        if conditions not in self._rows:
            inside = self._remaining
            for each in conditions:
                if each not in self._masks:
                    self._masks[each] = np.frombuffer(each.cells, bool).take(self._axes[each.axis].codes)
                inside = inside & self._masks[each]
            self._rows[conditions] = inside.nonzero()[0]
        return self._rows[conditions]

    def _totals(self, conditions: Conditions) -> tuple[float, float]:
        rows = self._rows_of(conditions)
        missed = self._missed.take(rows)
        if self._weights is None:
            return len(rows), int(np.count_nonzero(missed))
        return float((weights := self._weights.take(rows)).sum()), float(weights[missed].sum())

    def _gain(self, conditions: Conditions) -> float:
        if conditions not in self._gains:
            rows, misses = np.array([self._totals(conditions)], dtype=float).T
            self._gains[conditions] = surprise(rows, misses, self._expected).item()
        return self._gains[conditions]


def _scored(conditions: Conditions, gain: float) -> Slice:
    return Slice(conditions, gain * KEPT_PER_CONDITION ** (len(conditions) - 1) - sum(each.cost for each in conditions))


def _ranked(slices: Iterable[Slice]) -> list[Slice]:
    return sorted({piece.conditions: piece for piece in slices}.values(), key=lambda piece: -piece.score)
