"""Another run's bounds, moved by margins that were learned on rows other than those audited here."""

from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import BaseModel

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.intervals.answers import Answers, answers_in
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.regions import Columns, Region
from coverlens.engine.runs.run import About
from coverlens.engine.sources.fitted import NO_MODELS
from coverlens.engine.sources.imported import later_half
from coverlens.engine.sources.margins import Margins
from coverlens.engine.sources.source import Ability, BoundsRule, Remedied, Source

UNMENDED = "unmended"


class Mend(BaseModel):
    """`mend.json`. The run's rows are the audited ones, the learning ones, the unanswered ones, and then any others."""

    before: BoundsRule
    by: list[str]
    mends_findings: bool
    targets: list[Region]
    """What was short."""
    out_of_fold: bool
    learning: int
    unanswered: int = 0
    unstored: int
    words: dict[str, str]


def steps_of(about: About, table: Columns, step: float) -> tuple[Floats, Floats]:
    """That of each row's time, and that in which its forecast was made."""
    time = table[str(about.time)]
    origin = table.get(about.origin or "", time)
    own, made = (np.floor(each.to_physical().cast(pl.Float64).to_numpy() / step) for each in (time, origin))
    return own, np.fmin(own, made) if (origin.dtype == pl.Datetime) == (time.dtype == pl.Datetime) else own


def margins_when(tracked: pl.DataFrame, made: Floats) -> Floats:
    """(lower, upper) × rows, from the steps before those in which the forecasts were made."""
    return tracked.drop("after").to_numpy()[np.searchsorted(tracked["after"].to_numpy()[1:], made)].T


class Mended(Source):
    methods = ("mended",)
    repair = "Each shrank to a single value."

    def offers(self, ability: Ability) -> bool:
        return ability == "predictions" and (self.run.about.has_models or not self.run.about.features)

    def limitation(self, ability: Ability) -> str:
        if ability == "predictions":
            return NO_MODELS
        return "needs the run before its mend. The margins hold at one level, for one method."

    @memoized
    def mend(self) -> Mend:
        return Mend.model_validate(self.run.record.document("mend"))

    @memoized
    def margins(self) -> Margins:
        return Margins.model_validate(self.run.record.document("margins"))

    def bounds(self, rule: BoundsRule, out_of_fold: bool) -> Answers:
        frame = self.run.record.frame("unmended" if rule.method == UNMENDED else "bounds")
        return answers_in(frame, self.run.about.classes)

    def remedied(self, rule: BoundsRule) -> Remedied:
        by = list(dict.fromkeys([*self.mend().by, *self.run.about.audited]))
        return Remedied("This run", replace(rule, method=UNMENDED), by, self.mend().targets)

    def unanswered(self) -> tuple[slice, int]:
        return slice(self._learning.stop, self._learning.stop + self.mend().unanswered), self.mend().unstored

    def confirming(self) -> Mask | None:
        return None if self.mend().learning else later_half(self.run)[self.run.held_out]

    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        if (half := self.confirming()) is not None:
            return np.flatnonzero(~half), self.outcomes(rule, False).covered[~half]
        covered = self.run.record.frame("learning")[rule.method].to_numpy()
        return np.arange(self._learning.start, self._learning.stop), covered

    def baseline(self) -> Floats:
        return self.run.actual()[self._learning if self.mend().learning else self.run.held_out]

    def row_names(self) -> dict[str, str]:
        return self.mend().words

    def needs(self, rule: BoundsRule) -> list[str]:
        return list(dict.fromkeys([*self._base.needs(self.margins().before), *self.margins().column_names()]))

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Answers:
        margins, table, tracked = self.margins(), new.table.columns, None
        if margins.tracking and self.run.about.time in table:
            made = steps_of(self.run.about, table, margins.tracking.step)[1]
            tracked = margins_when(self.run.record.frame("tracked"), np.nan_to_num(made, nan=np.inf))
        return margins.apply(self._base.answer(margins.before, new, trusted), table, tracked)

    @property
    def _base(self) -> Source:
        from coverlens.engine.sources import source_of

        return source_of(self.run.base)

    @property
    def _learning(self) -> slice:
        return slice(self.run.about.rows_audited, self.run.about.rows_audited + self.mend().learning)
