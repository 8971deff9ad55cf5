"""Promised against observed coverage across levels, and a strip of real intervals."""

from dataclasses import replace

import numpy as np
import polars as pl

from coverlens.engine.audit.disclosure import require_rows_shown
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.outcomes import COVERED
from coverlens.engine.sources.source import BoundsRule

LEVELS = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
MOST_CURVE_ROWS = 10_000
STRIP_ROWS = 100


def promise_curve(selection: Selection) -> pl.DataFrame:
    """Held-out rows only. On a large run, levels other than the view's own are measured on a fixed sample."""
    run, rule = selection.run, selection.view.rule
    selection = selection.held_out_only()
    sample, by_level = _covered_by_level(run, replace(rule, level=0.5))
    inside = slice(None) if selection.rows is None else _among(sample, selection.rows)
    points = {level: covered[inside] for level, covered in by_level.items()} | {rule.level: selection.covered}
    return pl.DataFrame(
        [(level, len(covered), float(covered.mean())) for level, covered in sorted(points.items()) if len(covered)],
        schema={"level": pl.Float64, "n": pl.Int64, "coverage": pl.Float64},
        orient="row",
    )


def interval_strip(selection: Selection) -> pl.DataFrame:
    """A seeded sample of bounded intervals that has the rows' own share of misses, in order of predicted value."""
    require_rows_shown(selection.run)
    generator = np.random.default_rng(selection.run.about.seed)
    pool = generator.choice(selection.count, min(selection.count, 50 * STRIP_ROWS), replace=False)
    outcomes, rows = selection.outcomes, selection.positions(pool)
    rows = rows[outcomes.column("width", rows).is_finite().to_numpy()]
    rows = rows[np.argsort(outcomes.side[rows], kind="stable")]
    shown = min(STRIP_ROWS, len(rows))
    rows = rows[((np.arange(shown) + 0.5) * len(rows) / max(1, shown)).astype(int)]
    strip = pl.DataFrame({name: outcomes.column(name, rows) for name in ("actual", "lower", "upper")})
    return strip.with_columns(covered=outcomes.side[rows] == COVERED).sort(
        pl.col("lower") + pl.col("upper"), maintain_order=True
    )


def _among(sample: Ints, ordered: Ints) -> np.ndarray:
    return np.searchsorted(ordered, sample, side="right") > np.searchsorted(ordered, sample)


@memoized
def _covered_by_level(run: Run, rule: BoundsRule) -> tuple[Ints, dict[float, Mask]]:
    count = run.about.rows_audited
    sample = np.sort(np.random.default_rng(run.about.seed).choice(count, min(count, MOST_CURVE_ROWS), replace=False))
    return sample, source_of(run).covered_by_level(rule, LEVELS, sample)
