"""Splits a study's rows, and scores its candidates fold by fold."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.spec import Candidate
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.estimators import build_estimator, failures_as_input_errors
from coverlens.engine.fitting.models.portable import with_exact_distances
from coverlens.engine.fitting.splitters import Shuffled, Stratified


@dataclass(frozen=True)
class Dataset:
    features: Features
    target: np.ndarray
    """Class codes or numbers."""
    clusters: Ints | None
    classification: bool

    def take(self, rows: Ints) -> Dataset:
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

    def splitter(self, seed: int) -> Shuffled:
        rows = len(self.target), self.clusters, seed
        return Stratified(*rows, self.target) if self.classification else Shuffled(*rows)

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
    values, results = data.features.values, []
    with checked_once():
        for fold, (training, own) in enumerate(data.splitter(repeat).split(k), start=1):
            encoded: dict[bool, Floats] = {
                scale: DenseEncoder(values[training], data.features.categorical, scale).transform(values)
                for scale in {candidate.scale for candidate in candidates}
            }
            for candidate in candidates:
                started, matrix = time.perf_counter(), encoded[candidate.scale]
                with failures_as_input_errors(candidate):
                    model = build_estimator(candidate, repeat)
                    if hasattr(model, "kneighbors"):
                        matrix = with_exact_distances(matrix)
                    model.fit(matrix[training], data.target[training])
                    score = data.score(data.target[own], np.ravel(model.predict(matrix[own])))
                results.append((k, repeat, fold, candidate.name, len(own), score, time.perf_counter() - started))
    return results
