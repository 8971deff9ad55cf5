"""Which rows belong together, and splits that keep them together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from engine.arrays import Ints
from engine.errors import InputError
from engine.spec import Source
from engine.table import Table


@dataclass(frozen=True)
class Clusters:
    ids: Ints | None
    """A number for each row, shared by copies and by rows of one entity. None when every row stands alone."""
    notes: list[str]
    ignored_copies: Ints | None = None
    """The same for copies that the settings treat as independent."""


def find_clusters(table: Table, features: Sequence[str], target: str, spec: Source) -> Clusters:
    copies, note = _copies(table, features, target, spec)
    notes = [note] if note else []
    copies, ignored = (None, copies) if spec.duplicates == "independent" else (copies, None)
    if spec.group is None:
        return Clusters(copies, notes, ignored)
    column = table.columns[table.resolve(spec.group)]
    entities = _first_row_of_equal(column)
    unnamed = column.is_null().to_numpy()
    entities = np.where(unnamed, np.arange(table.height), entities)
    notes.append(
        f"Rows that share a value of “{table.resolve(spec.group)}” ({len(np.unique(entities)):,} entities) stay on "
        "one side of every split and count as one piece of evidence."
    )
    return Clusters(entities if copies is None else _connect(copies, entities), notes, ignored)


def _copies(table: Table, features: Sequence[str], target: str, spec: Source) -> tuple[Ints | None, str | None]:
    inputs = pl.DataFrame({str(i): table.columns[name] for i, name in enumerate(features)}).hash_rows()
    outcome = table.columns[target]
    rows = pl.DataFrame({"inputs": inputs, "outcome": outcome}).hash_rows()
    repeats = table.height - rows.n_unique()
    if not repeats:
        return None, None
    opening = f"{repeats:,} {'rows repeat' if repeats > 1 else 'row repeats'} another row exactly"
    if spec.duplicates == "independent":
        return _first_row_of_equal(
            rows
        ), f"{opening}. As the settings ask, they are treated as independent, which can flatter coverage."
    if spec.duplicates == "auto":
        shuffled = outcome.gather(np.random.default_rng(spec.seed).permutation(table.height))
        by_chance = table.height - pl.DataFrame({"inputs": inputs, "outcome": shuffled}).hash_rows().n_unique()
        if by_chance >= repeats / 2:
            return None, f"{opening}, but chance alone gives {by_chance:,} repeats, so they are treated as independent."
    return _first_row_of_equal(rows), (
        f"{opening}. Such copies stay on one side of every split and count as one piece of evidence, "
        "so they do not flatter the result."
    )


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
