"""The two classic mistakes of cross-validation, each made on purpose beside the honest way."""

import warnings
from typing import Any

import numpy as np
from sklearn.feature_selection import f_classif, f_regression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.portable import with_exact_distances
from coverlens.engine.studies.scoring import Dataset, checked_once

MOST_ROWS = 200  # both mistakes bite hardest on small tables, and this keeps them quick
NOISE_COLUMNS = 2_000
SELECTED = 20
SETTINGS = 30
FOLDS = 5


def make_mistakes(data: Dataset, repeat: int) -> list[tuple[str, int, float, float]]:
    """For each mistake: its name, the repeat, the score that it claims and the honest score."""
    random = np.random.default_rng(repeat)
    if len(data.target) > MOST_ROWS:
        data = data.take(np.sort(random.choice(len(data.target), MOST_ROWS, replace=False)))
    if data.most_folds() < 2 * FOLDS:
        return []
    noise = random.normal(size=(len(data.target), NOISE_COLUMNS))
    # Constant columns and rare classes make scikit-learn warn, thousands of times.
    with checked_once(), warnings.catch_warnings(action="ignore"):
        return [
            ("selection-noise", repeat, *_selection(data, noise, repeat, with_real=False)),
            ("selection", repeat, *_selection(data, noise, repeat, with_real=True)),
            ("best-of-many", repeat, *_best_of_many(data, random, repeat)),
        ]


def _encode(data: Dataset, training: Mask | slice) -> Floats:
    values = data.features.values
    return DenseEncoder(values[training], data.features.categorical, scale=True).transform(values)


def _neighbours(data: Dataset, count: int, matrix: Floats, training: Mask) -> Any:
    model = KNeighborsClassifier if data.classification else KNeighborsRegressor
    return model(min(count, int(training.sum())), algorithm="brute").fit(matrix[training], data.target[training])


def _selection(data: Dataset, noise: Floats, repeat: int, with_real: bool) -> tuple[float, float]:
    """Keeps the columns most related to the target: chosen on all rows, or on each fold's training rows."""

    def selected(learn_from: Mask | slice) -> Floats:
        matrix = np.hstack([_encode(data, learn_from), noise]) if with_real else noise
        strength = (f_classif if data.classification else f_regression)(matrix[learn_from], data.target[learn_from])[0]
        # Equally strong columns, such as the two of a yes-or-no category, differ in bits that the processor decides.
        order = np.argsort(-np.nan_to_num(strength.astype(np.float32)), kind="stable")
        return with_exact_distances(matrix[:, order[:SELECTED]])

    def score(matrix: Floats, own: Mask) -> float:
        return data.score(data.target[own], _neighbours(data, 5, matrix, ~own).predict(matrix[own]))

    folds, leaky = data.splitter(repeat).folds(FOLDS), selected(slice(None))
    owns = [folds == fold for fold in range(FOLDS)]
    return float(np.mean([score(leaky, own) for own in owns])), float(
        np.mean([score(selected(~own), own) for own in owns])
    )


def _best_of_many(data: Dataset, random: np.random.Generator, repeat: int) -> tuple[float, float]:
    """The winner's cross-validated score on half the rows, and the same fold models' score on the untouched half."""
    is_test = data.splitter(repeat).folds(2) == 0
    folds = np.full(len(is_test), -1)
    half = data.take(np.flatnonzero(~is_test))
    count = min(FOLDS, half.most_folds())
    folds[~is_test] = half.splitter(repeat).folds(count)
    trainings = [~is_test & (folds != fold) for fold in range(count)]
    matrices = [with_exact_distances(_encode(data, training)) for training in trainings]
    width = min(matrix.shape[1] for matrix in matrices)
    settings = [(int(random.integers(1, 16)), random.permutation(width)[: -(-width // 2)]) for _ in range(SETTINGS)]

    def score(neighbours: int, columns: Ints, on_test: bool) -> float:
        scores = []
        for fold, (training, matrix) in enumerate(zip(trainings, matrices, strict=True)):
            rows, kept = is_test if on_test else folds == fold, matrix[:, columns]
            scores.append(
                data.score(data.target[rows], _neighbours(data, neighbours, kept, training).predict(kept[rows]))
            )
        return float(np.mean(scores))

    claims = [score(*setting, on_test=False) for setting in settings]
    return max(claims), score(*settings[int(np.argmax(claims))], on_test=True)
