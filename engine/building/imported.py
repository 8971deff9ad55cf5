"""A run from intervals that were made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.building import roles
from coverlens.engine.building.assembly import finish_draft, provenance, start_draft, target_values, unit_frame
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.building.stated_level import check_stated_level
from coverlens.engine.building.true_values import known_and_waiting, with_truth
from coverlens.engine.building.units import recognise
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import find_column
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import ImportSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.fitting.clusters import Clusters, find_copies, identify_rows
from coverlens.engine.intervals.methods import Bounds
from coverlens.engine.leaks.outcome_columns import follow_the_error
from coverlens.engine.leaks.resemblance import derived_from
from coverlens.engine.reading import ReadResult, read_table
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.reading.truth import Question
from coverlens.engine.runs.batches import batch_frame
from coverlens.engine.runs.precision import at_shared_precision
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.intervals import covers
from coverlens.engine.store.record import Draft

NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ImportRoles:
    about: dict[str, Any]
    """The fields of `About` that say what each column is for."""
    units: dict[str, pl.Series]
    notes: list[str]


def build_import(spec: ImportSpec, inputs: Inputs, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    progress("Reading the data", 0, 1)
    keep = roles.named_columns(*spec.by, spec.group, spec.time, spec.origin)
    if not spec.truth:
        return import_table(read_table(inputs.paths, spec, numbers=spec.ends, keep=keep), spec, inputs, progress)
    read = read_table(inputs.paths[:-1], spec, numbers=spec.ends[1:], keep=keep)
    own = spec.actual and find_column(spec.actual, read.table.columns)
    outcomes = [*map(read.table.resolve, spec.ends[1:]), *filter(None, [own])]
    units = recognise(read.table, outcomes, spec.time, spec.origin, spec.group)
    series = [units.entity] if units.entity else []
    question = Question(read.table.without(outcomes), own or spec.actual, units.time, series)
    read, actual = with_truth(read, inputs.paths[-1], spec, question)
    return import_table(read, spec.model_copy(update={"actual": actual}), inputs, progress)


def import_table(
    read: ReadResult, spec: ImportSpec, inputs: Inputs, progress: Progress
) -> tuple[Draft, dict[str, Any]]:
    actual, lower, upper = ends = [read.table.resolve(name) for name in spec.ends]
    if spec.predicted and actual == lower:
        raise InputError("The actual value and the prediction must be two different columns.")
    if len(set(ends)) < len(ends) and not spec.predicted:
        raise InputError("The actual value, the lower bound and the upper bound must be three different columns.")
    level, whole = float(spec.level or 0), read.table.columns
    table, file_rows, waiting = known_and_waiting(
        read.table, actual, whole[lower].is_not_null() & whole[upper].is_not_null()
    )
    has_bounds = table.columns[lower].is_not_null() & table.columns[upper].is_not_null()
    answered = roles.keep_rows(table, has_bounds, "no lower or no upper bound")[0]
    if answered.height < table.height:
        order = np.argsort(~has_bounds.to_numpy(), kind="stable")
        table, file_rows = table.take(order), file_rows[order]
    bounds = _bounds(answered, actual, lower, upper, level)
    found = import_roles(table, answered, ends, bounds, spec)
    about = About(
        **provenance(spec, inputs),
        **found.about,
        target=actual,
        level=level,
        source="points" if spec.predicted else "imported",
        method="imported",
        rows_read=read.rows_read,
        rows_used=table.height,
        rows_audited=answered.height,
        rows_waiting=len(waiting),
        target_mean=float(target_values(table, actual).mean()),
        notes=[*answered.notes, *found.notes],
    )
    about.settings |= {"actual": actual, "lower": lower, "upper": upper}
    draft = start_draft(inputs.record_id, about, table, file_rows, found.units, None, read.learned)
    draft.frames["bounds"] = pl.DataFrame(vars(bounds))
    if len(waiting):
        rows = read.table.take(waiting)
        frames = source_of(Run(draft)).batch(LaterRows(rows, rows.columns, {}), frozenset())
        draft.frames["waiting"] = batch_frame(about, waiting, rows.columns, frames)
    return draft, finish_draft(draft, progress)


def import_roles(
    table: Table, answered: Table, ends: list[str], bounds: Bounds, spec: ImportSpec, keys: Sequence[str] = ()
) -> ImportRoles:
    """`ends` names the actual value and its bounds. `keys` say which forecast a row is, and are audited first."""
    actual = ends[0]
    dropped = [table.resolve(name) for name in spec.drop]
    others = roles.usable_columns(table, [*ends, *dropped])
    suspects = [name for name in others if name not in (*keys, MODEL)]
    derived = follow_the_error(answered, suspects, target_values(answered, actual), bounds)
    derived += [name for name in derived_from(actual, spec) if name in others and name not in derived]
    units = recognise(table, [*ends, *derived, MODEL], spec.time, spec.origin, spec.group)
    groups = [name for name in others if name not in (*derived, MODEL)]
    candidates = roles.beside_keys(answered, keys, units.auditable(groups)) if keys else units.auditable(groups)
    audited, notes = roles.choose_audited(answered, spec.by, candidates, [actual], keys)
    if derived := [name for name in derived if name not in audited]:
        notes.insert(0, f"What seems computed from the outcome gets no verdict: {listed_names(derived, 20)}.")
    clusters = _copies(table, ends, others, derived, spec)
    about = units.names | {
        "columns": roles.stored_columns(table, dropped, [*ends, *audited]),
        "audited": audited,
        "searched": units.searchable(groups),
        "outcome_columns": [actual, *derived],
    }
    if units.entity and not units.entity_is_group:
        clusters = clusters.joined(table.columns[units.entity])
    return ImportRoles(about, unit_frame(table, units, clusters), [*notes, *clusters.notes, *units.notes(table)])


def _copies(table: Table, ends: list[str], others: list[str], derived: list[str], spec: ImportSpec) -> Clusters:
    """Forecasts of small counts are often equal. Only a column that says which case a row is can show a copy."""
    for names in (others, [name for name in table.columns if name not in ends]):
        clusters = find_copies(table, [*ends[1:], *names], ends[0], spec)
        context = [name for name in names if name not in derived]
        if spec.duplicates != "auto" or not clusters.notes or identify_rows(table, context, ends):
            return clusters
    return Clusters(None, [])


def _bounds(table: Table, actual_name: str, lower_name: str, upper_name: str, level: float) -> Bounds:
    actual, lower, upper = (target_values(table, name) for name in (actual_name, lower_name, upper_name))
    lower, upper = at_shared_precision(actual, lower, upper)
    crossed = lower > upper
    if crossed.any() and crossed.sum() >= NEARLY_ALL * (lower != upper).sum():
        raise InputError(
            f"The two columns look swapped: “{lower_name}” is above “{upper_name}” in {crossed.sum():,} of "
            f"{counted(table.height, 'row')}. Give “{upper_name}” as the lower bound and “{lower_name}” as the upper."
        )
    bounds = Bounds(lower, upper, crossed)
    if lower_name != upper_name:
        check_stated_level(level, lower_name, upper_name, float(covers(actual, bounds).mean()))
    return bounds
