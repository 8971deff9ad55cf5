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
    side: Ints
    """COVERED, BELOW or ABOVE."""
    measures: pl.DataFrame
    """Width, bounds and pinball losses; null where a bound is infinite."""


def sides(actual: Floats, bounds: Bounds) -> Ints:
    return (actual < bounds.lower).view(np.uint8) + (actual > bounds.upper).view(np.uint8) * np.uint8(ABOVE)


def score_bounds(actual: Floats, bounds: Bounds, level: float) -> Outcomes:
    lower, upper, tail = bounds.lower, bounds.upper, miss_rate(level) / 2
    with np.errstate(invalid="ignore"):
        measures = pl.DataFrame(
            {
                "width": upper - lower,
                "lower": lower,
                "upper": upper,
                "pinball_lower": tail * (actual - lower) + np.maximum(lower - actual, 0),
                "pinball_upper": tail * (upper - actual) + np.maximum(actual - upper, 0),
            }
        )
    if not (finite := measures["width"].is_finite()).all():
        measures = measures.select(pl.when(finite).then(pl.all()).name.keep())
    return Outcomes(actual, lower, upper, bounds.repaired, sides(actual, bounds), measures)


def calibration(run: Run, rule: Rule) -> Calibration:
    assert rule.method is not None
    if rule.calibrate is None:
        return Calibration(rule.level, rule.method, run.about.floor)
    codes = groups(run, rule.calibrate).codes
    return Calibration(rule.level, rule.method, run.about.floor, codes[run.training], codes[run.held_out])


def query_key(run: Run, *parts: object) -> str:
    return digest(REVISION, run.id, *map(repr, parts))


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
