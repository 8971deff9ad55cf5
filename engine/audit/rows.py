"""The rows behind a view: a sorted page of them, or all of them for export."""

import numpy as np
import polars as pl

from coverlens.engine.audit.disclosure import require_rows_shown
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.names import beside, resolve_column
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of

EVIDENCE = "evidence"


def exported(run: Run) -> tuple[str, ...]:
    return ("actual", *run.words.columns)


def computed(run: Run) -> tuple[str, ...]:
    return (*exported(run), run.words.size, "miss")


def shown_names(run: Run, computed: tuple[str, ...]) -> dict[str, str]:
    """The user's columns by the names they get beside ours. An imported bound with our name is not repeated."""
    ours = {"actual": run.about.target} | source_of(run).bound_columns()
    names = [name for name in run.about.columns if ours.get(name) != name]
    return dict(zip(beside(names, (*computed, EVIDENCE)), names, strict=True))


def export_rows(selection: Selection) -> pl.DataFrame:
    """In file order: the rows' own columns, then `actual`, and `lower` and `upper` or `set`."""
    require_rows_shown(selection.run)
    ours = exported(selection.run)
    return _frame(selection, export_positions(selection), shown_names(selection.run, ours), ours)


def export_positions(selection: Selection) -> Ints:
    rows = selection.positions(np.arange(selection.count))
    return rows[np.argsort(selection.run.file_rows()[rows], kind="stable")] if selection.view.out_of_fold else rows


def page_of_rows(
    selection: Selection, sort: str | None, descending: bool, start: int, size: int, most_columns: int | None = None
) -> pl.DataFrame:
    """Without `sort`, worst miss first. Past `most_columns`, the audited columns are the ones kept."""
    run = selection.run
    require_rows_shown(run)
    names = shown_names(run, ours := computed(run))
    sort = sort and resolve_column(sort, [*ours, *names])
    rows = selection.positions(np.arange(selection.count))
    if sort in names:
        key = run.column(names[sort]).gather(rows)
    else:
        key = selection.outcomes.column(sort, selection.index) if sort else selection.outcomes.badness(selection.index)
    descending = descending or not sort
    frame = pl.DataFrame({"key": key, "row": rows}).lazy()
    page = frame.sort("key", "row", descending=[descending, False], nulls_last=True).slice(start, size).collect()
    ranked = sorted(names, key=lambda label: (label != sort, names[label] not in run.about.audited))
    leading = set(ranked[:most_columns])
    return _frame(selection, page["row"].to_numpy(), {k: v for k, v in names.items() if k in leading}, ours)


def without_bounds(selection: Selection, rows: Ints, most_columns: int | None) -> pl.DataFrame:
    require_rows_shown(selection.run)
    return _frame(selection, rows, {name: name for name in list(selection.run.about.columns)[:most_columns]}, ())


def _frame(selection: Selection, rows: Ints, names: dict[str, str], computed: tuple[str, ...]) -> pl.DataFrame:
    run = selection.run
    stored, positions = run.columns(set(names.values())), pl.Series(rows, dtype=pl.UInt32)
    columns = {label: stored[name].gather(positions) for label, name in names.items()}
    columns |= {name: selection.outcomes.column(name, rows) for name in computed}
    if selection.view.out_of_fold:
        columns[EVIDENCE] = pl.Series(np.where(rows < run.about.rows_audited, "held-out", "out-of-fold"))
    return pl.DataFrame(columns)
