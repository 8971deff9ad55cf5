"""Rows that have a true value and no interval."""

import numpy as np

from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Ints
from coverlens.engine.runs.columns import groups, is_derived, rare_labels
from coverlens.engine.runs.filters import matching_all


def count_unanswered(selection: Selection) -> int:
    """Under the view's filters. Rows that were counted but not stored are taken to pass them in proportion."""
    unstored = selection.source.unanswered()[1]
    return len(unanswered_rows(selection)) + round(unstored * selection.count / selection.total) * (
        not _needs_bounds(selection)
    )


def unanswered_shares(selection: Selection, name: str) -> dict[str, float]:
    """For each group of a column that has such rows, their share of it."""
    grouping = groups(selection.run, name)
    lacking = np.bincount(grouping.codes[unanswered_rows(selection)], minlength=len(grouping.labels))
    totals = lacking + selection.by(name).n
    return {grouping.labels[code]: float(lacking[code] / totals[code]) for code in np.flatnonzero(lacking)}


def wholly_unanswered(selection: Selection, name: str) -> list[str]:
    rare = rare_labels(selection.run, name)
    return [label for label, share in unanswered_shares(selection, name).items() if share == 1 and label not in rare]


def _needs_bounds(selection: Selection) -> bool:
    return selection.view.confirming or any(is_derived(selection.run, each.column) for each in selection.view.filters)


def unanswered_rows(selection: Selection) -> Ints:
    if _needs_bounds(selection):
        return np.arange(0)
    run, filters, stored = selection.run, selection.view.filters, selection.source.unanswered()[0]
    rows = np.arange(*stored.indices(len(run.actual())))
    return rows[matching_all(run, filters, stored)] if filters and len(rows) else rows
