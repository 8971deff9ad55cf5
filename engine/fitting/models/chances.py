"""A user's classifier, as a fold's model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.fitting.models.encoding import DenseEncoder

ROUNDING = 1e-3


def native_labels(classes: Sequence[str]) -> np.ndarray:
    """As the estimator's own settings would name them, in a `class_weight` for example."""
    are_whole = all(re.fullmatch(r"0|-?[1-9]\d{0,17}", label) for label in classes)
    return np.array([*map(int, classes)]) if are_whole else np.array(classes, dtype=object)


@dataclass(frozen=True)
class Chances:
    encoder: DenseEncoder | None
    """None for an estimator object, which takes its caller's kind of frame."""
    estimator: Any
    """None where the fold's rows are all of one class, which many estimators refuse."""
    seen: list[int]
    """The class of each of its outputs."""
    class_count: int

    def predict(self, inputs: Any) -> Floats:
        """Rows × classes."""
        chances = np.zeros((len(inputs), self.class_count))
        if self.estimator is None:
            chances[:, self.seen] = 1
            return chances
        chances[:, self.seen] = self.estimator.predict_proba(self.encoder.transform(inputs) if self.encoder else inputs)
        if (chances < -ROUNDING).any() or (abs(chances.sum(axis=1) - 1) > ROUNDING).any():
            raise InputError("The estimator's predict_proba gave values that are not probabilities which add up to 1.")
        return chances.clip(0, 1)
