"""Successive halving over a model's settings, scored by pinball loss or log loss."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from scipy.stats import randint, uniform
from sklearn.model_selection import ParameterGrid, ParameterSampler

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.models.periods import cut_periods
from coverlens.engine.fitting.models.searchable import Choice, QuantileModel, Recipe, searchable_model
from coverlens.engine.fitting.splitters import Shuffled, fold_pairs

BOOSTING_SPACE = {
    "max_iter": randint(100, 300),
    "max_leaf_nodes": randint(20, 80),
    "learning_rate": uniform(0.05, 0.15),
    "min_samples_leaf": randint(20, 100),
    "l2_regularization": uniform(0, 0.1),
}
CANDIDATES = 50
FIRST_ROUND_ROWS = 200
FACTOR = 3
INNER_FOLDS = 5

type Runner = Callable[[Sequence[Callable[[], float]]], Iterable[tuple[int, float]]]


def in_turn(tasks: Sequence[Callable[[], float]]) -> Iterable[tuple[int, float]]:
    return enumerate(task() for task in tasks)


def tune(
    recipe: Recipe,
    quantile: float,
    features: Features,
    target: Floats,
    clusters: Ints | None,
    moments: Ints | None,
    run: Runner = in_turn,
) -> Choice:
    """Each round keeps the best third of the candidates and gives them three times the rows."""
    count = min(CANDIDATES, len(ParameterGrid(recipe.search))) if recipe.search else CANDIDATES
    choices = list(ParameterSampler(recipe.search or BOOSTING_SPACE, count, random_state=recipe.seed))
    folds = None if moments is None else cut_periods(moments, INNER_FOLDS)
    if folds is None or not folds.any():
        folds = Shuffled(len(target), clusters, recipe.seed).folds(INNER_FOLDS)
    # Every fold's first row leads, so that no sample leaves a fold empty.
    order = np.random.default_rng(recipe.seed).permutation(len(target))
    firsts = np.unique(folds[order], return_index=True)[1]
    order = np.concatenate([order[firsts], np.delete(order, firsts)])
    row_count = FIRST_ROUND_ROWS
    while len(choices) > 1:
        rows = order[:row_count]
        sample = features.values[rows], target[rows], folds[rows]
        models = [searchable_model(recipe, features.categorical, quantile, choice) for choice in choices]
        losses = dict(run([partial(_cross_validated_loss, model, *sample) for model in models]))
        survivors = math.ceil(len(choices) / FACTOR) if row_count < len(target) else 1
        choices = [choices[position] for position in sorted(range(len(choices)), key=losses.__getitem__)[:survivors]]
        row_count *= FACTOR
    return choices[0]


def _cross_validated_loss(model: QuantileModel, values: Floats, target: Floats, folds: Ints) -> float:
    pairs = list(fold_pairs(folds))
    predicted = np.concatenate([model.fit(values[rest], target[rest]).predict(values[own]) for rest, own in pairs])
    return model.loss(target, predicted[np.argsort(np.concatenate([own for _, own in pairs]))])
