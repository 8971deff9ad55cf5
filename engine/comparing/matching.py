"""What two runs have in common: their rows, their columns and their groups."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.unanswered import count_unanswered
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import column_key, find_column, label_key
from coverlens.engine.core.table import by_position
from coverlens.engine.reading.cells import as_text
from coverlens.engine.runs.columns import follows_outcome, groupable
from coverlens.engine.runs.grouping import MAX_GROUPS, Grouping, fold_rare, group_column
from coverlens.engine.runs.run import Run

NEARLY_ALL = 0.99


@dataclass(frozen=True)
class SharedColumn:
    name: str
    grouping: Grouping
    """Over A's held-out rows and then B's, so that a label means the same in each."""
    names: tuple[str, str]
    """As each run spells it."""

    def codes(self, side: int, selection: Selection) -> Ints:
        return selection.take(self.grouping.codes[-selection.total :] if side else self.grouping.codes)


def paired(a: Selection, b: Selection) -> tuple[Selection, Selection] | None:
    """The rows that both have, in one order, if each has few others but those that the other left unanswered."""
    rows = _pairs(a.run, b.run)
    both = _is_selected(a)[rows[0]] & _is_selected(b)[rows[1]]
    expected = max(a.count - count_unanswered(b), b.count - count_unanswered(a), min(a.count, b.count) / 2)
    if both.sum() < NEARLY_ALL * expected:
        return None
    return Selection(a.run, a.view, rows[0][both]), Selection(b.run, b.view, rows[1][both])


def shared_columns(a: Run, b: Run) -> tuple[list[SharedColumn], dict[str, str]]:
    """Those audited in either run that can be compared, and for each of the others the reason why not."""
    wanted = {column_key(name): name for name in [*a.about.audited, *b.about.audited]}
    found = {name: shared_column(a, b, name) for name in wanted.values()}
    shared = [column for column in found.values() if isinstance(column, SharedColumn)]
    return shared, {name: reason for name, reason in found.items() if isinstance(reason, str)}


@memoized
def shared_column(a: Run, b: Run, name: str) -> SharedColumn | str:
    first, second = (find_column(name, groupable(run.about.columns)) for run in (a, b))
    if first is None or second is None:
        return f"run {'A' if first is None else 'B'} does not have it"
    if follows_outcome(a, first) or follows_outcome(b, second):
        return "it follows from the outcome"
    (own, period), (other, _) = groupable(a.about.columns)[first], groupable(b.about.columns)[second]
    parts = [a.column(own)[a.held_out], b.column(other)[b.held_out]]
    if (parts[0].dtype == pl.Datetime) != (parts[1].dtype == pl.Datetime):
        return "it holds dates in only one run"
    if pl.String in (parts[0].dtype, parts[1].dtype):
        values = _one_spelling(pl.concat(map(as_text, parts)))
    else:
        values = pl.concat([part.to_frame("value") for part in parts], how="vertical_relaxed")["value"]
    grouping = group_column(values, period, rough=bool(a.about.smallest_group or b.about.smallest_group))
    return SharedColumn(name, fold_rare(grouping, MAX_GROUPS, slice(None)), (first, second))


def _one_spelling(labels: pl.Series) -> pl.Series:
    distinct = labels.drop_nulls().unique(maintain_order=True).to_list()
    last = {label_key(label): label for label in distinct}
    return labels.replace({label: last[label_key(label)] for label in distinct if label != last[label_key(label)]})


def _is_selected(selection: Selection) -> np.ndarray:
    selected = np.zeros(selection.total, dtype=bool)
    selected[selection.positions(np.arange(selection.count))] = True
    return selected


@memoized
def _pairs(a: Run, b: Run) -> tuple[Ints, Ints]:
    """Rows with the same true value, and the same place in the file or else the same labels and dates."""
    places = [[pl.Series(run.file_rows())] for run in (a, b)]
    names = [(name, other) for name in a.about.columns if (other := find_column(name, b.about.columns))]
    columns = [(a.column(name), b.column(other)) for name, other in names if not follows_outcome(a, name)]
    alike = [pair for pair in columns if not pair[0].dtype.is_float() and _same_values(*pair)]
    found = []
    for keys in (places, [[pair[0] for pair in alike], [pair[1] for pair in alike]]):
        first, second = (_keyed(run, own) for run, own in zip((a, b), keys, strict=True))
        found.append(first.join(second, on="key", maintain_order="left"))
        if found[-1].height == min(a.about.rows_audited, b.about.rows_audited):
            break
    joined = max(found, key=len)
    return joined["row"].to_numpy(), joined["row_right"].to_numpy()


def _same_values(first: pl.Series, second: pl.Series) -> bool:
    return first.dtype == second.dtype and (first.min(), first.max()) == (second.min(), second.max())


def _keyed(run: Run, columns: list[pl.Series]) -> pl.DataFrame:
    """The held-out rows whose key no other has."""
    keys = by_position([run.truths(), *columns])[run.held_out].hash_rows()
    return keys.to_frame("key").with_row_index("row").filter(pl.col("key").is_unique())
