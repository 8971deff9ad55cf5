"""Which rows belong together, and splits that keep them together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from engine.arrays import Ints
from engine.errors import InputError
from engine.spec import Source
from engine.table import Table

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

    def joined(self, entities: pl.Series) -> "Clusters":
        """With the rows of each entity kept together too. A row that names none stands alone."""
        own = np.where(entities.is_null().to_numpy(), np.arange(len(entities)), _first_row_of_equal(entities))
        return replace(self, ids=own if self.copies is None else _connect(self.copies, own))


def find_clusters(table: Table, features: Sequence[str], target: str, spec: Source) -> Clusters:
    """Copies, and the entities that the settings name."""
    clusters = find_copies(table, features, target, spec)
    if (name := table.resolve_or_none(spec.group)) is None:
        return clusters
    note = f"Rows that share a value of “{name}” stay on one side of every split."
    return replace(clusters.joined(table.columns[name]), notes=[*clusters.notes, note])


def find_copies(table: Table, inputs: Sequence[str], target: str, spec: Source) -> Clusters:
    outcome, hashed = table.columns[target], _hashes(table, inputs)
    rows = pl.DataFrame({"inputs": hashed, "outcome": outcome}).hash_rows()
    repeats = table.height - rows.n_unique()
    if not repeats:
        return Clusters(None, [])
    opening = f"{repeats:,} {'rows repeat' if repeats > 1 else 'row repeats'} another row exactly"
    if spec.duplicates == "independent":
        note = f"{opening}. As the settings ask, they are treated as independent, which can flatter coverage."
        return Clusters(None, [note], ignored_copies=_first_row_of_equal(rows))
    if spec.duplicates == "auto":
        shuffled = outcome.gather(np.random.default_rng(spec.seed).permutation(table.height))
        by_chance = table.height - pl.DataFrame({"inputs": hashed, "outcome": shuffled}).hash_rows().n_unique()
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
    distinct = alone.n_unique()
    return distinct >= IDENTIFYING * table.height or distinct >= IDENTIFYING * (
        pl.DataFrame({"alone": alone, "outcomes": _hashes(table, outcomes)}).hash_rows().n_unique()
    )


def _hashes(table: Table, names: Sequence[str]) -> pl.Series:
    return pl.DataFrame({str(position): table.columns[name] for position, name in enumerate(names)}).hash_rows()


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


def hold_out(count: int, clusters: Ints | None, share: float, seed: int) -> tuple[Ints, Ints]:
    """Training rows in shuffled order and held-out rows in file order, as `train_test_split` picks them."""
    units = np.arange(count) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    unit_count = int(units.max()) + 1
    order = np.random.RandomState(seed).permutation(unit_count)
    rows = np.argsort(np.argsort(order)[units], kind="stable")
    ends = np.cumsum(np.bincount(units)[order])
    cut = ends[max(0, min(int(np.searchsorted(ends, np.ceil(share * count))), unit_count - 2))]
    return rows[cut:], np.sort(rows[:cut])


def assign_folds(count: int, clusters: Ints | None, folds: int, seed: int) -> Ints:
    """Each row's fold, as a shuffled `KFold` cuts the rows, or the clusters where there are any."""
    units = np.arange(count) if clusters is None else np.unique(clusters, return_inverse=True)[1]
    unit_count = int(units.max()) + 1 if count else 0
    if unit_count < folds:
        what = "rows" if clusters is None else "separate entities or distinct rows"
        raise InputError(f"{folds} folds need at least {folds} {what} to train on, and there are {unit_count}.")
    fold_of_unit = np.empty(unit_count, dtype=np.int64)
    for fold, members in enumerate(np.array_split(np.random.RandomState(seed).permutation(unit_count), folds)):
        fold_of_unit[members] = fold
    return fold_of_unit[units]


def hold_out_latest(moments: Ints, share: float) -> tuple[Ints, Ints]:
    """Training and held-out rows, cut between two dates as near the share as they allow. Undated rows train."""
    later = np.cumsum(np.bincount(moments[moments >= 0])[::-1])[::-1][1:]
    if not len(later):
        raise InputError("The rows all have the same time, so there are no later ones to hold out. Use --time none.")
    is_late = moments > np.abs(np.log(later / (share * len(moments)))).round(9).argmin()
    return np.flatnonzero(~is_late), np.flatnonzero(is_late)


def contiguous_folds(moments: Ints, clusters: Ints | None, folds: int, seed: int) -> Ints:
    """Each row's fold, from the earliest dates to the latest. Dates too few to cut evenly give shuffled folds."""
    rows = np.bincount(moments + 1)
    fold_of_row = ((np.cumsum(rows) - rows / 2) * folds // len(moments)).astype(np.int64)[moments + 1]
    is_even = np.bincount(fold_of_row, minlength=folds).min() >= len(moments) / folds / 3
    return fold_of_row if is_even else assign_folds(len(moments), clusters, folds, seed)
