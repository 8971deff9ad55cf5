"""The five methods, each calibrated on all scores or on a group's own."""

from collections.abc import Iterator

import numpy as np

from coverlens.engine.core.arrays import EVERY, Floats, Ints, Rows, members
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.calibration import Calibration, pools
from coverlens.engine.intervals.cv_plus import cv_plus_bounds
from coverlens.engine.intervals.fits import Fits, Predictions
from coverlens.engine.intervals.ranks import conformal_quantile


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
    """The calibration rows and the new rows of each group."""
    if known is None or new is None:
        yield EVERY, EVERY
        return
    pool_of_group, known_rows = pools(known, how.group_count, how.level)
    new_rows = members(pool_of_group[new], len(known_rows))
    yield from ((scored, rows) for scored, rows in zip(known_rows, new_rows, strict=True) if len(rows))


def _finish(lower: Floats, upper: Floats, floor: float | None) -> Bounds:
    empty = lower > upper
    lower[empty] = upper[empty] = (lower[empty] + upper[empty]) / 2
    if floor is not None:
        lower, upper = np.maximum(lower, floor), np.maximum(upper, floor)
    return Bounds(lower, upper, empty)
