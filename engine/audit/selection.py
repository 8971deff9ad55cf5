"""The rows that a view selects, counted and measured by any grouping."""

from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from engine.arrays import Ints, Mask
from engine.audit.filters import matching_all
from engine.audit.outcomes import ABOVE, BELOW, COVERED, Outcomes, outcomes
from engine.audit.view import View
from engine.intervals.ranks import miss_rate
from engine.memo import memoized
from engine.run import Run

Array = TypeVar("Array", bound=np.ndarray)
SIDES = 3


class Selection:
    def __init__(self, run: Run, view: View, rows: Ints | None = None, scored: Outcomes | None = None) -> None:
        """`rows` and `scored` stand in for those that the view would give."""
        self.run, self.view = run, view
        self.outcomes = scored or outcomes(run, view.rule, view.out_of_fold)
        self.total = len(self.outcomes.actual)
        if rows is None and view.filters:
            rows = np.flatnonzero(matching_all(run, view.filters, slice(self.total)))
        self.rows = rows
        """Positions in the run, or None for all."""
        self.count = self.total if rows is None else len(rows)

    def take(self, values: Array) -> Array:
        """The selected entries of an array that has one for each of the run's rows."""
        return values[: self.total] if self.rows is None else values.take(self.rows)  # type: ignore[return-value]

    def positions(self, within: Ints) -> Ints:
        return within if self.rows is None else self.rows[within]

    def narrowed(self, keep: Mask) -> "Selection":
        """`keep` has an entry for each of the run's rows."""
        return Selection(self.run, self.view, self.positions(np.flatnonzero(self.take(keep))), self.outcomes)

    def under(self, view: View) -> "Selection":
        """The same rows with another rule's intervals."""
        return Selection(self.run, view, self.rows)

    @cached_property
    def side(self) -> Ints:
        return self.take(self.outcomes.side)

    @cached_property
    def measures(self) -> pl.DataFrame:
        return self.outcomes.measures if self.rows is None else self.outcomes.measures[self.rows]

    def tally(self, codes: Ints | None, size: int = 1) -> dict[str, np.ndarray]:
        """Counts for each group that has a row. `codes` has an entry for each selected row; None is one group."""
        if codes is None:
            below, above = np.count_nonzero(self.side == BELOW), np.count_nonzero(self.side == ABOVE)
            counts = np.array([[self.count - below - above, below, above]])
        else:
            missed, sides = self._misses
            counts = np.bincount(codes[missed].astype(np.intp) * SIDES + sides, minlength=size * SIDES).reshape(
                size, SIDES
            )
            counts[:, COVERED] = np.bincount(codes, minlength=size) - counts.sum(axis=1)
        n = counts.sum(axis=1)
        present = np.flatnonzero(n)
        squares = n + self._extra_squares(codes, size)
        return {
            "code": present,
            "n": n[present],
            "n_effective": n[present].astype(float) ** 2 / squares[present],
            "covered": counts[present, COVERED],
            "below": counts[present, BELOW],
            "above": counts[present, ABOVE],
        }

    def widths(self, codes: Ints | None) -> pl.DataFrame:
        """Widths and losses for the same groups as `tally`, in the same order."""
        figures = {
            "mean_width": pl.col("width").mean(),
            "median_width": pl.col("width").median(),
            "interval_score": (pl.col("pinball_lower").mean() + pl.col("pinball_upper").mean())
            * (2 / miss_rate(self.view.rule.level)),
            "pinball_lower": pl.col("pinball_lower").mean(),
            "pinball_upper": pl.col("pinball_upper").mean(),
            "mean_lower": pl.col("lower").mean(),
            "mean_upper": pl.col("upper").mean(),
        }
        if codes is None:
            return self.measures.select(**figures).head(min(1, self.count))
        by_code = self.measures.with_columns(pl.Series("code", codes)).group_by("code")
        return by_code.agg(**figures).sort("code").drop("code")

    @cached_property
    def _misses(self) -> tuple[Ints, Ints]:
        missed = np.flatnonzero(self.side != COVERED)
        return missed, self.side[missed]

    @cached_property
    def _clustered(self) -> tuple[Ints, Ints] | None:
        """The selected rows that share a cluster with another row of the run, and their clusters."""
        clusters = self.run.clusters()
        if clusters is None:
            return None
        within = np.flatnonzero(self.take(_has_company(self.run)))
        return within, clusters[self.positions(within)]

    def _extra_squares(self, codes: Ints | None, size: int) -> np.ndarray:
        """Σm² − Σm over the sizes m of the clusters within each group."""
        if self._clustered is None:
            return np.zeros(size)
        within, clusters = self._clustered
        pairs, members = np.unique(clusters if codes is None else clusters * size + codes[within], return_counts=True)
        return np.bincount(pairs % size, weights=members * (members - 1.0), minlength=size)


@memoized
def _has_company(run: Run) -> Mask:
    clusters = run.clusters()
    assert clusters is not None
    return np.bincount(clusters)[clusters] > 1
