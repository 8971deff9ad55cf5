"""One quantile of the centre's error, in units of the error's expected size."""

from typing import Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from coverlens.engine.core.arrays import Floats
from coverlens.engine.fitting.models.blend import blended
from coverlens.engine.fitting.models.portable import snap
from coverlens.engine.fitting.models.trees import Trees, total

LINE_ROUNDS = 30
LINE_PENALTIES = (0.0, 1.0, 1.0)
# The pinball loss is rounded off over this many sizes, so that more rows than the very nearest place the line.
ROUNDING = 0.2
WEIGHT_STEP = 2.0**-12
TAIL_ROWS_PER_LEAF = 3
ROWS_PER_ROUND = 240
# Few, long steps: each round of boosting holds the GIL, which stalls the other folds.
MOST_ROUNDS = 20


class Tail:
    """A line in the size and the centre, which is steady from fold to fold, and then a little boosting.

    The line lets a long tail grow more slowly than the size does, and lets errors lean away from a floor or a ceiling.
    """

    def fit(self, inputs: Floats, centre: Floats, size: Floats, errors: Floats, quantile: float, seed: int) -> Self:
        self._usual_size, self._centres = size.mean(), (centre.min(), centre.max())
        terms = self._terms(centre, size)
        self._weights = _quantile_line(terms, errors / size, quantile)
        left = errors / size - blended(terms, self._weights)
        self._trees = Trees.of_booster(_booster(quantile, len(errors), seed).fit(np.column_stack([inputs, size]), left))
        return self

    def predict(self, inputs: Floats, centre: Floats, size: Floats) -> Floats:
        line = blended(self._terms(centre, size), self._weights)
        return centre + size * (line + total(self._trees.votes(np.column_stack([inputs, size]))))

    def _terms(self, centre: Floats, size: Floats) -> Floats:
        return np.column_stack([np.ones(len(size)), self._usual_size / size - 1, centre.clip(*self._centres) / 2])


def _quantile_line(terms: Floats, target: Floats, quantile: float) -> Floats:
    """By reweighted least squares, from one quantile for all rows."""
    weights = np.append(np.quantile(target, quantile), np.zeros(terms.shape[1] - 1))
    push = (quantile - 0.5) * terms.sum(axis=0)
    for _ in range(LINE_ROUNDS):
        trusted = terms.T / (2 * np.sqrt(np.square(target - terms @ weights) + ROUNDING**2))
        weights = np.linalg.solve(trusted @ terms + np.diag(LINE_PENALTIES), trusted @ target + push)
    return snap(weights, WEIGHT_STEP)


def _booster(quantile: float, rows: int, seed: int) -> HistGradientBoostingRegressor:
    """Departs from the line as far as the number of rows allows."""
    return HistGradientBoostingRegressor(
        loss="quantile",
        quantile=quantile,
        max_iter=int(np.clip(rows / ROWS_PER_ROUND, 1, MOST_ROUNDS)),
        learning_rate=0.2,
        max_leaf_nodes=12,
        min_samples_leaf=int(np.ceil(TAIL_ROWS_PER_LEAF / min(quantile, 1 - quantile))),
        max_features=0.4,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    )
