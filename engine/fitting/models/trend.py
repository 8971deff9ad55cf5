"""The smooth part of the default model: the target's scale, its drift in time, and a ridge on the other columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models.drift import NO_DRIFT, Drift, fit_drifts
from coverlens.engine.fitting.models.forest import leading_columns
from coverlens.engine.fitting.models.smooth import Ridge, SmoothBasis, cross_fit_ridge
from coverlens.engine.fitting.models.standard_columns import standardise
from coverlens.engine.fitting.models.target_scale import TargetScale, candidate_scales, winsorise

TRENDING_CORRELATION = 0.5
# A drift has seen the rows that it is scored on, so it always seems to help a little. Where other columns keep time,
# they are known for later rows and it is not, so it must cut the error by this share.
LEAST_DRIFT_GAIN = 0.1


class _Fit(NamedTuple):
    scale: TargetScale
    drift: Drift
    ridge: Ridge
    error: float


class Trend:
    def __init__(self, time: int | None) -> None:
        self._time = time

    def fit_predict(
        self,
        columns: Floats,
        target: Floats,
        folds: Ints,
        times: Floats,
        periods: Ints | None,
        random: np.random.Generator,
    ) -> Floats:
        """Picks the leading columns, and the scale on which the ridge errs least. Returns the ridge's predictions."""
        scales = candidate_scales(target)
        targets = np.column_stack([winsorise(scale.forward(target)) for scale in scales])
        self.leading, self.importance = leading_columns(columns, targets.mean(axis=1), random)
        if self._time is not None:
            self.importance[self.leading == self._time] = 0
            self.importance /= self.importance.sum() or 1
        columns = self._timeless(columns)
        trending = _trending(columns, periods)
        self._basis = SmoothBasis(columns, self.leading, self.importance, trending, random)
        basis = self._basis.expand(columns)

        def best(drifts: list[Drift]) -> _Fit:
            levels = np.array([drift.level(times) for drift in drifts])
            ridges = cross_fit_ridge(basis, targets - levels.T, folds)
            fits = [
                _Fit(scale, drift, ridge, float(np.abs(scale.back(level + ridge.out_of_fold) - target).mean()))
                for scale, drift, level, ridge in zip(scales, drifts, levels, ridges, strict=True)
            ]
            return min(fits, key=lambda fit: fit.error)

        still = [NO_DRIFT] * len(scales)
        fit = best(still if periods is None else fit_drifts(times, periods, basis, targets))
        if trending.any() and (plain := best(still)).error * (1 - LEAST_DRIFT_GAIN) < fit.error:
            fit = plain
        self.scale, self.drift, self._ridge = fit.scale, fit.drift, replace(fit.ridge, out_of_fold=np.zeros(0))
        return fit.ridge.out_of_fold

    def predict(self, columns: Floats) -> Floats:
        """On the chosen scale, and without the drift."""
        return self._ridge.predict(self._basis.expand(self._timeless(columns)))

    def places(self, columns: Floats) -> Floats:
        """The leading columns without the time, in the order of `importance`."""
        return self._timeless(columns)[:, self.leading]

    def _timeless(self, columns: Floats) -> Floats:
        """Time is the drift's alone."""
        return columns if self._time is None else columns * (np.arange(columns.shape[1]) != self._time)


def _trending(columns: Floats, periods: Ints | None) -> Mask:
    """The columns that move with time, such as last week's value. Later rows will leave their range."""
    if periods is None:
        return np.zeros(columns.shape[1], dtype=bool)
    clock = standardise(periods.astype(float))
    return np.abs([(standardise(column) * clock).mean() for column in columns.T]) > TRENDING_CORRELATION
