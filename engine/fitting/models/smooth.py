"""A ridge regression on lines, kinks and bumps, for the smooth trends that trees can only step through."""

from dataclasses import dataclass

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models.portable import error_step, snap

PENALTIES = (0.03, 0.3, 3, 30, 300)
KINK_QUANTILES = (0.15, 0.38, 0.62, 0.85)
# A smaller column is penalised more, so it counts only where the data insist.
KINK_SIZE = 0.15
MINOR_LINE_SIZE = 0.03
# Bumps fade beyond the range seen, so they must not take over the slope of a column that will leave it.
TRENDING_LINE_SIZE = 30.0
BUMPS = 150
# A large constant column is an intercept that the penalty hardly touches.
INTERCEPT = 100.0


class SmoothBasis:
    """Every column enters as a line. The leading ones also bend, and interact in proportion to their importance."""

    def __init__(
        self, columns: Floats, leading: Ints, importance: Floats, trending: Mask, random: np.random.Generator
    ) -> None:
        self._line_sizes = np.full(columns.shape[1], MINOR_LINE_SIZE)
        self._line_sizes[leading] = np.where(trending[leading], TRENDING_LINE_SIZE, 1)
        self._leading = leading
        self._stretch = np.sqrt(importance)
        self._kinks = np.quantile(columns[:, leading], KINK_QUANTILES, axis=0)
        self._bumps = columns[random.permutation(len(columns))[:BUMPS]][:, leading] * self._stretch

    def expand(self, columns: Floats) -> Floats:
        leading = columns[:, self._leading]
        kinks = [KINK_SIZE * np.abs(leading - kink) for kink in self._kinks]
        lines = columns * self._line_sizes
        points = leading * self._stretch
        closeness = points @ self._bumps.T
        closeness -= (points**2).sum(axis=1, keepdims=True) / 2
        closeness -= (self._bumps**2).sum(axis=1) / 2
        return np.column_stack([np.full(len(columns), INTERCEPT), lines, *kinks, np.exp(closeness, out=closeness)])


@dataclass(frozen=True)
class Ridge:
    weights: Floats
    step: float
    out_of_fold: Floats

    def predict(self, basis: Floats) -> Floats:
        return snap(basis @ self.weights, self.step)


def cross_fit_ridge(basis: Floats, targets: Floats, folds: Ints) -> list[Ridge]:
    """For each standardised column of `targets`, the ridge under its best penalty."""
    held = [folds == fold for fold in range(folds.max() + 1)]
    blocks = [basis[rows] for rows in held]
    grams = np.array([block.T @ block for block in blocks])
    moments = np.array([block.T @ targets[rows] for block, rows in zip(blocks, held, strict=True)])
    grams, moments = grams.sum(axis=0) - grams, moments.sum(axis=0) - moments
    weights = np.array([np.linalg.solve(grams + penalty * np.eye(basis.shape[1]), moments) for penalty in PENALTIES])
    predictions = np.empty((len(PENALTIES), *targets.shape))
    for fold, (block, rows) in enumerate(zip(blocks, held, strict=True)):
        predictions[:, rows] = block @ weights[:, fold]
    best = ((predictions - targets) ** 2).sum(axis=1).argmin(axis=0)
    ridges = []
    for target, at in enumerate(best):
        unseen = predictions[at, :, target]
        step = error_step(np.abs(unseen - targets[:, target]).mean())
        ridges.append(Ridge(weights[at, :, :, target].mean(axis=0), step, snap(unseen, step)))
    return ridges
