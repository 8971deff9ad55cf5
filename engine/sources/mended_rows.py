"""A run with a mend laid over it. Only the margins are stored, so batches that are added later get them too."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import counted
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.tracking import replay
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.margins import Margins
from coverlens.engine.sources.mended import UNMENDED, Mend, Mended, margins_when, steps_of
from coverlens.engine.store.layers import Layer
from coverlens.engine.store.record import Record

if TYPE_CHECKING:
    from coverlens.engine.store.cache import Cache


@dataclass(frozen=True)
class MendedRows(Layer):
    own: Record
    cache: Cache | None = field(default=None, compare=False)

    @property
    def id(self) -> str:
        return self.own.id

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        audited, learning, _, order = self._parts()
        if name in ("rows", "outcomes"):
            return self.inner.frame(name, column)[order] if len(order) else self.inner.frame(name, column)
        if name == "waiting":
            return self.inner.frame(name)
        if name == "tracked":
            return self._tracked()
        if name == "learning":
            actual, out_of_fold = self._base.actual()[learning], self._mend().out_of_fold
            sides = {UNMENDED: self._before(out_of_fold), Mended.methods[0]: self._with_terms(out_of_fold)}
            return pl.DataFrame({key: each.take(learning).covers(actual) for key, each in sides.items()})
        return (self._before(False) if name == UNMENDED else self._after()).take(audited).frame()

    def document(self, name: str) -> Any:
        if name == "about":
            return self._about()
        if name == "mend":
            return self.own.document(name) | {"unanswered": len(self._parts()[2])}
        if name != "margins":
            return self.inner.document(name)
        margins = self.own.document(name) | {"run": self.id}
        if margins["tracking"]:
            margins["tracking"] = margins["tracking"] | self._tracked().drop("after").row(-1, named=True)
        return margins

    @cached_property
    def _base(self) -> Run:
        return Run(self.inner, self.cache)

    @memoized
    def _mend(self) -> Mend:
        return Mend.model_validate(self.own.document("mend"))

    @memoized
    def _margins(self) -> Margins:
        return Margins.model_validate(self.own.document("margins"))

    @memoized
    def _parts(self) -> tuple[Ints, Ints, Ints, Ints]:
        """Positions in the base: the audited, learning and unanswered rows, and all in their new order if they move."""
        run, everyone = self._base, np.arange(len(self._base.actual()))
        if self._mend().out_of_fold:
            return everyone[run.held_out], everyone[run.training], everyone[:0], everyone[:0]
        aside, rows = self.own.frame("set-aside"), pl.Series(run.file_rows())
        is_aside, learns = (rows.is_in(each["row"].implode()).to_numpy() for each in (aside, aside.filter("learns")))
        audited, unanswered = (
            part[~is_aside[part]] for part in (everyone[run.held_out], everyone[source_of(run).unanswered()[0]])
        )
        placed = np.concatenate([audited, np.flatnonzero(learns), unanswered])
        return audited, np.flatnonzero(learns), unanswered, np.concatenate([placed, np.delete(everyone, placed)])

    def _before(self, out_of_fold: bool) -> Answers:
        return source_of(self._base).bounds(self._mend().before, out_of_fold)

    @memoized
    def _with_terms(self, out_of_fold: bool) -> Answers:
        margins = self._margins()
        start = source_of(self._base).bounds(margins.before, out_of_fold)
        table = {name: self._base.column(name).head(len(start)) for name in margins.column_names()}
        return margins.apply_terms(start, table)

    def _steps(self) -> tuple[Floats, Floats]:
        run, tracking = self._base, self._margins().tracking
        assert tracking
        clocks = {
            name: run.column(name)[run.held_out]
            for name in (run.about.time, run.about.origin)
            if name in run.about.columns
        }
        return steps_of(run.about, clocks, tracking.step)

    @memoized
    def _tracked(self) -> pl.DataFrame:
        """The margins that hold `after` each step is known."""
        bounds, tracking, actual = (
            self._with_terms(False),
            self._margins().tracking,
            self._base.actual()[self._base.held_out],
        )
        assert tracking
        beyond = bounds.beyond(actual, tracking.least_width)
        steps, margins = replay(beyond, *self._steps(), self._mend().before.level)
        return pl.DataFrame({"after": np.append(-np.inf, steps), "lower": margins[:, 0], "upper": margins[:, 1]})

    def _after(self) -> Answers:
        bounds, margins = self._with_terms(False), self._margins()
        if margins.tracking is None:
            return bounds
        # An undated row may be the oldest.
        shifts = margins_when(self._tracked(), np.nan_to_num(self._steps()[1], nan=-np.inf))
        return bounds.moved(shifts, margins.tracking.least_width, margins.floor)

    @memoized
    def _about(self) -> dict[str, Any]:
        about, mend, margins, audited = self._base.about, self._mend(), self._margins(), len(self._parts()[0])
        learned = f"Learned the margins on {mend.words['searched']} ({mend.learning:,}), "
        learned += f"and audited them on {counted(audited, 'other row')}."
        tracked = "Learned the tracking margins date by date, each from true values that were known before it."
        return about.model_dump(mode="json") | {
            "settings": about.settings | {"mend_by": mend.by, "track": bool(margins.tracking)},
            "source": "mended",
            "is_mended": True,
            "is_judged": False,
            "method": Mended.methods[0],
            "level": mend.before.level,
            "calibrate": None,
            "floor": margins.floor,
            "rows_audited": audited,
            "notes": [learned] * bool(mend.learning) + [tracked] * bool(margins.tracking) + about.notes,
        }
