"""Refits a stored run with other numbers of folds."""

import numpy as np
import polars as pl

from engine.audit.outcomes import calibration
from engine.audit.sweep import SWEPT_FOLDS
from engine.audit.view import Rule
from engine.building.fitted import folds_of, problem_of
from engine.fitting import Fitter
from engine.intervals.methods import held_out_bounds
from engine.intervals.ranks import rows_needed
from engine.progress import Progress
from engine.run import Run
from engine.store.cache import Cache
from engine.store.record import Draft


def build_sweep(run: Run, cache: Cache, scheduler: str | None, progress: Progress) -> Draft:
    run.require_folds("A k sweep")
    own = run.fits()
    problem = problem_of(run)
    units = len(own.folds) if problem.clusters is None else len(np.unique(problem.clusters))
    splits = {k: folds_of(run, k) for k in SWEPT_FOLDS if k <= units and k != own.fold_count}
    splits = {k: folds for k, folds in splits.items() if _can_calibrate(run, np.bincount(folds))}
    fitter = Fitter(problem, cache, scheduler)
    draft = Draft(run.id, documents={"folds": sorted([*splits, own.fold_count])})
    for k in draft.documents["folds"]:
        before = sum(earlier for earlier in splits if earlier < k)

        def step(stage: str, done: int, total: int, k: int = k, before: int = before) -> None:
            progress(f"Refitting with {k} folds", before + done, sum(splits))

        fits = fitter.fit(splits[k], step) if k in splits else own
        draft.frames[f"out-of-fold-{k}"], draft.frames[f"held-out-{k}"] = fits.to_frames()
        draft.frames[f"bounds-{k}"] = pl.DataFrame(vars(held_out_bounds(fits, calibration(run, Rule.own(run)))))
    return draft


def _can_calibrate(run: Run, fold_sizes: np.ndarray) -> bool:
    fewest = fold_sizes.sum() - fold_sizes.max()
    if str(run.about.method).startswith("split-"):
        fewest = min(fewest, fold_sizes[0])
    return bool(fewest >= rows_needed(run.about.level))
