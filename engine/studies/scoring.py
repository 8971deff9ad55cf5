"""Splits a study's rows, and scores its candidates fold by fold."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn
from sklearn.model_selection import StratifiedKFold

from engine.arrays import Floats, Ints
from engine.features import Features
from engine.models.encoding import DenseEncoder
from engine.models.estimators import blaming, build_estimator
from engine.models.portable import with_exact_distances
from engine.spec import Candidate
from engine.splitting import assign_folds


@dataclass(frozen=True)
class Dataset:
    features: Features
    target: np.ndarray
    """Class codes or numbers."""
    clusters: Ints | None
    classification: bool

    def take(self, rows: Ints) -> "Dataset":
        clusters = None if self.clusters is None else self.clusters[rows]
        return Dataset(self.features.take(rows), self.target[rows], clusters, self.classification)

    def units(self) -> tuple[Ints, Ints]:
        """The first row of each cluster, and each row's cluster."""
        clusters = np.arange(len(self.target)) if self.clusters is None else self.clusters
        _, firsts, units = np.unique(clusters, return_index=True, return_inverse=True)
        return firsts, units

    def most_folds(self) -> int:
        """Stratifying needs one class with a row for each fold, and R² two rows in each."""
        firsts = self.units()[0]
        return int(np.bincount(self.target[firsts]).max()) if self.classification else len(firsts) // 2

    def split(self, k: int, seed: int) -> Ints:
        """Each row's fold: `StratifiedKFold` for classes, else `KFold`, over whole clusters."""
        if not self.classification:
            return assign_folds(len(self.target), self.clusters, k, seed)
        firsts, units = self.units()
        folds = np.empty(len(firsts), dtype=np.int64)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the page explains a class under k rows
            for fold, (_, own) in enumerate(
                StratifiedKFold(k, shuffle=True, random_state=seed).split(firsts, self.target[firsts])
            ):
                folds[own] = fold
        return folds[units]

    def score(self, actual: np.ndarray, predicted: np.ndarray) -> float:
        """Accuracy or R², without the checks that make scikit-learn's scorers cost as much as a small fit."""
        if self.classification:
            return float((actual == predicted).mean())
        error, spread = ((actual - predicted) ** 2).sum(), ((actual - actual.mean()) ** 2).sum()
        return float(1 - error / spread) if spread else float(not error)


@contextmanager
def checked_once() -> Iterator[None]:
    """The encoder leaves nothing missing, so thousands of fits need not each look again."""
    with sklearn.config_context(assume_finite=True):
        yield


def score_split(data: Dataset, candidates: Sequence[Candidate], k: int, repeat: int) -> list[tuple[Any, ...]]:
    """For each fold and candidate: k, repeat, fold, candidate, rows, score and seconds. Candidates share encoders."""
    folds, values, results = data.split(k, repeat), data.features.values, []
    with checked_once():
        for fold in range(k):
            own = folds == fold
            encoded: dict[bool, Floats] = {
                scale: DenseEncoder(values[~own], data.features.categorical, scale).transform(values)
                for scale in {candidate.scale for candidate in candidates}
            }
            for candidate in candidates:
                started, matrix = time.perf_counter(), encoded[candidate.scale]
                with blaming(candidate):
                    model = build_estimator(candidate, repeat)
                    if hasattr(model, "kneighbors"):
                        matrix = with_exact_distances(matrix)
                    model.fit(matrix[~own], data.target[~own])
                    score = data.score(data.target[own], np.ravel(model.predict(matrix[own])))
                results.append(
                    (k, repeat, fold + 1, candidate.name, int(own.sum()), score, time.perf_counter() - started)
                )
    return results
