"""Which rows and columns take part in an audit, when the user has not said."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import NONE, column_key, resolve_column
from coverlens.engine.core.spec import ColumnKind
from coverlens.engine.core.table import Table, by_position
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.runs.columns import groupable
from coverlens.engine.runs.grouping import MAX_GROUPS, MAX_WHOLE_VALUES

MOST_DEFAULT_AUDITED = 12
LEVEL_SAMPLE = 100_000
BINNED = 2


def named_columns(*names: str | None) -> list[str]:
    """The columns that the reader must keep. A date's “(year)” or “(month)” is not yet a column."""
    return [name for name in names if name and column_key(name) != NONE and not name.endswith((" (year)", " (month)"))]


def keep_rows(table: Table, usable: pl.Series, reason: str) -> tuple[Table, Ints]:
    """The usable rows and their positions. The others are counted in a note."""
    rows = np.flatnonzero(usable.fill_null(False).to_numpy())
    if not len(rows):
        raise InputError(f"No row is left to audit: all {table.height:,} have {reason}.")
    if len(rows) == table.height:
        return table, rows
    note = f"Set aside {counted(table.height - len(rows), 'row')} with {reason}."
    return replace(table.take(rows), notes=[*table.notes, note]), rows


def with_target(table: Table, target: str) -> tuple[Table, Ints]:
    return keep_rows(table, is_usable(table.columns[target]), f"no usable value of “{target}”")


def is_usable(truths: pl.Series) -> pl.Series:
    return truths.is_not_null() if truths.dtype == pl.String else truths.is_finite()


def usable_columns(table: Table, excluded: Sequence[str]) -> list[str]:
    return [name for name, kind in table.kinds.items() if kind != "ignored" and name not in excluded]


def stored_columns(table: Table, dropped: Sequence[str], needed: Sequence[str]) -> dict[str, ColumnKind]:
    """A dropped column is not stored at all, unless the settings also ask for its groups."""
    known = groupable(table.kinds)
    gone = set(dropped) - {known[name][0] for name in needed}
    return {name: kind for name, kind in table.kinds.items() if name not in gone}


def choose_audited(
    table: Table,
    by: Sequence[str],
    candidates: Sequence[str],
    outcome_columns: Sequence[str],
    first: Sequence[str] = (),
) -> tuple[list[str], list[str]]:
    """The audited columns, and a note if they were chosen here. `outcome_columns` start with the target."""
    target = outcome_columns[0]
    if table.columns[target].dtype == pl.String:  # the true class is always audited, and first
        others = [name for name in by if resolve_column(name, groupable(table.kinds)) != target]
        found = _choose(table, others, [] if by else candidates, outcome_columns[1:], first)
        return [target, *found[0]], found[1]
    return _choose(table, by, candidates, outcome_columns, first)


def _choose(
    table: Table, by: Sequence[str], candidates: Sequence[str], outcome_columns: Sequence[str], first: Sequence[str]
) -> tuple[list[str], list[str]]:
    if by:
        known = groupable(table.kinds)
        audited = list(dict.fromkeys(resolve_column(name, known) for name in by))
        for name in audited:
            if known[name][0] in outcome_columns:
                raise InputError(
                    f"Cannot audit by “{name}”: its groups select on the outcome, so even perfect intervals "
                    "would fail in some. The Deciles page shows coverage across the target's range."
                )
        return audited, []
    ranks = {name: _readability(table.columns[name]) for name in candidates}
    audited = sorted(
        (name for name in candidates if ranks[name] is not None),
        key=lambda name: -1 if name in first else ranks[name] or 0,
    )
    nameable = sum(ranks[name] != BINNED for name in audited)
    audited = audited[: min(MOST_DEFAULT_AUDITED, max(nameable, MOST_DEFAULT_AUDITED // 2))]
    return audited, [
        f"Audited by {listed_names(audited, MOST_DEFAULT_AUDITED)}, as no column was named."
    ] if audited else []


def beside_keys(table: Table, keys: Sequence[str], names: Sequence[str]) -> list[str]:
    """The keys, and the columns that do not only restate them, as a place's name does its code."""
    sample = table.take(np.arange(0, table.height, table.height // LEVEL_SAMPLE + 1)).columns
    own = by_position(sample[name] for name in keys)
    others = [name for name in names if name not in keys and table.kinds[name] != "date"]

    def restates(name: str) -> bool:
        is_like_one = any(
            own.select(key, own=sample[name]).n_unique() == sample[name].n_unique() <= MAX_GROUPS for key in own.columns
        )
        return is_like_one and own.with_columns(own=sample[name]).n_unique() == own.n_unique()

    return [*keys, *(name for name in others if not restates(name))]


def _readability(column: pl.Series) -> int | None:
    """Columns whose groups people can name come first. None for one with too many levels, or just one."""
    sample = column.gather_every(len(column) // LEVEL_SAMPLE + 1)
    levels = sample.n_unique()
    if levels < 2:
        return None
    if column.dtype == pl.Datetime:
        return 1
    if column.dtype.is_numeric():
        return 1 if levels <= MAX_WHOLE_VALUES and (sample.drop_nulls() % 1 == 0).all() else BINNED
    return 0 if levels <= MAX_GROUPS else None
