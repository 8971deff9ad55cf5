"""Dense features for models that take neither categories nor missing values, learned inside the fold."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Mask

MAX_ONE_HOT_LEVELS = 50


class DenseEncoder:
    """Fills missing numbers with the median, one-hot encodes the commonest levels, and can standardise numbers.

    A study makes thousands of these, and a ColumnTransformer would cost more than the models it feeds.
    """

    def __init__(self, training: Floats, categorical: Mask, scale: bool) -> None:
        self._categorical = categorical
        numbers = training[:, ~categorical]
        self._medians = np.zeros(numbers.shape[1])
        missing = np.isnan(numbers)
        known = ~missing.all(axis=0)
        self._medians[known] = (np.nanmedian if missing.any() else np.median)(numbers[:, known], axis=0)
        filled = np.where(missing, self._medians, numbers)
        self._means = filled.mean(axis=0) if scale else 0.0
        self._spreads = np.where(np.ptp(filled, axis=0) > 0, filled.std(axis=0), 1.0) if scale else 1.0
        self._levels = [_commonest(codes) for codes in self._codes(training)]

    def transform(self, values: Floats) -> Floats:
        numbers = values[:, ~self._categorical]
        numbers = (np.where(np.isnan(numbers), self._medians, numbers) - self._means) / self._spreads
        one_hot = [codes[:, None] == levels for codes, levels in zip(self._codes(values), self._levels, strict=True)]
        return np.hstack([numbers, *one_hot])

    def _codes(self, values: Floats) -> Floats:
        return np.nan_to_num(values[:, self._categorical].T, nan=-1)


def _commonest(codes: Floats) -> Floats:
    levels, counts = np.unique(codes, return_counts=True)
    return np.sort(levels[np.argsort(-counts, kind="stable")[:MAX_ONE_HOT_LEVELS]])
