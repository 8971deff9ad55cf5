"""A run from intervals that were made elsewhere."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np
import polars as pl

from coverlens.engine.building import roles
from coverlens.engine.building.assembly import finish_draft, provenance, start_draft, target_values, unit_frame
from coverlens.engine.building.class_target import as_categories
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.building.stated_level import check_stated_level
from coverlens.engine.building.true_values import known_and_waiting, with_truth
from coverlens.engine.building.units import recognise
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import find_column
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import ImportSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.fitting.clusters import Clusters, find_copies, identify_rows
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.leaks.class_columns import follow_the_class
from coverlens.engine.leaks.outcome_columns import follow_the_error
from coverlens.engine.leaks.resemblance import derived_from
from coverlens.engine.reading import ReadResult, read_table
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.reading.truth import Question
from coverlens.engine.runs.batches import batch_frame
from coverlens.engine.runs.precision import at_shared_precision
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources import source_of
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
    return import_table(*read_import(spec, inputs), inputs, progress)


def import_table(
    read: ReadResult, spec: ImportSpec, inputs: Inputs, progress: Progress
) -> tuple[Draft, dict[str, Any]]:
    actual, lower, upper = ends = [read.table.resolve(name) for name in spec.ends]
    if spec.predicted and actual == lower:
        raise InputError("The actual value and the prediction must be two different columns.")
    if len(set(ends)) < len(ends) and not spec.predicted:
        raise InputError("The actual value, the lower bound and the upper bound must be three different columns.")
    rows = ImportedRows.of(read, actual, ends[1:], "no lower or no upper bound")
    bounds = _bounds(rows.answered, actual, lower, upper, float(spec.level or 0))
    own = {
        "level": spec.level,
        "source": "points" if spec.predicted else "imported",
        "method": "imported",
        "target_mean": float(target_values(rows.table, actual).mean()),
    }
    draft = rows.draft(
        spec, inputs, import_roles(rows.table, rows.answered, ends, bounds, spec), own, {"lower": lower, "upper": upper}
    )
    draft.frames["bounds"] = bounds.frame()
    return draft, finish_draft(draft, progress)


def read_import(spec: ImportSpec, inputs: Inputs) -> tuple[ReadResult, ImportSpec]:
    """With any true values joined from their own file, whose column the spec then names."""
    named = spec.ends[bool(spec.truth) :]
    labels = [name for name in (None if spec.truth else spec.actual, spec.set) if name and spec.has_classes]
    keep = roles.named_columns(*spec.by, spec.group, spec.time, spec.origin) + labels
    paths, numbers = inputs.paths[: -1 if spec.truth else None], [name for name in named if name not in labels]
    read = read_table(paths, as_categories(spec, *labels), numbers=numbers, keep=keep)
    if not spec.truth:
        return read, spec
    own = spec.actual and find_column(spec.actual, read.table.columns)
    outcomes = [*map(read.table.resolve, named), *filter(None, [own])]
    units = recognise(read.table, outcomes, spec.time, spec.origin, spec.group)
    series = [units.entity] if units.entity else []
    question = Question(read.table.without(outcomes), own or spec.actual, units.time, series, (), spec.has_classes)
    read, actual = with_truth(read, inputs.paths[-1], spec, question)
    return read, spec.model_copy(update={"actual": actual})


@dataclass(frozen=True)
class ImportedRows:
    read: ReadResult
    actual: str
    table: Table
    """The rows that have a true value, with the answered ones first."""
    answered: Table
    file_rows: Ints
    waiting: Ints

    @classmethod
    def of(cls, read: ReadResult, actual: str, needed: Sequence[str], lacking: str) -> Self:
        """A row is answered if it has all the `needed` columns."""

        def is_answered(table: Table) -> pl.Series:
            filled = [table.columns[name].is_not_null() for name in needed]
            return reduce(operator.and_, filled, pl.repeat(True, table.height, eager=True))

        table, file_rows, waiting = known_and_waiting(read.table, actual, is_answered(read.table))
        answered = roles.keep_rows(table, has_answer := is_answered(table), lacking)[0]
        if answered.height < table.height:
            order = np.argsort(~has_answer.to_numpy(), kind="stable")
            table, file_rows = table.take(order), file_rows[order]
        return cls(read, actual, table, answered, file_rows, waiting)

    def draft(
        self, spec: ImportSpec, inputs: Inputs, found: ImportRoles, own: dict[str, Any], columns: dict[str, Any]
    ) -> Draft:
        """`own` has the fields of `About` that its kind decides, and `columns` the settings that name its answers."""
        about = About(
            **provenance(spec, inputs),
            **found.about,
            **own,
            target=self.actual,
            rows_read=self.read.rows_read,
            rows_used=self.table.height,
            rows_audited=self.answered.height,
            rows_waiting=len(self.waiting),
            notes=[*self.answered.notes, *found.notes],
        )
        about.settings |= {"actual": self.actual} | columns
        draft = start_draft(inputs.record_id, about, self.table, self.file_rows, found.units, None, self.read.learned)
        if len(self.waiting):
            rows = self.read.table.take(self.waiting)
            frames = source_of(Run(draft)).batch(LaterRows(rows, rows.columns, {}), frozenset())
            draft.frames["waiting"] = batch_frame(about, self.waiting, rows.columns, frames)
        return draft


def import_roles(
    table: Table, answered: Table, ends: list[str], answers: Bounds | Sets, spec: ImportSpec, keys: Sequence[str] = ()
) -> ImportRoles:
    """`ends` names the actual value and its bounds. `keys` say which forecast a row is, and are audited first."""
    actual = ends[0]
    dropped = [table.resolve(name) for name in spec.drop]
    others = roles.usable_columns(table, [*ends, *dropped])
    suspects = [name for name in others if name not in (*keys, MODEL)]
    if isinstance(answers, Sets):
        derived = follow_the_class(answered, suspects, actual, answers)
    else:
        derived = follow_the_error(answered, suspects, target_values(answered, actual), answers)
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
        check_stated_level(level, lower_name, upper_name, float(bounds.covers(actual).mean()))
    return bounds
