"""A classifier's answers that were made elsewhere: finished sets, or probabilities from which sets follow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.spec import SET_METHODS
from coverlens.engine.core.text import level_text
from coverlens.engine.intervals.class_fits import ClassFits
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.intervals.sets import NEVER, Sets
from coverlens.engine.reading.chances import read_chances
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.reading.set_cells import read_sets
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.calibrating import calibration, calibration_columns, later_calibration
from coverlens.engine.sources.imported import Imported
from coverlens.engine.sources.source import Ability, BoundsRule


class FinishedSets(Imported):
    def limitation(self, ability: Ability) -> str:
        if ability == "models":
            return "needs a backtest, and this run has sets of classes."
        level = level_text(self.run.about.level)
        return f"needs probabilities, and these sets were imported ready-made, at {level}. Import the probabilities."

    def bound_columns(self) -> dict[str, str]:
        return {"set": self.run.about.settings["set"]}

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Sets:
        return finished_sets(self.run.column(self.bound_columns()["set"])[self.run.held_out], self.run.about.classes)

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Sets:
        return finished_sets(new.table.columns[self.bound_columns()["set"]], self.run.about.classes)

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        """The sets are among the rows' own columns, so only whether there is one is stored."""
        return {"bounds": pl.DataFrame({"excess": self.answer(BoundsRule.own(self.run), new, trusted).excess[0]})}


class Probabilities(FinishedSets):
    """Each imported row is calibrated on other folds than its own, and each later row on all of them."""

    methods: ClassVar[tuple[str, ...]] = SET_METHODS
    states_chances = True

    def offers(self, ability: Ability) -> bool:
        return ability in ("levels", "methods", "calibration", "predictions")

    def limitation(self, ability: Ability) -> str:
        if ability == "models":
            return super().limitation(ability)
        return "needs models that were fitted here, and these probabilities were imported."

    def bound_columns(self) -> dict[str, str]:
        return {f"chance of {label}": name for label, name in self.run.about.settings["probability"]}

    def needs(self, rule: BoundsRule) -> list[str]:
        return list(dict.fromkeys([*super().needs(rule), *calibration_columns(self.run, rule)]))

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Sets:
        fits = self._fits()
        how = calibration(self.run, rule, slice(count := len(fits.folds)))
        sets = fits.training_answers(how, self.run.about.forward)[0]
        if not fits.held_out.size:
            return sets
        later = None if how.held_out_groups is None else how.held_out_groups[count:]
        return sets.followed_by(self._as_one(fits.held_out[:, 0]).answers(replace(how, held_out_groups=later)))

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Sets:
        root = self.run.root
        how = later_calibration(root, rule, new, root.held_out)
        return self._as_one(chances_in(self.run, new.table.columns)).answers(how)

    def covered_by_level(self, rule: BoundsRule, levels: Sequence[float], rows: Ints) -> dict[float, Mask]:
        folds, actual = self._fits().folds, self.run.actual()[rows]
        sizes = np.bincount(folds)
        fewest = sizes[:2].min() if self.run.about.forward else len(folds) - sizes.max()
        reachable = [level for level in levels if rows_needed(level) <= fewest]
        return {level: self.bounds(replace(rule, level=level), False).take(rows).covers(actual) for level in reachable}

    @memoized
    def _fits(self) -> ClassFits:
        run, folds = self.run, self.run.units("fold")
        assert folds is not None
        count = int((folds >= 0).sum())
        chances = chances_in(run, {name: run.column(name)[run.held_out] for name in self.bound_columns().values()})
        own, added = chances[:, :count], chances[:, None, count:]
        return ClassFits(tuple(run.about.classes), run.actual()[:count], folds[:count], own, added)

    def _as_one(self, chances: Floats) -> ClassFits:
        fits = self._fits()
        return replace(fits, folds=np.zeros_like(fits.folds), held_out=chances[:, None])


def finished_sets(column: pl.Series, classes: Sequence[str]) -> Sets:
    labels, members = read_sets(column, classes)
    return Sets(labels, np.where(members, np.float32(0), np.float32(NEVER)))


def chances_in(run: Run, table: Mapping[str, pl.Series]) -> Floats:
    return read_chances(table, dict(run.about.settings["probability"]), run.about.classes, run.about.percent_columns)
