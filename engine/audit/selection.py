"""The rows that a view selects, counted and measured by any grouping."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import polars as pl

from engine.arrays import Ints, Mask
from engine.audit.columns import groups
from engine.audit.filters import matching_all
from engine.audit.outcomes import ABOVE, BELOW, outcomes
from engine.audit.view import View
from engine.intervals.ranks import miss_rate
from engine.memo import memoized
from engine.run import Run

Array = TypeVar("Array", bound=np.ndarray)
Tally = dict[str, np.ndarray]
WIDTH_FIGURES = {
    "mean_width": pl.col("width").mean(),
    "median_width": pl.col("width").median(),
    "pinball_lower": pl.col("pinball_lower").mean(),
    "pinball_upper": pl.col("pinball_upper").mean(),
    "mean_lower": pl.col("lower").mean(),
    "mean_upper": pl.col("upper").mean(),
}


@dataclass(frozen=True)
class Partition:
    """The selected rows cut into groups. It does not depend on the intervals, so methods share it."""

    codes: Ints | None
    """Each selected row's group, or None for one group of all."""
    n: Ints
    squares: np.ndarray
    """Σm² over the sizes m of the clusters within each group."""


class Selection:
    def __init__(self, run: Run, view: View, rows: Ints | None = None) -> None:
        """`rows` stands in for those that the view's filters would give."""
        self.run, self.view = run, view
        self.outcomes = outcomes(run, view.rule, view.out_of_fold)
        self.total = len(self.outcomes.actual)
        if rows is None and view.filters:
            rows = np.flatnonzero(matching_all(run, view.filters, slice(self.total)))
        self.rows = rows
        """Positions in the run, or None for all."""
        self.count = self.total if rows is None else len(rows)
        self._partitions: dict[str | None, Partition] = {}

    def take(self, values: Array) -> Array:
        """The selected entries of an array that has one for each of the run's rows."""
        return values[: self.total] if self.rows is None else values.take(self.rows)  # type: ignore[return-value]

    def positions(self, within: Ints) -> Ints:
        return within if self.rows is None else self.rows[within]

    def narrowed(self, keep: Mask) -> "Selection":
        """`keep` has an entry for each of the run's rows."""
        return Selection(self.run, self.view, self.positions(np.flatnonzero(self.take(keep))))

    def under(self, view: View) -> "Selection":
        """The same rows with another rule's intervals."""
        other = Selection(self.run, view, self.rows)
        other._partitions = self._partitions
        return other

    def held_out_only(self) -> "Selection":
        return Selection(self.run, replace(self.view, out_of_fold=False)) if self.view.out_of_fold else self

    @cached_property
    def side(self) -> Ints:
        return self.take(self.outcomes.side)

    @cached_property
    def measures(self) -> pl.DataFrame:
        return self.outcomes.measures if self.rows is None else self.outcomes.measures[self.rows]

    def by(self, name: str | None) -> Partition:
        """By a column's groups, or with None as one group."""
        if name not in self._partitions:
            grouping = None if name is None else groups(self.run, name)
            cut = (self.take(grouping.codes), len(grouping.labels)) if grouping else (None, 1)
            self._partitions[name] = self.partition(*cut)
        return self._partitions[name]

    def partition(self, codes: Ints | None, size: int) -> Partition:
        n = np.array([self.count]) if codes is None else np.bincount(codes, minlength=size)
        if self._clustered is None:
            return Partition(codes, n, n)
        within, clusters = self._clustered
        pairs, members = np.unique(clusters if codes is None else clusters * size + codes[within], return_counts=True)
        return Partition(codes, n, n + np.bincount(pairs % size, weights=members * (members - 1.0), minlength=size))

    def tally(self, partition: Partition | None = None) -> Tally:
        """Counts for each group that has a row; by default, for all rows as one."""
        partition = partition or self.by(None)
        codes, present = partition.codes, np.flatnonzero(partition.n)
        below, above = (
            (np.array([len(rows)]) if codes is None else np.bincount(codes[rows], minlength=len(partition.n)))[present]
            for rows in self._misses
        )
        n = partition.n[present]
        counts = {"n": n, "covered": n - below - above, "below": below, "above": above}
        return counts | {"code": present, "n_effective": n.astype(float) ** 2 / partition.squares[present]}

    def widths(self, partition: Partition | None = None) -> pl.DataFrame:
        """Widths and losses for the same groups as `tally`, in the same order."""
        if partition is None or partition.codes is None:
            figures = self.measures.select(**WIDTH_FIGURES).head(min(1, self.count))
        else:
            by_code = self.measures.with_columns(pl.Series("code", partition.codes)).lazy().group_by("code")
            figures = by_code.agg(**WIDTH_FIGURES).sort("code").drop("code").collect(engine="in-memory")
        score = (figures["pinball_lower"] + figures["pinball_upper"]) * (2 / miss_rate(self.view.rule.level))
        return figures.insert_column(2, score.alias("interval_score"))

    @cached_property
    def _misses(self) -> tuple[Ints, Ints]:
        return np.flatnonzero(self.side == BELOW), np.flatnonzero(self.side == ABOVE)

    @cached_property
    def _clustered(self) -> tuple[Ints, Ints] | None:
        """The selected rows that share a cluster with another row of the run, and their clusters."""
        clusters = self.run.clusters()
        if clusters is None:
            return None
        within = np.flatnonzero(self.take(_has_company(self.run)))
        return within, clusters[self.positions(within)]


@memoized
def _has_company(run: Run) -> Mask:
    clusters = run.clusters()
    assert clusters is not None
    return np.bincount(clusters)[clusters] > 1
