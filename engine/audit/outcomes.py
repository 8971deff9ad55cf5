"""Each row's interval under a rule, and whether it held."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints, Mask
from engine.audit.columns import groups
from engine.audit.view import Rule
from engine.identity import REVISION, digest
from engine.intervals.methods import Bounds, Calibration, held_out_bounds, out_of_fold_bounds
from engine.intervals.ranks import miss_rate
from engine.memo import memoized
from engine.run import Run

COVERED, BELOW, ABOVE = 0, 1, 2
DISK_CACHE_ROWS = 20_000  # below this, computing a result is about as quick as fetching it


@dataclass(frozen=True)
class Outcomes:
    actual: Floats
    lower: Floats
    upper: Floats
    repaired: Mask
    """Where the bounds were crossed. A fitted run's have shrunk to a point."""
    side: Ints
    """COVERED, BELOW or ABOVE."""
    measures: pl.DataFrame
    """Width, bounds and pinball losses; null where a bound is infinite."""
    ends: tuple[bool, bool]
    """Whether there is a lower bound, and an upper. One that is infinite in every row makes a one-sided promise."""
    unbounded: Mask | None
    """Where a bound that the promise needs is infinite, if it is anywhere."""


def sides(actual: Floats, bounds: Bounds) -> Ints:
    """Crossed bounds cover nothing. A value between them counts as below."""
    below = actual < bounds.lower
    return below.view(np.uint8) + ((actual > bounds.upper) > below).view(np.uint8) * np.uint8(ABOVE)


def pinball(beyond: Floats, tail: float) -> Floats:
    """A bound's loss, given how far outside it the true value lies."""
    return np.maximum(beyond, 0) - tail * beyond


def score_bounds(actual: Floats, bounds: Bounds, level: float) -> Outcomes:
    lower, upper, tail = bounds.lower, bounds.upper, miss_rate(level) / 2
    with np.errstate(invalid="ignore"):
        measures = pl.DataFrame(
            {
                "width": (upper - lower).clip(0),
                "lower": lower,
                "upper": upper,
                "pinball_lower": pinball(lower - actual, tail),
                "pinball_upper": pinball(actual - upper, tail),
            }
        )
    ends, unbounded = (True, True), None
    if not (finite := np.isfinite(lower) & np.isfinite(upper)).all():
        measures = measures.select(pl.when(pl.Series(finite)).then(pl.all()).name.keep())
        no_lower, no_upper = np.isneginf(lower).all(), np.isposinf(upper).all()
        ends = (bool(not no_lower or no_upper), bool(not no_upper or no_lower))
        unbounded = (np.isinf(lower) & ends[0]) | (np.isinf(upper) & ends[1])
    return Outcomes(actual, lower, upper, bounds.repaired, sides(actual, bounds), measures, ends, unbounded)


def calibration(run: Run, rule: Rule) -> Calibration:
    assert rule.method is not None
    if rule.calibrate is None:
        return Calibration(rule.level, rule.method, run.about.floor)
    codes = groups(run, rule.calibrate).codes
    return Calibration(rule.level, rule.method, run.about.floor, codes[run.training], codes[run.held_out])


def query_key(run: Run, *parts: object) -> str:
    return digest(REVISION, run.id, run.about.smallest_group, *map(repr, parts))


@memoized
def outcomes(run: Run, rule: Rule, out_of_fold: bool = False) -> Outcomes:
    """For the held-out rows, followed on request by the training rows."""
    bounds = _held_out(run, rule)
    if out_of_fold:
        more = training_bounds(run, rule)[0]
        bounds = Bounds(*map(np.concatenate, zip(vars(bounds).values(), vars(more).values(), strict=True)))
    return score_bounds(run.actual()[: len(bounds.lower)], bounds, rule.level)


@memoized
def training_bounds(run: Run, rule: Rule) -> tuple[Bounds, Floats]:
    return out_of_fold_bounds(run.fits(), calibration(run, rule))


def _held_out(run: Run, rule: Rule) -> Bounds:
    if rule == Rule.own(run):
        return Bounds(*(column.to_numpy() for column in run.record.frame("bounds")))

    def compute() -> Floats:
        return np.stack(list(vars(held_out_bounds(run.fits(), calibration(run, rule))).values()))

    worth_keeping = rule.method == "cv-plus" and run.about.rows_audited >= DISK_CACHE_ROWS
    lower, upper, repaired = (
        run.cache.array(query_key(run, rule), compute) if run.cache and worth_keeping else compute()
    )
    return Bounds(lower, upper, repaired.astype(bool))
