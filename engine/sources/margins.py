"""A mend's margins: what is stored, exported and applied."""

import numpy as np
from pydantic import BaseModel

from coverlens.engine.core.arrays import Floats
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.sets import Companions, Sets
from coverlens.engine.reading.schema import Schema
from coverlens.engine.runs.regions import Columns, Region, measured
from coverlens.engine.sources.source import BoundsRule

HOW = (
    "Take a row's interval before the mend. Add up `lower`, and `upper`, over the terms whose conditions the row all "
    "meets. If there is a `least_width`, multiply both sums by the interval's width, or by that if it is more. "
    "Subtract the first from the lower bound, and add the second to the upper. If the bounds then cross, both become "
    "their midpoint. Raise any finite bound to `floor`, if there is one. “(predicted value)” is the midpoint before. "
    "If there is `tracking`, then move the bounds again in the same way, by its own `lower` and `upper`."
)


HOW_FOR_SETS = (
    "Each class of a row has an excess, and is in the set if that is at most 0. From probabilities it is α less the "
    "class's conformal p-value. For finished sets it is 0 for a member, and for another class 1 less its mean over the "
    "members' `companions` (those of “” for an empty set). Subtract the sum of `upper` over the terms whose conditions "
    "the row all meets, where “(class)” is that class; finished sets never shrink. If there is `tracking`, then "
    "subtract its `upper` too."
)


class Term(Region):
    lower: float
    upper: float
    learned_from: int
    """How many rows."""


class Tracking(BaseModel):
    """Margins that follow the recent misses, as they stand after the latest true values."""

    step: float
    """How often they change: in microseconds, or in the time's own numbers."""
    least_width: float | None = None
    lower: float
    upper: float


class Margins(BaseModel):
    run: str
    how: str = HOW
    before: BoundsRule
    """The settings of the intervals that the terms move."""
    least_width: float | None = None
    """If set, the terms are shares of each interval's width."""
    floor: float | None = None
    terms: list[Term]
    tracking: Tracking | None = None
    companions: Companions | None = None
    bounds: dict[str, str] = {}
    """For an import, the columns of a later file that hold its bounds."""
    reading: Schema | None = None
    """For an import, how to read that file."""

    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.column_names()))

    def apply(self, before: Answers, table: Columns, tracked: Floats | None = None) -> Answers:
        """`tracked` is (lower, upper) × rows, in place of the latest tracking margins."""
        bounds = self.apply_terms(before, table)
        if (latest := self.tracking) is None:
            return bounds
        tracked = np.array([[latest.lower], [latest.upper]]) if tracked is None else tracked
        return bounds.moved(tracked, latest.least_width, self.floor)

    def start(self, before: Answers) -> Answers:
        """What the terms are learned on, and applied to."""
        return before.ranked(self.companions) if isinstance(before, Sets) and self.companions else before

    def apply_terms(self, before: Answers, table: Columns) -> Answers:
        before, table = self.start(before), {**table, **measured(before)}
        if not self.terms:
            return before
        classes = before.classes if isinstance(before, Sets) else ()
        shifts = np.zeros((len(classes) or 2, len(before)))
        for term in self.terms:
            sizes = term.upper * term.among(classes) if classes else np.array([term.lower, term.upper])
            moving = np.flatnonzero(sizes)
            shifts[moving] += np.outer(sizes[moving], term.holds(table, len(before)))
        return (
            before.widened(shifts) if isinstance(before, Sets) else before.moved(shifts, self.least_width, self.floor)
        )
