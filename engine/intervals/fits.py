"""Intervals from the fold models' predictions: by five methods, calibrated on all scores or on a group's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import EVERY, Floats, Ints, Rows, members
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.calibration import Calibration, pools
from coverlens.engine.intervals.cv_plus import cv_plus_bounds
from coverlens.engine.intervals.ranks import conformal_quantile


class Predictions(NamedTuple):
    lower: Floats
    centre: Floats
    upper: Floats


@dataclass(frozen=True)
class Fits:
    actual: Floats
    """The training rows' targets."""
    folds: Ints
    out_of_fold: Predictions
    """For each training row, from the models that did not see its fold."""
    held_out: Predictions
    """Folds × held-out rows."""

    @property
    def fold_count(self) -> int:
        return len(self.held_out.lower)

    def to_frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        by_fold = {
            f"{name}_{fold}": values
            for name, matrix in self.held_out._asdict().items()
            for fold, values in enumerate(matrix)
        }
        return pl.DataFrame({"fold": self.folds.astype(np.uint8)} | self.out_of_fold._asdict()), pl.DataFrame(by_fold)

    @classmethod
    def from_frames(cls, actual: Floats, training: pl.DataFrame, held_out: pl.DataFrame) -> Fits:
        out_of_fold = Predictions(*(training[name].to_numpy() for name in Predictions._fields))
        by_fold = Predictions(*np.split(held_out.to_numpy(order="fortran").T, len(Predictions._fields)))
        return cls(actual, training["fold"].to_numpy(), out_of_fold, by_fold)

    def predicting(self, predicted: Floats) -> Fits:
        """With other rows in place of the held-out ones."""
        return replace(self, held_out=Predictions(*predicted))

    def answers(self, how: Calibration, rows: Rows = EVERY) -> Bounds:
        """For the held-out rows."""
        low, high = (matrix[:, rows] for matrix in _ends(self.held_out, how.method))
        used = np.flatnonzero(self.folds == 0) if how.method.startswith("split-") else EVERY
        scores, folds = self._scores(how.method)[used], self.folds[used]
        if how.method.startswith("split-"):
            low, high = low[:1], high[:1]
        lower, upper = np.empty((2, low.shape[1]))
        for known, new in _pools(_take(how.training_groups, used), _take(how.held_out_groups, rows), how):
            if how.method == "cv-plus":
                lower[new], upper[new] = cv_plus_bounds(
                    scores[known], folds[known], low[:, new], high[:, new], how.level
                )
            else:
                margin = _margin(scores[known], how)
                lower[new], upper[new] = (
                    np.median(low[:, new], axis=0) - margin,
                    np.median(high[:, new], axis=0) + margin,
                )
        return _finish(lower, upper, how.floor)

    def training_answers(self, how: Calibration) -> tuple[Bounds, Floats]:
        """Intervals for the training rows, each calibrated on the other folds' scores, and each row's q̂."""
        scores = self._scores(how.method)
        margins = np.empty(len(scores))
        for fold in range(self.fold_count):
            own, others = np.flatnonzero(self.folds == fold), np.flatnonzero(self.folds != fold)
            for known, new in _pools(_take(how.training_groups, others), _take(how.training_groups, own), how):
                margins[own[new]] = _margin(scores[others[known]], how)
        low, high = _ends(self.out_of_fold, how.method)
        return _finish(low - margins, high + margins, how.floor), margins

    def _scores(self, method: str) -> Floats:
        low, high = _ends(self.out_of_fold, method)
        return np.maximum(low - self.actual, self.actual - high)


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
