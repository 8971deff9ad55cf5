"""Fits the folds in parallel, keeping each finished fold in the cache so that an interrupted run resumes."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.identity import digest
from coverlens.engine.core.progress import Progress
from coverlens.engine.fitting.features import Features
from coverlens.engine.fitting.models.classifier import DefaultClassifier
from coverlens.engine.fitting.models.code import model_identity
from coverlens.engine.fitting.models.default import DefaultModel
from coverlens.engine.fitting.models.estimators import failures_as_input_errors, finish_importing_pandas
from coverlens.engine.fitting.models.searchable import Choice, Ends, Recipe, searchable_model
from coverlens.engine.fitting.models.storage import FoldModel, dump_model
from coverlens.engine.fitting.models.tuning import tune
from coverlens.engine.fitting.parallel import run_tasks
from coverlens.engine.intervals.class_fits import ClassFits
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
    keeps_model: bool = False


class Fitter:
    def __init__(self, problem: Problem, cache: Cache, scheduler: str | None, keeps_models: bool = False) -> None:
        self.models: list[bytes] = []
        """Those of the last fit's folds, if they are kept."""
        self._keeps_models = keeps_models
        self._problem, self._cache = problem, cache
        training, recipe = problem.training, problem.recipe
        arrays = training.values, training.categorical, problem.target, problem.clusters, problem.held_out
        self._key = digest(
            *arrays, problem.moments, training.time, repr(recipe), model_identity([recipe.model.estimator])
        )
        # A few long fits spend their time outside the GIL. A search is hundreds of short ones, which do not.
        self._run = partial(run_tasks, threads=not recipe.tune, scheduler=scheduler)

    def fit(self, folds: Ints, progress: Progress) -> Fits | ClassFits:
        return self._assemble(self._problem.target, folds, self._predict(self._fold_jobs(folds, progress), progress))

    def fit_with_trial(
        self, folds: Ints, left_out: Mask, progress: Progress
    ) -> tuple[Fits | ClassFits, Fits | ClassFits]:
        """Also fits one model as a random split would, as fits of one fold whose training rows are the `left_out`.

        Settings that are tuned once are the folds' own: a second search would cost more than the trial is worth.
        """
        jobs = self._fold_jobs(folds, progress)
        problem = replace(self._problem, training=replace(self._problem.training, time=None), moments=None)
        trial = _Job(digest(self._key, "trial", left_out), problem, left_out, jobs[0].choices)
        *by_fold, tried = self._predict([*jobs, trial], progress)
        target = self._problem.target
        return self._assemble(target, folds, by_fold), self._assemble(target[left_out], folds[left_out] * 0, [tried])

    def _fold_jobs(self, folds: Ints, progress: Progress) -> list[_Job]:
        choices = self._tune_once(progress)
        owns = [folds == fold for fold in range(int(folds.max()) + 1)]
        return [_Job(digest(self._key, own), self._problem, own, choices, self._keeps_models) for own in owns]

    def _predict(self, jobs: list[_Job], progress: Progress) -> list[Floats]:
        done = {at: found for at, job in enumerate(jobs) if (found := self._cached(job))}
        pending = [at for at in range(len(jobs)) if at not in done]
        stage = f"Fitting folds ({len(done)} already done)" if done else "Fitting folds"
        progress(stage, len(done), len(jobs))
        waiting = [jobs[at] for at in pending]
        tasks = [partial(_fit_fold, job.problem, job.own, job.choices, job.keeps_model) for job in waiting]
        for position, (predicted, model) in self._run(tasks):
            done[pending[position]] = predicted, model
            self._cache.set_array(waiting[position].key, predicted)
            if model:
                self._cache.set(digest(waiting[position].key, "model"), model)
            progress(stage, len(done), len(jobs))
        self.models = [done[at][1] for at, job in enumerate(jobs) if job.keeps_model]
        return [done[at][0] for at in range(len(jobs))]

    def _cached(self, job: _Job) -> tuple[Floats, bytes] | None:
        predicted = self._cache.get_array(job.key)
        model = self._cache.get(digest(job.key, "model")) if job.keeps_model else b""
        return None if predicted is None or model is None else (predicted, model)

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

    def _assemble(self, target: Floats, folds: Ints, by_fold: list[Floats]) -> Fits | ClassFits:
        held_out_count = len(self._problem.held_out)
        out_of_fold = np.empty((by_fold[0].shape[1], len(folds)))
        for fold, predicted in enumerate(by_fold):
            out_of_fold[:, folds == fold] = predicted[held_out_count:].T
        held_out = np.stack([predicted[:held_out_count].T for predicted in by_fold], axis=1)
        if classes := self._problem.recipe.classes:
            return ClassFits(classes, target, folds, out_of_fold, held_out)
        return Fits(target, folds, Predictions(*out_of_fold), Predictions(*held_out))


def _fit_fold(problem: Problem, own: Mask, choices: list[Choice] | None, keeps_model: bool) -> tuple[Floats, bytes]:
    """Predictions for the held-out rows, then for the fold's own; and the model in its stored form."""
    recipe, features, target = problem.recipe, problem.training.take(~own), problem.target[~own]
    values, categorical = features.values, features.categorical
    clusters, moments = (None if ids is None else ids[~own] for ids in (problem.clusters, problem.moments))
    unseen = np.concatenate([problem.held_out, problem.training.values[own]])
    model: FoldModel
    if recipe.tune or recipe.model.estimator or (recipe.classes and target.min() == target.max()):
        finish_importing_pandas()
        with failures_as_input_errors(recipe.model):
            if recipe.tune == "nested":
                choices = [tune(recipe, q, features, target, clusters, moments) for q in recipe.quantiles]
            ends = [
                searchable_model(recipe, categorical, quantile, choices[end] if choices else None).fit(values, target)
                for end, quantile in enumerate(recipe.quantiles)
            ]
            predicted = (ends[0] if recipe.classes else Ends(ends)).predict(unseen)
            model = ends[0].fitted() if recipe.classes else Ends([end.fitted() for end in ends])
    else:
        model = (
            DefaultClassifier(categorical, len(recipe.classes), recipe.seed)
            if recipe.classes
            else DefaultModel(categorical, recipe.alpha, recipe.seed, features.time)
        )
        predicted = model.fit(values, target, clusters, moments).predict(unseen)
    return finite(predicted), dump_model(model) if keeps_model else b""


def finite(predicted: Floats) -> Floats:
    if not np.isfinite(predicted).all():
        raise InputError("The model predicted missing or infinite values. Check its params and the target's range.")
    return predicted
