"""The five methods, each calibrated on all scores or on a group's own."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.intervals.cv_plus import cv_plus_bounds
from coverlens.engine.intervals.fits import Fits, Predictions
from coverlens.engine.intervals.ranks import conformal_quantile, rows_needed

Rows = Ints | slice
EVERY = slice(None)


@dataclass(frozen=True)
class Bounds:
    lower: Floats
    upper: Floats
    repaired: Mask
    """Where the lower bound came out above the upper."""

    def take(self, rows: Rows) -> "Bounds":
        return Bounds(self.lower[rows], self.upper[rows], self.repaired[rows])


@dataclass(frozen=True)
class Calibration:
    level: float
    method: str
    floor: float | None = None
    training_groups: Ints | None = None
    held_out_groups: Ints | None = None


def held_out_bounds(fits: Fits, how: Calibration, rows: Rows = EVERY) -> Bounds:
    low, high = (matrix[:, rows] for matrix in _ends(fits.held_out, how.method))
    used = np.flatnonzero(fits.folds == 0) if how.method.startswith("split-") else EVERY
    scores, folds = conformity_scores(fits, how.method)[used], fits.folds[used]
    if how.method.startswith("split-"):
        low, high = low[:1], high[:1]
    lower, upper = np.empty((2, low.shape[1]))
    for known, new in _pools(_take(how.training_groups, used), _take(how.held_out_groups, rows), how):
        if how.method == "cv-plus":
            lower[new], upper[new] = cv_plus_bounds(scores[known], folds[known], low[:, new], high[:, new], how.level)
        else:
            margin = _margin(scores[known], how)
            lower[new], upper[new] = np.median(low[:, new], axis=0) - margin, np.median(high[:, new], axis=0) + margin
    return _finish(lower, upper, how.floor)


def out_of_fold_bounds(fits: Fits, how: Calibration) -> tuple[Bounds, Floats]:
    """Intervals for the training rows, each calibrated on the other folds' scores, and each row's q̂."""
    scores = conformity_scores(fits, how.method)
    margins = np.empty(len(scores))
    for fold in range(fits.fold_count):
        own, others = np.flatnonzero(fits.folds == fold), np.flatnonzero(fits.folds != fold)
        for known, new in _pools(_take(how.training_groups, others), _take(how.training_groups, own), how):
            margins[own[new]] = _margin(scores[others[known]], how)
    low, high = _ends(fits.out_of_fold, how.method)
    return _finish(low - margins, high + margins, how.floor), margins


def conformity_scores(fits: Fits, method: str) -> Floats:
    low, high = _ends(fits.out_of_fold, method)
    return np.maximum(low - fits.actual, fits.actual - high)


def _ends(predictions: Predictions, method: str) -> tuple[Floats, Floats]:
    if method == "split-residual":
        return predictions.centre, predictions.centre
    return predictions.lower, predictions.upper


def _margin(scores: Floats, how: Calibration) -> float:
    return 0.0 if how.method == "uncalibrated" else conformal_quantile(scores, how.level)


def _take(groups: Ints | None, rows: Rows) -> Ints | None:
    return None if groups is None else groups[rows]


def _pools(known: Ints | None, new: Ints | None, how: Calibration) -> Iterator[tuple[Rows, Rows]]:
    """The calibration rows and the new rows of each group. Groups too small for the level share one pool."""
    if known is None or new is None:
        yield EVERY, EVERY
        return
    size = int(max(known.max(), new.max(initial=0))) + 1
    counts = np.bincount(known, minlength=size)
    needed = rows_needed(how.level)
    small = counts < needed
    pool_of_group = np.where(small, size, np.arange(size)).astype(np.uint16)
    known_rows, new_rows = (_members(pool_of_group[groups], size + 1) for groups in (known, new))
    if counts[small].sum() < needed and not small.all():  # still too few, so it borrows the next smallest group's
        known_rows[size] = np.append(known_rows[size], known_rows[np.where(small, np.inf, counts).argmin()])
    yield from ((scored, rows) for scored, rows in zip(known_rows, new_rows, strict=True) if len(rows))


def _members(pools: Ints, count: int) -> list[Ints]:
    return np.split(np.argsort(pools, kind="stable"), np.cumsum(np.bincount(pools, minlength=count))[:-1])


def _finish(lower: Floats, upper: Floats, floor: float | None) -> Bounds:
    empty = lower > upper
    lower[empty] = upper[empty] = (lower[empty] + upper[empty]) / 2
    if floor is not None:
        lower, upper = np.maximum(lower, floor), np.maximum(upper, floor)
    return Bounds(lower, upper, empty)
