"""Fits the folds in parallel, keeping each finished fold in the cache so that an interrupted run resumes."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.features import Features
from engine.identity import digest, model_identity
from engine.intervals.fits import Fits, Predictions
from engine.models.default import DefaultModel
from engine.models.estimators import blaming
from engine.models.searchable import Choice, QuantileModel, Recipe
from engine.models.tuning import tune
from engine.parallel import run_tasks
from engine.progress import Progress
from engine.store.cache import Cache


@dataclass(frozen=True)
class Problem:
    training: Features
    target: Floats
    clusters: Ints | None
    held_out: Floats
    recipe: Recipe


class Fitter:
    def __init__(self, problem: Problem, cache: Cache, scheduler: str | None) -> None:
        self._problem, self._cache = problem, cache
        training, recipe = problem.training, problem.recipe
        arrays = training.values, training.categorical, problem.target, problem.clusters, problem.held_out
        self._key = digest(*arrays, repr(recipe), model_identity([recipe.model.estimator]))
        # A few long fits spend their time outside the GIL. A search is hundreds of short ones, which do not.
        self._run = partial(run_tasks, threads=not recipe.tune, scheduler=scheduler)

    def fit(self, folds: Ints, progress: Progress) -> Fits:
        choices = self._tune_once(progress)
        count = int(folds.max()) + 1
        keys = [digest(self._key, folds == fold) for fold in range(count)]
        done = {fold: found for fold, key in enumerate(keys) if (found := self._cache.get_array(key)) is not None}
        pending = [fold for fold in range(count) if fold not in done]
        stage = f"Fitting folds ({len(done)} already done)" if done else "Fitting folds"
        progress(stage, len(done), count)
        tasks = [partial(_fit_fold, self._problem, folds == fold, choices) for fold in pending]
        for position, predicted in self._run(tasks):
            done[pending[position]] = predicted
            self._cache.set_array(keys[pending[position]], predicted)
            progress(stage, len(done), count)
        return self._assemble(folds, [done[fold] for fold in range(count)])

    def _tune_once(self, progress: Progress) -> list[Choice] | None:
        problem, recipe = self._problem, self._problem.recipe
        if recipe.tune != "once":
            return None
        choices = []
        for position, quantile in enumerate(recipe.quantiles):
            progress("Tuning", position, len(recipe.quantiles))
            search = partial(tune, recipe, quantile, problem.training, problem.target, problem.clusters, self._run)
            with blaming(recipe.model):
                choices.append(self._cache.document(digest(self._key, "tuned", quantile), search))
        return choices

    def _assemble(self, folds: Ints, by_fold: list[Floats]) -> Fits:
        held_out_count = len(self._problem.held_out)
        out_of_fold = np.empty((3, len(folds)))
        for fold, predicted in enumerate(by_fold):
            out_of_fold[:, folds == fold] = predicted[held_out_count:].T
        held_out = np.stack([predicted[:held_out_count].T for predicted in by_fold], axis=1)
        return Fits(self._problem.target, folds, Predictions(*out_of_fold), Predictions(*held_out))


def _fit_fold(problem: Problem, own: np.ndarray, choices: list[Choice] | None) -> Floats:
    """Lower, centre and upper for the held-out rows, then for the fold's own."""
    recipe, categorical = problem.recipe, problem.training.categorical
    values, target = problem.training.values[~own], problem.target[~own]
    clusters = None if problem.clusters is None else problem.clusters[~own]
    unseen = np.concatenate([problem.held_out, problem.training.values[own]])
    if not (recipe.tune or recipe.model.estimator):
        predicted = DefaultModel(categorical, recipe.alpha, recipe.seed).fit(values, target, clusters).predict(unseen)
    else:
        with blaming(recipe.model):
            if recipe.tune == "nested":
                choices = [tune(recipe, q, Features(values, categorical), target, clusters) for q in recipe.quantiles]
            ends = [
                QuantileModel(recipe, categorical, quantile, choices[end] if choices else None)
                .fit(values, target)
                .predict(unseen)
                for end, quantile in enumerate(recipe.quantiles)
            ]
        predicted = np.column_stack([ends[0], (ends[0] + ends[-1]) / 2, ends[-1]])
    if not np.isfinite(predicted).all():
        raise InputError("The model predicted missing or infinite values. Check its params and the target's range.")
    predicted[:, [0, 2]] = np.sort(predicted[:, [0, 2]], axis=1)
    return predicted
