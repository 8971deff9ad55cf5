"""The default classifier: a forest, boosted trees and a smooth ridge, whose evidence for each class is added up.

Each member's weight comes from its predictions for rows that it did not see.
"""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.fitting.models import portable
from coverlens.engine.fitting.models.class_trees import ClassBoosters, ClassForest
from coverlens.engine.fitting.models.encoding import DenseEncoder
from coverlens.engine.fitting.models.periods import cut_periods
from coverlens.engine.fitting.models.smooth import SmoothBasis, cross_fit_ridge
from coverlens.engine.fitting.models.standard_columns import Encoder
from coverlens.engine.fitting.models.trees import total

INNER_FOLDS = 4
MOST_ROWS = 100_000
MOST_CELLS = 3_000_000
"""Rows × features or classes. Larger tables are sampled."""
CHUNK_ROWS = 10_000
LEADING_COLUMNS = 64
MOST_BOOSTED_CLASSES = 40
# For the forest, the ridge, the classes' shares and the boosting: where few rows leave the weights, and how firmly.
USUAL_WEIGHTS, WEIGHT_PULL = np.array([0.4, 1.5, 0.0, 0.4]), np.array([4.0, 0.2, 4.0, 4.0])
WEIGHT_STEP = 2.0**-8


class DefaultClassifier:
    def __init__(self, categorical: Mask, class_count: int, seed: int) -> None:
        self.categorical = categorical
        self.class_count = class_count
        self.seed = seed

    def fit(self, values: Floats, target: Floats, clusters: Ints | None = None, moments: Ints | None = None) -> Self:
        """`target` has each row's place among the classes, of which it holds at least two."""
        random = np.random.default_rng(self.seed)
        rows = _sample(target, min(MOST_ROWS, MOST_CELLS // max(values.shape[1], self.class_count)), random)
        self._seen, classes = np.unique(target[rows].astype(np.intp), return_inverse=True)
        values, folds = values[rows], _inner_folds(rows, classes, clusters, moments, random)
        indicators = (classes[:, None] == np.arange(len(self._seen))).astype(float)
        self._shares = indicators.mean(axis=0)

        self._encoder = Encoder(self.categorical)
        self._levels = DenseEncoder(values[:, self.categorical], self.categorical[self.categorical], False)
        columns = self._with_levels(
            self._encoder.fit_transform(values, indicators[:, self._shares.argmax()], folds), values
        )
        self._forest = ClassForest(len(self._seen))
        votes, importance = self._forest.fit_predict(columns, classes, folds, random)

        leading = np.sort(np.argsort(-importance, kind="stable")[:LEADING_COLUMNS])
        self._basis = SmoothBasis(columns, leading, importance[leading], np.zeros(columns.shape[1], dtype=bool), random)
        ridges = cross_fit_ridge(self._basis.expand(columns), indicators, folds)
        evidence = self._evidence(votes, np.column_stack([ridge.out_of_fold for ridge in ridges]))
        self._ridges = [replace(ridge, out_of_fold=np.zeros(0)) for ridge in ridges]

        self._boosters, judged = None, np.ones(len(rows), dtype=bool)
        if len(self._seen) <= MOST_BOOSTED_CLASSES:
            self._boosters = ClassBoosters(len(self._seen))
            boosted, judged = self._boosters.fit_predict(columns, classes, folds, self.seed)
            evidence.append(boosted)
        self._weights = _weights(np.array(evidence)[:, judged], classes[judged])
        return self

    def predict(self, values: Floats) -> Floats:
        """Rows × classes."""
        chances = np.zeros((len(values), self.class_count))
        for start in range(0, len(values), CHUNK_ROWS):
            chances[start : start + CHUNK_ROWS, self._seen] = self._predict_chunk(values[start : start + CHUNK_ROWS])
        return chances

    def _predict_chunk(self, values: Floats) -> Floats:
        columns = self._with_levels(self._encoder.transform(values), values)
        basis = self._basis.expand(columns)
        evidence = self._evidence(
            self._forest.predict(columns), np.column_stack([r.predict(basis) for r in self._ridges])
        )
        evidence += [self._boosters.predict(columns)] if self._boosters else []
        summed = np.add.reduce([weight * each for weight, each in zip(self._weights, evidence, strict=True)])
        odds = portable.exp((summed - summed.max(axis=1, keepdims=True)).clip(-200))
        return odds / total(odds.T)[:, None]

    def _with_levels(self, columns: Floats, values: Floats) -> Floats:
        """A level's mean effect describes one class, so common levels get columns of their own too."""
        return np.column_stack([columns, self._levels.transform(values[:, self.categorical])])

    def _evidence(self, votes: Floats, smooth: Floats) -> list[Floats]:
        """Rows × classes for each member. One more vote, shared as the classes are, keeps the logarithm finite."""
        shares = np.broadcast_to(self._shares, votes.shape)
        return [portable.log((votes + shares) / (votes.sum(axis=1, keepdims=True) + 1)), smooth, portable.log(shares)]


def _sample(target: Floats, most: int, random: np.random.Generator) -> Ints:
    """With a row of every class."""
    order = random.permutation(len(target))
    return np.union1d(order[:most], order[np.unique(target[order], return_index=True)[1]])


def _inner_folds(
    rows: Ints, classes: Ints, clusters: Ints | None, moments: Ints | None, random: np.random.Generator
) -> Ints:
    """Dealt class by class, without parting a period or a cluster where there are enough of those."""
    units: Ints = np.arange(len(rows))
    for ids in (clusters, None if moments is None else cut_periods(moments, 10 * INNER_FOLDS)):
        if ids is not None and len(np.unique(ids[rows])) >= INNER_FOLDS:
            units = ids[rows]
    _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
    order = np.lexsort([random.permutation(len(firsts)), classes[firsts]])
    return (np.argsort(order) % INNER_FOLDS)[units]


def _weights(evidence: Floats, classes: Ints) -> Floats:
    """Those with the least log loss. `evidence` is members × rows × classes."""
    usual, pull, rows = USUAL_WEIGHTS[: len(evidence)], WEIGHT_PULL[: len(evidence)], np.arange(len(classes))
    observed = evidence[:, rows, classes].sum(axis=1)

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs, away = log_softmax(np.tensordot(weights, evidence, 1), axis=1), weights - usual
        slope = np.tensordot(evidence, np.exp(logs), 2) - observed + pull * away
        return (pull @ away**2 / 2 - logs[rows, classes].sum()) / len(rows), slope / len(rows)

    bounds = [(0, None), (0, None), (None, None), (0, None)][: len(evidence)]
    return portable.snap(minimize(loss, usual, jac=True, bounds=bounds, tol=1e-12).x, WEIGHT_STEP)
