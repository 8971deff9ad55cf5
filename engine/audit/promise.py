"""Promised against observed coverage across levels, and a strip of real intervals."""

import numpy as np
import polars as pl

from engine.arrays import Ints
from engine.audit.disclosure import require_rows_shown
from engine.audit.outcomes import COVERED, calibration, sides
from engine.audit.selection import Selection
from engine.audit.view import Rule
from engine.intervals.methods import held_out_bounds
from engine.intervals.ranks import rows_needed
from engine.memo import memoized
from engine.run import Run

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_CURVE_ROWS = 10_000
STRIP_ROWS = 100


def promise_curve(selection: Selection) -> pl.DataFrame:
    """Held-out rows only. On a large run, levels other than the view's own are measured on a fixed sample."""
    run, rule = selection.run, selection.view.rule
    selection = selection.held_out_only()
    points = {rule.level: selection.side}
    if not run.imported:
        sample, side_by_level = _sides_by_level(run, Rule(0.5, rule.method, rule.calibrate))
        inside = slice(None) if selection.rows is None else _among(sample, selection.rows)
        points = {level: side[inside] for level, side in side_by_level} | points
    return pl.DataFrame(
        [(level, len(side), float((side == COVERED).mean())) for level, side in sorted(points.items()) if len(side)],
        schema={"level": pl.Float64, "n": pl.Int64, "coverage": pl.Float64},
        orient="row",
    )


def interval_strip(selection: Selection) -> pl.DataFrame:
    """A seeded sample of bounded intervals that has the rows' own share of misses, in order of predicted value."""
    require_rows_shown(selection.run)
    generator = np.random.default_rng(selection.run.about.seed)
    pool = generator.choice(selection.count, min(selection.count, 50 * STRIP_ROWS), replace=False)
    outcomes, rows = selection.outcomes, selection.positions(pool)
    rows = rows[np.isfinite(outcomes.upper[rows] - outcomes.lower[rows])]
    rows = rows[np.argsort(outcomes.side[rows], kind="stable")]
    shown = min(STRIP_ROWS, len(rows))
    rows = rows[((np.arange(shown) + 0.5) * len(rows) / max(1, shown)).astype(int)]
    rows = rows[np.argsort(outcomes.lower[rows] + outcomes.upper[rows], kind="stable")]
    return pl.DataFrame({name: getattr(outcomes, name)[rows] for name in ("actual", "lower", "upper", "side")})


def _among(sample: Ints, ordered: Ints) -> np.ndarray:
    return np.searchsorted(ordered, sample, side="right") > np.searchsorted(ordered, sample)


@memoized
def _sides_by_level(run: Run, rule: Rule) -> tuple[Ints, tuple[tuple[float, Ints], ...]]:
    count, fits = run.about.rows_audited, run.fits()
    sample = np.sort(np.random.default_rng(run.about.seed).choice(count, min(count, MOST_CURVE_ROWS), replace=False))
    calibration_rows = (fits.folds == 0).sum() if str(rule.method).startswith("split-") else len(fits.folds)
    rules = [Rule(level, rule.method, rule.calibrate) for level in LEVELS if rows_needed(level) <= calibration_rows]
    actual = run.actual()[sample]
    return sample, tuple((r.level, sides(actual, held_out_bounds(fits, calibration(run, r), sample))) for r in rules)
