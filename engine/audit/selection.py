"""The rows that a view selects, counted and measured by any grouping."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from coverlens.engine.audit.dependence import assumed, has_entity_groups, seen, units_of
from coverlens.engine.audit.evidence import Groups, Units, design_effects
from coverlens.engine.audit.view import View
from coverlens.engine.core.arrays import Floats, Ints, Mask, code_counts
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.filter import RANKINGS
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import listed
from coverlens.engine.runs.columns import groups, is_derived
from coverlens.engine.runs.filters import edges, matching
from coverlens.engine.runs.run import Run, UnitKind
from coverlens.engine.sources import source_of
from coverlens.engine.sources.outcomes import ABOVE, BELOW, COVERED

STREAMED_ROWS = 100_000
type Tally = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Partition:
    """The selected rows cut into groups. It does not depend on the intervals, so methods share it."""

    codes: Ints | None
    """Each selected row's group, or None for one group of all."""
    n: Ints
    copied: Floats
    """Each group's design effect from copies alone: Σm² / Σm over the sizes m of its sets of copies."""
    claim: Literal["general", "named", "outlying"] = "general"
    """Whether a group speaks for all entities like its own, for those that it names, or of how they stand out."""

    def groups(self, values: Floats) -> Groups:
        return Groups.of(values, self.codes, len(self.n))


