"""A run from intervals that were made elsewhere."""

from typing import Any

import numpy as np

from engine.building import leaks, roles
from engine.building.assembly import finish_draft, provenance, start_draft, target_values
from engine.errors import InputError
from engine.identity import Inputs
from engine.intervals.methods import Bounds
from engine.progress import Progress
from engine.reading import ReadResult, read_table
from engine.run import About
from engine.spec import ImportSpec
from engine.splitting import find_clusters
from engine.store.record import Draft
from engine.table import Table
from engine.text import counted, listed_names


def build_import(spec: ImportSpec, inputs: Inputs, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    progress("Reading the data", 0, 1)
    keep = roles.named_columns(*spec.by, spec.group)
    read = read_table(inputs.paths, spec, numbers=[spec.actual, spec.lower, spec.upper], keep=keep)
    return import_table(read, spec, inputs, progress)


def import_table(
    read: ReadResult, spec: ImportSpec, inputs: Inputs, progress: Progress
) -> tuple[Draft, dict[str, Any]]:
    actual, lower, upper = ends = [read.table.resolve(name) for name in (spec.actual, spec.lower, spec.upper)]
    if len(set(ends)) < len(ends):
        raise InputError("The actual value, the lower bound and the upper bound must be three different columns.")
    used, with_actual = roles.with_target(read.table, actual)
    has_bounds = used.columns[lower].is_not_null() & used.columns[upper].is_not_null()
    table, with_bounds = roles.keep_rows(used, has_bounds, "no lower or no upper bound")
    bounds, bound_notes = _bounds(table, lower, upper)
    dropped = [table.resolve(name) for name in spec.drop]
    others = roles.usable_columns(table, [*ends, *dropped])
    derived = leaks.follow_the_error(table, others, target_values(table, actual), bounds)
    derived += [name for name in leaks.derived_from(actual, spec) if name in others and name not in derived]
    entity = [table.resolve(spec.group)] if spec.group else []
    searched = [name for name in others if name not in (*derived, *entity)]
    audited, audit_notes = roles.choose_audited(table, spec.by, searched, [actual])
    derived = [name for name in derived if name not in audited]
    clusters = find_clusters(table, [lower, upper, *others], actual, spec)
    derived_notes = (
        [f"Not searched, for seeming to be computed from the outcome: {listed_names(derived, 20)}."] if derived else []
    )
    about = About(
        **provenance(spec, inputs),
        target=actual,
        level=spec.level,
        method=None,
        columns=table.kinds | {name: "ignored" for name in dropped if name not in (*ends, *audited)},
        audited=audited,
        searched=searched,
        outcome_columns=[actual, *derived],
        rows_read=read.rows_read,
        rows_used=used.height,
        rows_audited=table.height,
        target_mean=float(target_values(used, actual).mean()),
        notes=[*table.notes, *bound_notes, *derived_notes, *audit_notes, *clusters.notes],
    )
    about.settings |= {"actual": actual, "lower": lower, "upper": upper}
    draft = start_draft(inputs.record_id, about, table, with_actual[with_bounds], clusters.ids)
    return draft, finish_draft(draft, bounds, progress)


def _bounds(table: Table, lower_name: str, upper_name: str) -> tuple[Bounds, list[str]]:
    lower, upper = target_values(table, lower_name), target_values(table, upper_name)
    crossed, infinite = lower > upper, np.isinf(lower) | np.isinf(upper)
    notes = []
    if crossed.any():
        lower, upper = np.minimum(lower, upper), np.maximum(lower, upper)
        notes.append(f"Swapped the bounds of {counted(int(crossed.sum()), 'row')} whose lower was above the upper.")
    if infinite.any():
        notes.append(
            f"Counted {counted(int(infinite.sum()), 'row')} with an infinite bound towards coverage, "
            "but not towards widths and scores."
        )
    return Bounds(lower, upper, crossed), notes
