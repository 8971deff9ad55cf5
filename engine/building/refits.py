"""Refits a stored run with other numbers of folds."""

import numpy as np
import polars as pl

from engine.audit.outcomes import calibration
from engine.audit.sweep import SWEPT_FOLDS
from engine.audit.view import Rule
from engine.building.fitted import folds_of, problem_of
from engine.errors import InputError
from engine.fitting import Fitter
from engine.identity import record_id
from engine.intervals.methods import held_out_bounds
from engine.intervals.ranks import rows_needed
from engine.progress import Progress
from engine.run import Run
from engine.spec import RunSpec
from engine.store.cache import Cache
from engine.store.record import Draft

ROUNDING = 1e-9


def build_sweep(run: Run, cache: Cache, scheduler: str | None, progress: Progress) -> Draft:
    run.require_folds("A k sweep")
    own = run.fits()
    problem = problem_of(run)
    units = len(own.folds) if problem.clusters is None else len(np.unique(problem.clusters))
    splits = {k: folds_of(run, k) for k in SWEPT_FOLDS if k <= units and k != own.fold_count}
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
        draft.frames[f"bounds-{k}"] = pl.DataFrame(vars(held_out_bounds(fits, calibration(run, Rule.own(run)))))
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
    if str(run.about.method).startswith("split-"):
        fewest = min(fewest, fold_sizes[0])
    return bool(fewest >= rows_needed(run.about.level))
