"""Answers that follow from a run's own fold predictions, at any level and by any method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.spec import METHODS, SET_METHODS
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.class_fits import ClassFits
from coverlens.engine.intervals.fits import Fits
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.calibrating import calibration, calibration_columns, later_calibration
from coverlens.engine.sources.source import Ability, BoundsRule, Source

NO_MODELS = "needs the fold models, which the first release did not store. Run the same file again to get them."
ALIKE_OUT_OF_FOLD = {"cv-plus", "pooled", "split-cqr"}
DISK_CACHE_ROWS = 20_000  # below this, computing a result is about as quick as fetching it


class Fitted(Source):
    methods: ClassVar[tuple[str, ...]] = METHODS
    repair = "Each shrank to a single value."

    def offers(self, ability: Ability) -> bool:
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

    def familiar(self) -> slice:
        return self.run.training

    def needs(self, rule: BoundsRule) -> list[str]:
        calibrated = calibration_columns(self.run, rule)
        return list(dict.fromkeys([*self.run.about.features, *calibrated]))

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Answers:
        return self._later(rule, new, trusted)[1]

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        fits, bounds = self._later(BoundsRule.own(self.run), new, trusted)
        return {"held-out": fits.to_frames()[1], "bounds": bounds.frame()}

    def _later(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> tuple[Fits | ClassFits, Answers]:
        from coverlens.engine.sources.fold_models import fold_models

        root = self.run.root
        fits = fold_models(root, trusted).fits_for(new)
        return fits, fits.answers(later_calibration(root, rule, new))

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Answers:
        bounds = super().bounds(rule, False) if rule == BoundsRule.own(self.run) else self._recomputed(rule)
        return bounds.followed_by(training_bounds(self.run, rule)[0]) if out_of_fold else bounds

    def covered_by_level(self, rule: BoundsRule, levels: Sequence[float], rows: Ints) -> dict[float, Mask]:
        fits, actual = self.run.fits(), self.run.actual()[rows]
        calibrating = (fits.folds == 0).sum() if rule.method.startswith("split-") else len(fits.folds)
        rules = [replace(rule, level=level) for level in levels if rows_needed(level) <= calibrating]
        return {each.level: fits.answers(calibration(self.run, each), rows).covers(actual) for each in rules}

    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        folds = self.run.fits().folds
        if len(folds) - np.bincount(folds).max() < rows_needed(rule.level):
            # The held-out rows can have this level, but the smaller out-of-fold calibration cannot.
            return np.arange(0), np.zeros(0, dtype=bool)
        rows = np.arange(len(folds)) + self.run.about.rows_audited
        return rows, training_bounds(self.run, rule)[0].covers(self.baseline())

    def searched_as(self, rule: BoundsRule) -> BoundsRule:
        is_alike = {rule.method, self.run.about.method} <= ALIKE_OUT_OF_FOLD
        return replace(rule, method=self.run.about.method) if is_alike else rule

    def baseline(self) -> Floats:
        return self.run.actual()[self.run.training]

    def row_names(self) -> dict[str, str]:
        return {
            "audited": "later" if self.run.about.forward else "held-out",
            "searched": "the out-of-fold training rows",
        }

    def _recomputed(self, rule: BoundsRule) -> Answers:
        run = self.run
        if rule.method != "cv-plus" or not run.cache or run.about.rows_audited < DISK_CACHE_ROWS:
            return run.fits().answers(calibration(run, rule))

        def compute() -> Floats:
            return np.stack([each.to_numpy() for each in run.fits().answers(calibration(run, rule)).frame()])

        lower, upper, repaired = run.cache.array(run.query_key(rule), compute)
        return Bounds(lower, upper, repaired.astype(bool))


class Classified(Fitted):
    methods = SET_METHODS


@memoized
def training_bounds(run: Run, rule: BoundsRule) -> tuple[Answers, Floats]:
    return run.fits().training_answers(calibration(run, rule))