class Selection:
    def __init__(self, run: Run, view: View, rows: Ints | None = None) -> None:
        """`rows` stands in for those that the view's filters would give."""
        self.run, self.view, self.source = run, view, source_of(run)
        self.outcomes = self.source.outcomes(view.rule, view.out_of_fold)
        self.total = len(self.outcomes.actual)
        if rows is None and (masks := list(self._masks())):
            rows = np.flatnonzero(np.logical_and.reduce(masks))
        self.rows = rows
        """Positions in the run, or None for all."""
        self.count = self.total if rows is None else len(rows)
        self._partitions: dict[str | None, Partition] = {}
        self._tallies: dict[Partition, Tally] = {}

    def _masks(self) -> Iterator[Mask]:
        if self.view.confirming and (half := self.source.confirming()) is not None:
            yield half
        for condition in self.view.filters:
            if not is_derived(self.run, condition.column):
                yield matching(self.run, condition, slice(self.total))
                continue
            low, high = edges(self.run, condition)
            if kind := RANKINGS.get(condition.column):
                if kind not in self.outcomes.rankings():
                    raise InputError(f"This run's {self.run.words.plural} have no “{condition.column}” to filter by.")
                values = self.outcomes.ranking(kind, self.outcomes.measures)
                yield (values >= low) & (values <= high)
            marks = self.outcomes.marks() if condition.values else {}
            for value in condition.values:
                if value not in marks:
                    raise InputError(f"An outcome cannot be “{value}”. It is {listed(list(marks), 'or', len(marks))}.")
                yield marks[value]()

    def take[Array: np.ndarray](self, values: Array) -> Array:
        """The selected entries of an array that has one for each of the run's rows."""
        return values[: self.total] if self.rows is None else values.take(self.rows)

    def positions(self, within: Ints) -> Ints:
        return within if self.rows is None else self.rows.take(within)

    def narrowed(self, keep: Mask) -> Selection:
        """`keep` has an entry for each of the run's rows."""
        return self.among(self.take(keep))

    def among(self, keep: Mask) -> Selection:
        """`keep` has an entry for each selected row."""
        return Selection(self.run, self.view, self.positions(np.flatnonzero(keep)))

    def under(self, view: View) -> Selection:
        """The same rows with another rule's intervals."""
        other = Selection(self.run, view, self.rows)
        other._partitions = self._partitions
        return other

    def held_out_only(self) -> Selection:
        return Selection(self.run, replace(self.view, out_of_fold=False)) if self.view.out_of_fold else self

    @cached_property
    def side(self) -> Ints:
        return self.take(self.outcomes.side)

    @cached_property
    def covered(self) -> Mask:
        return self.side == COVERED

    @cached_property
    def measures(self) -> pl.DataFrame:
        return self.outcomes.measures if self.rows is None else self.outcomes.measures[self.rows]

    def by(self, name: str | None) -> Partition:
        """By a column's groups, or with None as one group."""
        if name not in self._partitions:
            grouping = None if name is None else groups(self.run, name)
            cut = (self.take(grouping.codes), len(grouping.labels), [str(name)]) if grouping else (None, 1, [])
            self._partitions[name] = self.partition(*cut)
        return self._partitions[name]

    def partition(self, codes: Ints | None, size: int, columns: Sequence[str] = ()) -> Partition:
        """`columns` are those whose values define the groups."""
        n = np.array([self.count]) if codes is None else code_counts(codes, size)
        entity = self.run.about.entity
        is_named = any(f.column == entity and f.values for f in self.view.filters)
        claim: Literal["general", "named"] = "general"
        if is_named or (entity in columns and has_entity_groups(self.run)):
            claim = "named"
        if self._copies is None:
            return Partition(codes, n, np.ones(size), claim)
        within, copies = self._copies
        pairs, members = np.unique(copies if codes is None else copies * size + codes[within], return_counts=True)
        company = np.bincount(pairs % size, weights=members * (members - 1.0), minlength=size) / n.clip(1)
        return Partition(codes, n, 1 + company, claim)

    def tally(self, partition: Partition | None = None) -> Tally:
        """Counts for each group that has a row; by default, for all rows as one."""
        partition = partition or self.by(None)
        if partition not in self._tallies:
            self._tallies[partition] = self._tally(partition)
        return self._tallies[partition]

    def effective_sizes(self, values: Floats, partition: Partition) -> Floats:
        """For any other figure of each selected row: how many independent rows each group is worth."""
        if not (ways := self._ways(self._assumed_units, partition)):
            return partition.n / partition.copied
        return partition.n / design_effects(partition.groups(values), partition.copied, ways)

    def _tally(self, partition: Partition) -> Tally:
        codes, n, effects = partition.codes, partition.n, partition.copied

        def count(rows: Ints) -> Ints:
            return np.array([len(rows)]) if codes is None else np.bincount(codes.take(rows), minlength=len(n))

        below, above, unbounded, unbounded_covered = map(count, self._marked)
        if self.count and (ways := self._ways(self._units, partition)):
            misses = Groups.of_misses(~self.covered, codes, n, below + above)
            effects = design_effects(misses, effects, ways, self.view.rule.level)
        counts: Tally = {
            "n": n,
            "covered": n - below - above,
            **dict(zip(self.run.words.sides, (below, above), strict=True)),
            "code": np.arange(len(n)),
        }
        counts |= {"n_effective": n / effects, "unbounded": unbounded, "unbounded_covered": unbounded_covered}
        return {key: values[n > 0] for key, values in counts.items()}

    def _ways(self, units: dict[UnitKind, Units], partition: Partition) -> list[Units]:
        """A named entity is judged on its own rows and dates, unless they are all one forecast."""
        dates = [each for kind, each in units.items() if kind != "entity"]
        is_one_forecast = "origin" in units and units["origin"].size == 1
        if "entity" not in units or (partition.claim == "named" and not is_one_forecast):
            return dates
        entities = units["entity"]
        return [replace(entities, least_correlation=0) if partition.claim == "outlying" else entities, *dates]

    def widths(self, partition: Partition | None = None, medians: bool = True) -> pl.DataFrame:
        """Sizes and scores for the same groups as `tally`, in the same order. Medians cost more than all the rest."""
        figures = {key: each for key, each in self.outcomes.figures().items() if medians or "median" not in key}
        if partition is None or partition.codes is None:
            return self.measures.select(**figures).head(min(1, self.count))
        by_code = self.measures.with_columns(pl.Series("code", partition.codes)).lazy().group_by("code")
        return (
            by_code.agg(**figures)
            .sort("code")
            .drop("code")
            .collect(engine="in-memory" if medians or self.count < STREAMED_ROWS else "streaming")
        )

    @property
    def index(self) -> Ints | slice:
        return slice(self.total) if self.rows is None else self.rows

    @cached_property
    def _marked(self) -> tuple[Ints, Ints, Ints, Ints]:
        """The selected rows that are below, above, unbounded, and unbounded and covered."""
        mask = self.outcomes.unbounded
        unbounded = np.flatnonzero([] if mask is None else self.take(mask))
        below, above = np.flatnonzero(self.side == BELOW), np.flatnonzero(self.side == ABOVE)
        return below, above, unbounded, unbounded[self.covered[unbounded]]

    @cached_property
    def _units(self) -> dict[UnitKind, Units]:
        return units_of(self.run, seen(self.run, self.view.rule, self.view.out_of_fold), self.index)

    @cached_property
    def _assumed_units(self) -> dict[UnitKind, Units]:
        return units_of(self.run, assumed(self.run), self.index)

    @cached_property
    def _copies(self) -> tuple[Ints, Ints] | None:
        """The selected rows that have a copy in the run, and which set of copies each is in."""
        copies = self.run.units("copy")
        if copies is None:
            return None
        within = np.flatnonzero(self.take(_has_copy(self.run)))
        return within, copies[self.positions(within)]


@memoized
def _has_copy(run: Run) -> Mask:
    copies = run.units("copy")
    assert copies is not None
    return np.bincount(copies)[copies] > 1
