"""An import's rows that have a true value and no interval."""

import numpy as np

from engine.arrays import Ints
from engine.audit.columns import groups, rare_labels
from engine.audit.filters import matching_all
from engine.audit.selection import Selection


def count_unanswered(selection: Selection) -> int:
    """Under the view's filters. Rows that were counted but not stored are taken to pass them in proportion."""
    run, about = selection.run, selection.run.about
    unstored = about.rows_used - len(run.actual()) if run.imported else 0
    return len(_rows(selection)) + round(unstored * selection.count / selection.total)


def unanswered_shares(selection: Selection, name: str) -> dict[str, float]:
    """For each group of a column that has such rows, their share of it."""
    grouping = groups(selection.run, name)
    lacking = np.bincount(grouping.codes[_rows(selection)], minlength=len(grouping.labels))
    totals = lacking + selection.by(name).n
    return {grouping.labels[code]: float(lacking[code] / totals[code]) for code in np.flatnonzero(lacking)}


def wholly_unanswered(selection: Selection, name: str) -> list[str]:
    rare = rare_labels(selection.run, name)
    return [label for label, share in unanswered_shares(selection, name).items() if share == 1 and label not in rare]


def _rows(selection: Selection) -> Ints:
    run, filters = selection.run, selection.view.filters
    rows = np.arange(*run.unanswered.indices(len(run.actual())))
    return rows[matching_all(run, filters, run.unanswered)] if filters and len(rows) else rows
