"""Fits the folds in parallel, keeping each finished fold in the cache so that an interrupted run resumes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import digest
from coverlens.engine.core.progress import Progress
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.models.code import model_identity
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.estimators import failures_as_input_errors
from coverlens.engine.fitting.models.searchable import Choice, QuantileModel, Recipe
from coverlens.engine.fitting.models.tuning import tune
from coverlens.engine.fitting.parallel import run_tasks
from coverlens.engine.intervals.fits import Fits, Predictions
from coverlens.engine.store.cache import Cache


@dataclass(frozen=True)
class Problem:
    training: Features
    target: Floats
    clusters: Ints | None
    held_out: Floats
    recipe: Recipe
    moments: Ints | None = None
    """Each training row's rank in time, in a run that is split forward."""


@dataclass(frozen=True)
class _Job:
    key: str
    problem: Problem
    own: Mask
    choices: list[Choice] | None


class Fitter:
    def __init__(self, problem: Problem, cache: Cache, scheduler: str | None) -> None:
        self._problem, self._cache = problem, cache
        training, recipe = problem.training, problem.recipe
        arrays = training.values, training.categorical, problem.target, problem.clusters, problem.held_out
        self._key = digest(
            *arrays, problem.moments, training.time, repr(recipe), model_identity([recipe.model.estimator])
        )
        # A few long fits spend their time outside the GIL. A search is hundreds of short ones, which do not.
        self._run = partial(run_tasks, threads=not recipe.tune, scheduler=scheduler)

    def fit(self, folds: Ints, progress: Progress) -> Fits:
        return self._assemble(folds, self._predict(self._fold_jobs(folds, progress), progress))

    def fit_with_trial(self, folds: Ints, left_out: Mask, progress: Progress) -> tuple[Fits, Predictions, Predictions]:
        """Also fits one model as a random split would, and gives its predictions for `left_out` and the held-out rows.

        Settings that are tuned once are the folds' own: a second search would cost more than the trial is worth.
        """
        jobs = self._fold_jobs(folds, progress)
        problem = replace(self._problem, training=replace(self._problem.training, time=None), moments=None)
        trial = _Job(digest(self._key, "trial", left_out), problem, left_out, jobs[0].choices)
        *by_fold, tried = self._predict([*jobs, trial], progress)
        held_out, own = np.split(tried.T, [len(problem.held_out)], axis=1)
        return self._assemble(folds, by_fold), Predictions(*own), Predictions(*held_out)

    def _fold_jobs(self, folds: Ints, progress: Progress) -> list[_Job]:
        choices = self._tune_once(progress)
        owns = [folds == fold for fold in range(int(folds.max()) + 1)]
        return [_Job(digest(self._key, own), self._problem, own, choices) for own in owns]

    def _predict(self, jobs: list[_Job], progress: Progress) -> list[Floats]:
        done = {at: found for at, job in enumerate(jobs) if (found := self._cache.get_array(job.key)) is not None}
        pending = [at for at in range(len(jobs)) if at not in done]
        stage = f"Fitting folds ({len(done)} already done)" if done else "Fitting folds"
        progress(stage, len(done), len(jobs))
        tasks = [partial(_fit_fold, jobs[at].problem, jobs[at].own, jobs[at].choices) for at in pending]
        for position, predicted in self._run(tasks):
            done[pending[position]] = predicted
            self._cache.set_array(jobs[pending[position]].key, predicted)
            progress(stage, len(done), len(jobs))
        return [done[at] for at in range(len(jobs))]

    def _tune_once(self, progress: Progress) -> list[Choice] | None:
        problem, recipe = self._problem, self._problem.recipe
        if recipe.tune != "once":
            return None
        choices = []
        for position, quantile in enumerate(recipe.quantiles):
            progress("Tuning", position, len(recipe.quantiles))
            search = partial(
                tune, recipe, quantile, problem.training, problem.target, problem.clusters, problem.moments, self._run
            )
            with failures_as_input_errors(recipe.model):
                choices.append(self._cache.document(digest(self._key, "tuned", quantile), search))
        return choices

    def _assemble(self, folds: Ints, by_fold: list[Floats]) -> Fits:
        held_out_count = len(self._problem.held_out)
        out_of_fold = np.empty((3, len(folds)))
        for fold, predicted in enumerate(by_fold):
            out_of_fold[:, folds == fold] = predicted[held_out_count:].T
        held_out = np.stack([predicted[:held_out_count].T for predicted in by_fold], axis=1)
        return Fits(self._problem.target, folds, Predictions(*out_of_fold), Predictions(*held_out))


def _fit_fold(problem: Problem, own: Mask, choices: list[Choice] | None) -> Floats:
    """Lower, centre and upper for the held-out rows, then for the fold's own."""
    recipe, features, target = problem.recipe, problem.training.take(~own), problem.target[~own]
    values, categorical = features.values, features.categorical
    clusters, moments = (None if ids is None else ids[~own] for ids in (problem.clusters, problem.moments))
    unseen = np.concatenate([problem.held_out, problem.training.values[own]])
    if not (recipe.tune or recipe.model.estimator):
        model = DefaultModel(categorical, recipe.alpha, recipe.seed, features.time)
        predicted = model.fit(values, target, clusters, moments).predict(unseen)
    else:
        with failures_as_input_errors(recipe.model):
            if recipe.tune == "nested":
                choices = [tune(recipe, q, features, target, clusters, moments) for q in recipe.quantiles]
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
