"""The default recipe: a blended centre, a learned size of its error, and quantiles of the error in that unit.

Each stage learns from the earlier stages' predictions for rows that they did not see.
"""

from statistics import NormalDist
from typing import Self

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models.centre import COLUMN_SHARE, Centre
from coverlens.engine.fitting.models.forest import Forest
from coverlens.engine.fitting.models.periods import cut_periods
from coverlens.engine.fitting.models.standard_columns import Encoder
from coverlens.engine.fitting.models.tail import Tail
from coverlens.engine.fitting.models.target_scale import winsorise
from coverlens.engine.fitting.models.trend import Trend

INNER_FOLDS = 5
PERIODS = 40
# Larger tables are sampled, which bounds the time and memory of a fit.
MOST_ROWS = 150_000
MOST_CELLS = 8_000_000
CHUNK_ROWS = 20_000
# Trees in a forest × cells in its table: small tables afford more trees.
TREE_CELLS = 1_200_000
FEWEST_TREES, MOST_TREES = 12, 80
SIZE_LEAF_ROWS = 20
SMALLEST_SIZE_SHARE = 0.02


class DefaultModel:
    def __init__(self, categorical: Mask, alpha: float, seed: int, time: int | None = None) -> None:
        self.categorical = categorical
        self.alpha = alpha
        self.seed = seed
        self.time = time

    def fit(self, values: Floats, target: Floats, clusters: Ints | None = None, moments: Ints | None = None) -> Self:
        """`clusters` gives copies of a row, or rows of one entity, the same number. `moments` ranks rows in time."""
        random = np.random.default_rng(self.seed)
        rows, units = _choose_rows(values, target, clusters, random)
        target = target[rows].astype(float)
        periods = None if moments is None else cut_periods(moments[rows], PERIODS)
        if periods is not None and periods.max() + 1 >= INNER_FOLDS:
            # Whole periods are left out, so that errors are those of unseen dates, not of the hour between two others.
            units, folds = periods, periods % INNER_FOLDS
        else:
            folds = random.permutation(units.max() + 1)[units] % INNER_FOLDS

        self._encoder = Encoder(self.categorical)
        columns = self._encoder.fit_transform(values[rows], winsorise(target), folds)
        times = self._times(values)[rows]
        self._trend = Trend(self.time)
        trend = self._trend.fit_predict(columns, target, folds, times, periods, random)
        scaled = self._trend.scale.forward(target) - self._trend.drift.level(times)
        tame = winsorise(scaled)

        inputs = np.column_stack([columns[:, self._trend.leading], trend])
        trees = int(np.clip(TREE_CELLS / inputs.size, FEWEST_TREES, MOST_TREES))
        self._centre = Centre(trees, self._trend.importance, is_forward=moments is not None)
        centre, doubt = self._centre.fit_predict(inputs, self._trend.places(columns), tame, units, random)

        inputs = np.column_stack([inputs, centre, doubt])
        error = np.abs(tame - centre)
        self._sizer = Forest(trees, SIZE_LEAF_ROWS, COLUMN_SHARE)
        self._smallest_size = SMALLEST_SIZE_SHARE * error.mean() + np.finfo(float).eps
        size = self._sizer.fit_predict(inputs, error, units, random)[0] + self._smallest_size

        self._tails = [
            Tail().fit(inputs, centre, size, scaled - centre, quantile, self.seed)
            for quantile in (self.alpha / 2, 1 - self.alpha / 2)
        ]
        return self

    def predict(self, values: Floats) -> Floats:
        """Rows × (lower, centre, upper), in that order of size."""
        predictions = np.empty((len(values), 3))
        for start in range(0, len(values), CHUNK_ROWS):
            predictions[start : start + CHUNK_ROWS] = self._predict_chunk(values[start : start + CHUNK_ROWS])
        return predictions

    def _predict_chunk(self, values: Floats) -> Floats:
        columns = self._encoder.transform(values)
        trend = self._trend.predict(columns)
        inputs = np.column_stack([columns[:, self._trend.leading], trend])
        centre, doubt = self._centre.predict(inputs, self._trend.places(columns))
        inputs = np.column_stack([inputs, centre, doubt])
        size = self._sizer.predict(inputs)[0] + self._smallest_size
        lower, upper = np.sort([tail.predict(inputs, centre, size) for tail in self._tails], axis=0)
        times, drift = self._times(values), self._trend.drift
        margin = _widening((upper - lower) / 2, drift.doubt(times), self.alpha)
        scaled = np.column_stack([lower - margin, centre.clip(lower, upper), upper + margin])
        return self._trend.scale.back(scaled + drift.level(times)[:, None])

    def _times(self, values: Floats) -> Floats:
        if self.time is None:
            return np.zeros(len(values))
        return np.nan_to_num(values[:, self.time], nan=self._encoder.median(self.time))


def _widening(half_width: Floats, doubt: Floats, alpha: float) -> Floats:
    """A row's own error and the level's are independent, so they add in squares."""
    reach = round(NormalDist().inv_cdf(1 - alpha / 2), 6) * doubt
    return np.sqrt(half_width**2 + reach**2) - half_width


def _choose_rows(
    values: Floats, target: Floats, clusters: Ints | None, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """The rows to learn from, without copies and within the budget, and the unit that each is left out with."""
    rows = np.sort(random.permutation(len(target))[: min(MOST_ROWS, MOST_CELLS // values.shape[1])])
    if clusters is not None:
        records = np.ascontiguousarray(np.column_stack([clusters[rows], target[rows], values[rows]]))
        rows = rows[np.unique(records.view(f"V{records.strides[0]}"), return_index=True)[1]]
        units = np.unique(clusters[rows], return_inverse=True)[1]
        if units.max() + 1 >= INNER_FOLDS:
            return rows, units
    return rows, np.arange(len(rows))
