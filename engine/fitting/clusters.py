"""Which rows no split may part: copies, and the rows of one entity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.spec import DataSpec
from coverlens.engine.core.table import Table
from coverlens.engine.reading.cells import row_hashes

IDENTIFYING = 0.9


@dataclass(frozen=True)
class Clusters:
    ids: Ints | None
    """A number for each row, shared by rows that no split may part. None when every row stands alone."""
    notes: list[str]
    copies: Ints | None = None
    """The same for copies alone."""
    ignored_copies: Ints | None = None
    """The same for copies that the settings treat as independent."""

    def joined(self, entities: pl.Series) -> Clusters:
        """With the rows of each entity kept together too. A row that names none stands alone."""
        own = np.where(entities.is_null().to_numpy(), np.arange(len(entities)), _first_row_of_equal(entities))
        return replace(self, ids=own if self.copies is None else _connect(self.copies, own))


def find_clusters(table: Table, features: Sequence[str], target: str, spec: DataSpec) -> Clusters:
    """Copies, and the entities that the settings name."""
    clusters = find_copies(table, features, target, spec)
    if (name := table.resolve_or_none(spec.group)) is None:
        return clusters
    note = f"Rows that share a value of “{name}” stay on one side of every split."
    return replace(clusters.joined(table.columns[name]), notes=[*clusters.notes, note])


def find_copies(table: Table, inputs: Sequence[str], target: str, spec: DataSpec) -> Clusters:
    outcome, hashed = table.columns[target], _hashes(table, inputs)
    rows = row_hashes([hashed, outcome])
    repeats = table.height - _distinct(rows)
    if not repeats:
        return Clusters(None, [])
    opening = f"{repeats:,} {'rows repeat' if repeats > 1 else 'row repeats'} another row exactly"
    if spec.duplicates == "independent":
        note = f"{opening}. As the settings ask, they are treated as independent, which can flatter coverage."
        return Clusters(None, [note], ignored_copies=_first_row_of_equal(rows))
    if spec.duplicates == "auto":
        shuffled = outcome.gather(np.random.default_rng(spec.seed).permutation(table.height))
        by_chance = table.height - _distinct(row_hashes([hashed, shuffled]))
        if by_chance >= repeats / 2:
            note = f"{opening}, but chance alone gives {by_chance:,} repeats, so they are treated as independent."
            return Clusters(None, [note])
    note = (
        f"{opening}. Such copies stay on one side of every split and count as one piece of evidence, "
        "so they do not flatter the result."
    )
    copies = _first_row_of_equal(rows)
    return Clusters(copies, [note], copies)


def identify_rows(table: Table, names: Sequence[str], outcomes: Sequence[str]) -> bool:
    """Whether these columns alone tell apart nearly all rows that differ."""
    if not names:
        return False
    alone = _hashes(table, names)
    distinct = _distinct(alone)
    return distinct >= IDENTIFYING * table.height or distinct >= IDENTIFYING * _distinct(
        row_hashes([alone, _hashes(table, outcomes)])
    )


def _hashes(table: Table, names: Sequence[str]) -> pl.Series:
    return row_hashes([table.columns[name] for name in names])


def _distinct(hashes: pl.Series) -> int:
    """Sorting is several times faster than a hash table that outgrows the processor's cache."""
    ordered = np.sort(hashes.to_numpy())
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))


def _first_row_of_equal(values: pl.Series) -> Ints:
    frame = pl.DataFrame({"value": values}).with_row_index("row")
    return frame.select(pl.col("row").min().over("value")).to_series().to_numpy().astype(np.int64)


def _connect(first: Ints, second: Ints) -> Ints:
    """Joins two clusterings, each given as a representative row for every row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(first)
    links = (np.ones(2 * count, dtype=bool), (np.tile(np.arange(count), 2), np.concatenate([first, second])))
    return connected_components(coo_array(links, shape=(count, count)), directed=False)[1]
