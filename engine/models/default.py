"""The default recipe: quantiles of the training targets that share a row's leaves in a forest."""

from typing import Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from engine.arrays import Floats, Ints, Mask


class DefaultModel:
    def __init__(self, categorical: Mask, alpha: float, seed: int) -> None:
        self.categorical = categorical
        self.alpha = alpha
        self.seed = seed

    def fit(self, values: Floats, target: Floats, clusters: Ints | None = None) -> Self:
        self._forest = ExtraTreesRegressor(
            60, min_samples_leaf=max(2, len(target) // 20_000), max_features=0.5, random_state=self.seed
        ).fit(np.nan_to_num(values), target)
        return self

    def predict(self, values: Floats) -> Floats:
        """Rows × (lower, centre, upper)."""
        votes = np.array([tree.predict(np.nan_to_num(values)) for tree in self._forest.estimators_])
        return np.quantile(votes, [self.alpha / 2, 0.5, 1 - self.alpha / 2], axis=0).T
