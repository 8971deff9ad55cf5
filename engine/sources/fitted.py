"""Bounds that follow from a run's own fold predictions, at any level and by any method."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.spec import METHODS
from coverlens.engine.intervals.fits import Fits
from coverlens.engine.intervals.methods import Bounds, Calibration, held_out_bounds, out_of_fold_bounds
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.columns import groups, source_column
from coverlens.engine.runs.regions import later_groups
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.intervals import covers
from coverlens.engine.sources.source import Ability, BoundsRule, Remedied, Source

NO_MODELS = "needs the fold models, which the first release did not store. Run the same file again to get them."
DISK_CACHE_ROWS = 20_000  # below this, computing a result is about as quick as fetching it


class Fitted(Source):
    methods = METHODS
    repair = "Each shrank to a single value."

    def can(self, ability: Ability) -> bool:
        about = self.run.about
        return {
            "refits": not (about.estimator_object or about.batches),
            "predictions": about.has_models,
            "models": False,
        }.get(ability, True)

    def limitation(self, ability: Ability) -> str:
        if ability == "predictions":
            return NO_MODELS
        if ability == "models":
            return "needs a backtest, and this run was fitted here."
        if self.run.about.batches:
            return "needs the run as it was fitted, before any batch was added."
        return "needs the estimator as it was passed in Python. Fit again with other “folds”."

    def remedied(self, rule: BoundsRule) -> Remedied | None:
        name = rule.calibrate
        return Remedied(f"Calibrating by {name}", replace(rule, calibrate=None), [name]) if name else None

    def familiar(self) -> slice:
        return self.run.training

    def needs(self, rule: BoundsRule) -> list[str]:
        calibrated = [source_column(self.run, rule.calibrate)] if rule.calibrate else []
        return list(dict.fromkeys([*self.run.about.features, *calibrated]))

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Bounds:
        return self._later(rule, new, trusted)[1]

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        fits, bounds = self._later(BoundsRule.own(self.run), new, trusted)
        return {"held-out": fits.to_frames()[1], "bounds": pl.DataFrame(vars(bounds))}

    def _later(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> tuple[Fits, Bounds]:
        from coverlens.engine.sources.fold_models import fold_models

        root = self.run.root
        how, fits = calibration(root, rule), replace(root.fits(), held_out=fold_models(root, trusted).predict(new))
        if rule.calibrate:
            how = replace(how, held_out_groups=later_groups(root, rule.calibrate, new.table.columns))
        return fits, held_out_bounds(fits, how)

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Bounds:
        bounds = super().bounds(rule, False) if rule == BoundsRule.own(self.run) else self._recomputed(rule)
        if not out_of_fold:
            return bounds
        more = training_bounds(self.run, rule)[0]
        return Bounds(*map(np.concatenate, zip(vars(bounds).values(), vars(more).values(), strict=True)))

    def covered_by_level(self, rule: BoundsRule, levels: Sequence[float], rows: Ints) -> dict[float, Mask]:
        fits, actual = self.run.fits(), self.run.actual()[rows]
        calibrating = (fits.folds == 0).sum() if rule.method.startswith("split-") else len(fits.folds)
        rules = [replace(rule, level=level) for level in levels if rows_needed(level) <= calibrating]
        return {each.level: covers(actual, held_out_bounds(fits, calibration(self.run, each), rows)) for each in rules}

    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        folds = self.run.fits().folds
        if len(folds) - np.bincount(folds).max() < rows_needed(rule.level):
            # The held-out rows can have this level, but the smaller out-of-fold calibration cannot.
            return np.arange(0), np.zeros(0, dtype=bool)
        rows = np.arange(len(folds)) + self.run.about.rows_audited
        return rows, covers(self.baseline(), training_bounds(self.run, rule)[0])

    def baseline(self) -> Floats:
        return self.run.actual()[self.run.training]

    def words(self) -> dict[str, str]:
        return {
            "audited": "later" if self.run.about.forward else "held-out",
            "searched": "the out-of-fold training rows",
        }

    def _recomputed(self, rule: BoundsRule) -> Bounds:
        run = self.run

        def compute() -> Floats:
            return np.stack(list(vars(held_out_bounds(run.fits(), calibration(run, rule))).values()))

        cache = run.cache if rule.method == "cv-plus" and run.about.rows_audited >= DISK_CACHE_ROWS else None
        lower, upper, repaired = cache.array(run.query_key(rule), compute) if cache else compute()
        return Bounds(lower, upper, repaired.astype(bool))


def calibration(run: Run, rule: BoundsRule) -> Calibration:
    if rule.calibrate is None:
        return Calibration(rule.level, rule.method, run.about.floor)
    # Added rows must not move the groups of those before them.
    root, name = run.root if run.about.batches else run, source_column(run, rule.calibrate)
    codes, added = (
        groups(root, rule.calibrate).codes,
        run.column(name)[root.about.rows_audited : run.about.rows_audited],
    )
    held_out = (
        np.append(codes[root.held_out], later_groups(root, rule.calibrate, {name: added})) if len(added) else None
    )
    held_out = codes[root.held_out] if held_out is None else held_out
    return Calibration(rule.level, rule.method, run.about.floor, codes[root.training], held_out)


@memoized
def training_bounds(run: Run, rule: BoundsRule) -> tuple[Bounds, Floats]:
    return out_of_fold_bounds(run.fits(), calibration(run, rule))
