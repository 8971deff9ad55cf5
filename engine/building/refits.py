"""Refits a stored run with other numbers of folds."""

import numpy as np

from coverlens.engine.audit.sweep import SWEPT_FOLDS
from coverlens.engine.building.fitted import problem_of, splitter_of
from coverlens.engine.building.inputs import record_id
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.fitting.fitter import Fitter
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.calibrating import calibration
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.cache import Cache
from coverlens.engine.store.record import Draft

ROUNDING = 1e-9


def build_sweep(run: Run, cache: Cache, scheduler: str | None, progress: Progress) -> Draft:
    source_of(run).require("refits", "A k sweep")
    own = run.fits()
    problem = problem_of(run)
    units = len(own.folds) if problem.clusters is None else len(np.unique(problem.clusters))
    splits = {k: splitter_of(run).folds(k) for k in SWEPT_FOLDS if k <= units and k != own.fold_count}
    splits = {k: folds for k, folds in splits.items() if _can_calibrate(run, np.bincount(folds))}
    fitter = Fitter(problem, cache, scheduler)
    _require_same_model(run, fitter, progress)
    draft = Draft(run.id, documents={"folds": sorted([*splits, own.fold_count])})
    for k in draft.documents["folds"]:
        before = sum(earlier for earlier in splits if earlier < k)

        def step(stage: str, done: int, total: int, k: int = k, before: int = before) -> None:
            progress(f"Refitting with {k} folds", before + done, sum(splits))

        fits = fitter.fit(splits[k], step) if k in splits else own
        draft.frames[f"out-of-fold-{k}"], draft.frames[f"held-out-{k}"] = fits.to_frames()
        draft.frames[f"bounds-{k}"] = fits.answers(calibration(run, BoundsRule.own(run))).frame()
    return draft


def _require_same_model(run: Run, fitter: Fitter, progress: Progress) -> None:
    """An id that comes out again shows that no code has changed. Otherwise the run's own fits must come out again."""
    about, own = run.about, run.fits()
    if record_id(RunSpec, about.settings, [file["sha256"] for file in about.files]) == run.id:
        return
    again = fitter.fit(own.folds, lambda _, done, total: progress("Checking that the model is the same", done, total))
    tolerance = ROUNDING * run.actual().std()
    for then, now in zip(own.to_frames(), again.to_frames(), strict=True):
        if not np.allclose(then.to_numpy(), now.to_numpy(), rtol=ROUNDING, atol=tolerance):
            estimator = about.settings["estimator"]
            model = f"The estimator “{estimator}”" if estimator else "The default model"
            raise InputError(
                f"{model} no longer gives this run's predictions: it or a library has changed since, so a sweep "
                "would mix two models. Audit the data again, and sweep the new run."
            )


def _can_calibrate(run: Run, fold_sizes: np.ndarray) -> bool:
    fewest = fold_sizes.sum() - fold_sizes.max()
    if run.about.method.startswith("split-"):
        fewest = min(fewest, fold_sizes[0])
    return bool(fewest >= rows_needed(run.about.level))
