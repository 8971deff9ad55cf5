"""Turns raw columns into complete, standardised numbers that both trees and a ridge can use."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask

PRIOR_ROWS = 5
COMMON_LEVEL_ROWS = 50
GRID = np.linspace(0, 1, 101)


class Encoder:
    def __init__(self, categorical: Mask) -> None:
        self.categorical = categorical

    def fit_transform(self, values: Floats, target: Floats, folds: Ints) -> Floats:
        # Halfway to ranks, so that a few large targets do not decide a level's effect.
        effect = standardise(target) + standardise(np.searchsorted(np.sort(target), target).astype(float))
        self._levels: dict[int, tuple[Floats, Floats]] = {}
        columns = np.array(values, dtype=float, order="F")
        for position in np.flatnonzero(self.categorical).tolist():
            columns[:, position] = self._learn_levels(position, columns[:, position], effect, folds)
        self._grids = [_quantile_grid(column) for column in columns.T]
        self._gappy = np.isnan(columns).any(axis=0)
        return self._standardise(columns)

    def transform(self, values: Floats) -> Floats:
        columns = np.array(values, dtype=float, order="F")
        for position, (levels, effects) in self._levels.items():
            codes = np.nan_to_num(columns[:, position], nan=np.inf)
            nearest = np.searchsorted(levels, codes).clip(max=len(levels) - 1)
            columns[:, position] = np.where(levels[nearest] == codes, effects[nearest], 0)
        return self._standardise(columns)

    def median(self, position: int) -> float:
        return self._grids[position][len(GRID) // 2]

    def _learn_levels(self, position: int, codes: Floats, effect: Floats, folds: Ints) -> Floats:
        """Replaces each level by its shrunken mean effect. A rare level's rows see only the other folds' effects."""
        levels, level = np.unique(np.nan_to_num(codes, nan=np.inf), return_inverse=True)
        sums, counts = np.zeros((2, len(levels), folds.max() + 1))
        np.add.at(sums, (level, folds), effect)
        np.add.at(counts, (level, folds), 1)
        total, count = sums.sum(axis=1), counts.sum(axis=1)
        effects = total / (count + PRIOR_ROWS)
        self._levels[position] = levels, effects
        unseen = (total[level] - sums[level, folds]) / (count[level] - counts[level, folds] + PRIOR_ROWS)
        common = (count >= COMMON_LEVEL_ROWS) & counts.all(axis=1)
        return np.where(common[level], effects[level], unseen)

    def _standardise(self, columns: Floats) -> Floats:
        """Fills gaps with the median and flags them, reins in outliers, and scales to about unit spread."""
        flags = np.isnan(columns[:, self._gappy])
        for column, grid in zip(columns.T, self._grids, strict=True):
            body = grid[1:-1] if grid[1] < grid[-2] else grid
            reach = body[-1] - body[0]
            spread = reach * (body / reach).std() if reach else 1
            median = grid[len(grid) // 2]
            column[np.isnan(column)] = median
            column[:] = (column.clip(body[0] - reach, body[-1] + reach) - median) / spread
        return np.column_stack([columns, flags])


def standardise(values: Floats) -> Floats:
    return (values - values.mean()) / (values.std() or 1)


def _quantile_grid(column: Floats) -> Floats:
    present = np.sort(column[~np.isnan(column)])
    return present[np.rint(GRID * (len(present) - 1)).astype(int)] if len(present) else np.zeros(len(GRID))
