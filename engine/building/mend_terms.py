"""Which places get a margin of their own. Only the learning rows' true values decide how large it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from coverlens.engine.audit.verdicts import shortfall_p
from coverlens.engine.audit.view import default_tolerance
from coverlens.engine.audit.weak_spots import slices
from coverlens.engine.core.arrays import Floats, Ints, Mask, members
from coverlens.engine.core.filter import RANKINGS, Filter, describe_all
from coverlens.engine.core.text import exact
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.margins import SWEEPS, fit_margins
from coverlens.engine.intervals.ranks import rows_needed
from coverlens.engine.runs.columns import groups, source_column
from coverlens.engine.runs.grouping import BINS, quantile_bins
from coverlens.engine.runs.regions import Region, measured, region_of
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.intervals import ONE_WIDTH, IntervalOutcomes
from coverlens.engine.sources.margins import Term

MOST_ADDED = 30
SEARCHES = 2
TRIAL_SWEEPS = 3
# How sure the learning rows must be that a place is still short: one that the audit named, any other, a searched one.
NAMED_RISK, GROUP_RISK, SLICE_RISK = 0.01, 0.001, 1e-6
WORTH_SCALING = 0.002
NARROWEST_SHARE = 0.01


def narrow_width(bounds: Answers) -> float | None:
    """The `least_width` for margins that are shares of each interval's width, if these intervals allow such."""
    if not isinstance(bounds, Bounds):
        return None
    width = bounds.upper - bounds.lower
    if not np.isfinite(width).all() or np.median(width) <= 0:
        return None
    return float(f"{np.quantile(width[width > 0], NARROWEST_SHARE):.2g}")


@dataclass(frozen=True)
class Place:
    filters: Sequence[Filter]
    rows: Ints
    """Among the learning rows."""
    risk: float = GROUP_RISK
    region: Region | None = None


@dataclass(frozen=True)
class Learning:
    run: Run
    rows: Ints
    before: Answers
    level: float
    floor: float | None
    design_effect: float
    least_width: float | None = None

    @cached_property
    def actual(self) -> Floats:
        return self.run.actual()[self.rows]

    def place(self, region: Region, risk: float = GROUP_RISK) -> Place:
        return Place((), np.flatnonzero(region.rows_in(self.run, self.rows, self.before)), risk, region)

    def groups_of(self, name: str) -> list[Place]:
        grouping = groups(self.run, name)
        own = members(grouping.codes[self.rows], len(grouping.labels))
        return [Place([Filter(name, (label,))], rows) for label, rows in zip(grouping.labels, own, strict=True)]

    def terms(self, asked: Sequence[Place], named: Sequence[Place] | None) -> tuple[list[Term], float | None]:
        """Margins for the places that were asked for and, given those that the audit `named`, for any that stay short.

        Also gives their `least_width`.
        """
        chosen = [self._stated(place) for place in asked if self._is_large(place)]
        own = self._in_better_unit(chosen)
        chosen = chosen if named is None else own._with_those_left_short(chosen, named)
        everyone = Place((), np.arange(len(self.rows)), region=Region(where="all rows"))
        return [
            Term(**vars(place.region), lower=lower, upper=upper, learned_from=len(place.rows))
            for place, (lower, upper) in zip([everyone, *chosen], own._fit(chosen, SWEEPS).tolist(), strict=True)
        ], own.least_width

    def _with_those_left_short(self, chosen: list[Place], named: Sequence[Place]) -> list[Place]:
        """One at a time, since places overlap: mending the worst often mends the next."""
        waiting, searches = [place for place in [*named, *self._usual_places()] if self._is_large(place)], SEARCHES
        chosen, most = list(chosen), len(chosen) + MOST_ADDED
        while len(chosen) < most:
            covered = self._after(chosen).covers(self.actual)
            if (worst := self._worst(waiting, covered)) is None and searches:
                searches -= 1
                found = slices(self.run, self.rows, covered, self.level)
                waiting += [self._stated(Place(filters, np.arange(0), SLICE_RISK)) for filters in found]
                worst = self._worst(waiting, covered)
            if worst is None:
                break
            chosen.append(self._stated(waiting.pop(worst)))
        return chosen

    def _usual_places(self) -> Iterator[Place]:
        about = self.run.about
        for name in about.audited:
            if source_column(self.run, name) not in (about.time, about.origin):
                yield from self.groups_of(name)
        for name, column in measured(self.before).items():
            values = column.to_numpy()
            values = values.astype(np.float32).astype(float) if RANKINGS[name] == "width" else values
            if np.isfinite(values).all() and np.ptp(values) > ONE_WIDTH * abs(values).max():
                codes, starts, ends = quantile_bins(values, BINS)
                for code, (low, high) in enumerate(zip(starts, ends, strict=True)):
                    yield Place([Filter(name, (), exact(low), exact(high))], np.flatnonzero(codes == code))

    def _worst(self, places: list[Place], covered: Mask) -> int | None:
        if not places:
            return None
        shares = np.array([covered[place.rows].mean() if self._is_large(place) else 1 for place in places])
        chances = shortfall_p(shares, np.array([len(place.rows) for place in places]) / self.design_effect, self.level)
        is_short = (chances <= [place.risk for place in places]) & (shares < self.level - default_tolerance(self.level))
        return int(np.where(is_short, chances, 1).argmin()) if is_short.any() else None

    def _in_better_unit(self, places: list[Place]) -> Learning:
        if (least_width := narrow_width(self.before)) is None:
            return self
        scaled = replace(self, least_width=least_width)
        plain_score, scaled_score = (each._score(places) for each in (self, scaled))
        return scaled if scaled_score < (1 - WORTH_SCALING) * plain_score else self

    def _score(self, places: list[Place]) -> float:
        after = self._after(places)
        assert isinstance(after, Bounds)
        return float(IntervalOutcomes.of(self.actual, after, self.level).scores(self.actual)[0].mean())

    def _after(self, places: list[Place]) -> Answers:
        margins = self._fit(places, TRIAL_SWEEPS)
        shifts = np.repeat(margins[0][:, None], len(self.rows), axis=1)
        for place, margin in zip(places, margins[1:], strict=True):
            shifts[:, place.rows] += margin[:, None]
        return self.before.moved(shifts, self.least_width, self.floor)

    def _fit(self, places: list[Place], sweeps: int) -> Floats:
        beyond = self.before.beyond(self.actual, self.least_width)
        return fit_margins(beyond, [place.rows for place in places], self.level, sweeps)

    def _is_large(self, place: Place) -> bool:
        return len(place.rows) >= rows_needed(self.level)

    def _stated(self, place: Place) -> Place:
        if place.region:
            return place
        return self.place(
            region_of(self.run, describe_all(place.filters), place.filters, measured(self.before)), place.risk
        )
