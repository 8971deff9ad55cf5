"""A mend's margins: what is stored, exported and applied."""

import numpy as np
from pydantic import BaseModel

from coverlens.engine.core.arrays import Floats
from coverlens.engine.intervals.methods import Bounds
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
    bounds: dict[str, str] = {}
    """For an import, the columns of a later file that hold its bounds."""
    reading: Schema | None = None
    """For an import, how to read that file."""

    def column_names(self) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term.column_names()))

    def apply(self, before: Bounds, table: Columns, tracked: Floats | None = None) -> Bounds:
        """`tracked` is (lower, upper) × rows, in place of the latest tracking margins."""
        bounds = self.apply_terms(before, table)
        if (latest := self.tracking) is None:
            return bounds
        tracked = np.array([[latest.lower], [latest.upper]]) if tracked is None else tracked
        return moved(bounds, tracked, latest.least_width, self.floor)

    def apply_terms(self, before: Bounds, table: Columns) -> Bounds:
        count, table = len(before.lower), {**table, **measured(before)}
        shifts = np.zeros((2, count))
        for term in self.terms:
            shifts += np.outer([term.lower, term.upper], term.holds(table, count))
        return moved(before, shifts, self.least_width, self.floor) if self.terms else before


def unit(before: Bounds, least_width: float | None) -> Floats | float:
    with np.errstate(invalid="ignore"):
        width = before.upper - before.lower
    return 1.0 if least_width is None else np.where(np.isfinite(width), width.clip(least_width), least_width)


def moved(before: Bounds, shifts: Floats, least_width: float | None, floor: float | None) -> Bounds:
    scale = unit(before, least_width)
    with np.errstate(invalid="ignore"):
        ends = np.array([before.lower - shifts[0] * scale, before.upper + shifts[1] * scale])
        crossed = ends[0] > ends[1]
        ends[:, crossed] = ends[:, crossed].mean(axis=0)
    lower, upper = ends if floor is None else np.where(np.isfinite(ends), ends.clip(floor), ends)
    return Bounds(lower, upper, crossed)
