"""A Gaussian process, for surfaces that bend in many columns at once. It is exact within cells of nearby rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.models.blend import blended
from coverlens.engine.fitting.models.kernel import Kernel
from coverlens.engine.fitting.models.portable import error_step, snap
from coverlens.engine.fitting.models.trees import Trees

MOST_ROWS = 30_000
FEWEST_CELL_ROWS, MOST_CELL_ROWS = 200, 1_500
RANK_KNOTS = 256
# Ranks then spread as widely as a standardised column.
RANK_SPAN = 3.46
# Keeps a batch's covariances in the processor's cache.
BATCH_PAIRS = 60_000


class Effort(NamedTuple):
    steps: int
    batch_rows: int
    work: float
    """Rows × the square of a cell's rows, which the time to solve the cells follows."""


QUICK, THOROUGH = Effort(18, 128, 6e8), Effort(24, 300, 1.2e10)


class Process:
    """Each column enters as it is and as a rank, so the kernel can choose the scale on which it acts."""

    def __init__(self, columns: Floats, importance: Floats, target: Floats) -> None:
        knots = [_rank_knots(column) for column in columns.T]
        self._ranked = [position for position, (values, _) in enumerate(knots) if len(values) > 2]
        self._knots = [knots[position] for position in self._ranked]
        # A later row may lie as far out again as the farthest of these.
        reach = np.append(2 * np.abs(columns).max(axis=0), np.full(len(self._ranked), RANK_SPAN))
        self._kernel = Kernel.first(np.append(importance, importance[self._ranked]), float(target.var()) or 1.0, reach)

    def fit_predict(
        self, columns: Floats, target: Floats, units: Ints, effort: Effort, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """As `predict` would give without each row's unit. A second call goes on from the kernel of the first."""
        rows, chosen = self._expand(columns), _sample(units, random)
        self._kernel = self._kernel.learned(rows[chosen], target[chosen], effort.steps, effort.batch_rows, random)
        size = int(np.clip(np.sqrt(effort.work / len(chosen)), FEWEST_CELL_ROWS, MOST_CELL_ROWS))
        self._cuts, cells = _cut(rows, chosen, self._kernel.stretches[1], size)
        learned = np.concatenate(cells)
        self._rows, self._ends = rows[learned], np.cumsum([0, *map(len, cells)])
        solved = [self._solve(rows[cell], target[cell], units[cell]) for cell in cells]
        self._weights, errors, likeness = map(np.concatenate, zip(*solved, strict=True))
        self._step = error_step(max(np.abs(errors).mean(), np.sqrt(self._kernel.noise)))

        found, others = np.empty((2, len(rows))), np.setdiff1d(np.arange(len(rows)), learned)
        found[:, learned] = target[learned] - errors, likeness
        found[:, others] = self._estimate(rows[others])
        return self._finish(*found)

    def predict(self, columns: Floats) -> tuple[Floats, Floats]:
        """The mean, and how unlike its nearest known row each row is, in the target's units."""
        return self._finish(*self._estimate(self._expand(columns)))

    def _expand(self, columns: Floats) -> Floats:
        knots = zip(self._ranked, self._knots, strict=True)
        ranks = [np.interp(columns[:, at], values, middles) for at, (values, middles) in knots]
        reach = self._kernel.reach
        return np.column_stack([columns, *ranks]).clip(-reach, reach).astype(np.float32)

    def _solve(self, rows: Floats, target: Floats, units: Ints) -> tuple[Floats, Floats, Floats]:
        """A cell's weights. Then, without each row's unit, its error and its largest covariance."""
        covariances = np.concatenate([self._kernel.between(rows[batch], rows) for batch in _batches(rows, rows)])
        likeness = covariances.max(axis=1, where=units[:, None] != units, initial=0)
        whitener = self._kernel.whitener(covariances)
        weights = whitener.T @ (whitener @ target)
        errors = np.empty(len(rows))
        for members in _units_by_size(units):
            blocks = whitener.T[members]
            errors[members] = np.linalg.solve(blocks @ blocks.mT, weights[members, None])[:, :, 0]
        return weights, errors, likeness

    def _estimate(self, rows: Floats) -> Floats:
        found, cells = np.empty((2, len(rows))), self._cuts.votes(rows)[0].astype(int)
        for cell in np.unique(cells):
            own, asked = slice(*self._ends[cell : cell + 2]), np.flatnonzero(cells == cell)
            for batch in _batches(asked, self._rows[own]):
                covariances = self._kernel.between(rows[asked[batch]], self._rows[own])
                found[:, asked[batch]] = blended(covariances, self._weights[own]), covariances.max(axis=1)
        return found

    def _finish(self, mean: Floats, likeness: Floats) -> tuple[Floats, Floats]:
        return snap(mean, self._step), np.sqrt(self._kernel.signal + self._kernel.noise - likeness)


def _rank_knots(column: Floats) -> list[Floats]:
    ordered = np.sort(column)
    values = np.unique(ordered[np.arange(RANK_KNOTS + 1) * (len(column) - 1) // RANK_KNOTS])
    middles = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, side="right")) / 2
    return [values, (middles / len(column) - 0.5) * RANK_SPAN]


def _sample(units: Ints, random: np.random.Generator) -> Ints:
    """Whole units, until there are enough rows. In random order."""
    turn = random.permutation(units.max() + 1)[units]
    sizes = np.bincount(turn)
    return random.permutation(np.flatnonzero((sizes.cumsum() - sizes)[turn] < MOST_ROWS))


def _cut(rows: Floats, chosen: Ints, stretch: Floats, size: int) -> tuple[Trees, list[Ints]]:
    """Halves the chosen rows where they spread most, until each cell is small. The tree's votes number the cells."""
    cells: list[Ints] = []

    def nodes(members: Ints) -> list[tuple[int, float, int]]:
        if len(members) > size:
            own = rows[members].astype(float)
            column = int(((own - own[0]).std(axis=0) * stretch).argmax())
            values, counts = np.unique(own[:, column], return_counts=True)
            if len(values) > 1:
                threshold = values[np.abs(counts.cumsum()[:-1] - len(members) / 2).argmin()]
                is_low = own[:, column] <= threshold
                low = nodes(members[is_low])
                return [(column, threshold, len(low) + 1), *low, *nodes(members[~is_low])]
        cells.append(members[:size])  # equal rows cannot be cut, and some of them say enough
        return [(0, len(cells) - 1, 0)]

    column, number, jump = map(np.array, zip(*nodes(chosen), strict=True))
    return Trees(np.zeros(1, dtype=int), column, number.astype(np.float32), jump), cells


def _batches(asked: np.ndarray, known: Floats) -> Iterator[slice]:
    size = max(BATCH_PAIRS // len(known), 2 * known.shape[1])
    return (slice(start, start + size) for start in range(0, len(asked), size))


def _units_by_size(units: Ints) -> Iterator[Ints]:
    """For each size that a unit has, the rows of those units: units × rows."""
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    return (order[starts[sizes == size, None] + np.arange(size)] for size in np.unique(sizes))
