"""A run from a classifier's finished sets, or from its probabilities."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.building.assembly import finish_draft
from coverlens.engine.building.class_target import classes_of, with_classes
from coverlens.engine.building.imported import ImportedRows, import_roles, read_import
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.building.stated_level import question_alpha
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import SET_METHODS, ImportSpec
from coverlens.engine.core.text import counted, listed_names, quoted
from coverlens.engine.fitting.models.periods import cut_periods
from coverlens.engine.fitting.splitters import Shuffled
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.reading.chances import name_columns, read_chances
from coverlens.engine.reading.classes import TIE, check_class_count
from coverlens.engine.sources.imported_sets import finished_sets
from coverlens.engine.store.record import Draft

USUAL_LEVEL = 0.9
FOLDS = 5
FEWEST_MISSES = 5
"""That a run of dates must expect, if it is to calibrate the next."""


def build_sets(spec: ImportSpec, inputs: Inputs, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    question_alpha(level := spec.level or USUAL_LEVEL)
    progress("Reading the data", 0, 1)
    read, spec = read_import(spec, inputs)
    ends = [read.table.resolve(name) for name in spec.ends]
    if ends[0] in ends[1:]:
        raise InputError(f"“{ends[0]}” holds the true classes, so it cannot also hold the model's answers.")
    rows = ImportedRows.of(
        with_classes(read, ends[0]), ends[0], [] if spec.set else ends[1:], "no probability for some class"
    )
    truths = classes_of(rows.table, ends[0])
    draft = (_finished if spec.set else _from_chances)(rows, ends, truths, level, spec, inputs)
    return draft, finish_draft(draft, progress)


def _finished(
    rows: ImportedRows, ends: list[str], truths: list[str], level: float, spec: ImportSpec, inputs: Inputs
) -> Draft:
    name = ends[1]
    cells = rows.table.columns[name]
    sets = finished_sets(cells, truths)
    if not sets.members[: len(truths)].any():
        example = f"such as {quoted(cells.drop_nulls()[0])}" if cells.count() else "which are all empty"
        raise InputError(
            f"No set of “{name}”, {example}, holds any of the true classes {listed_names(truths)}. Write each set as "
            f"its labels, such as {'|'.join(truths[:2])}."
        )
    found, strangers = import_roles(rows.table, rows.answered, ends, sets, spec), sets.classes[len(truths) :]
    notes = [f"Read {counted(cells.null_count(), 'empty cell')} of “{name}” as empty sets."] * cells.has_nulls()
    notes += [f"Classes that some sets hold, and no row has: {listed_names(strangers, 12)}."] * bool(strangers)
    own = {"level": level, "source": "sets", "method": "imported", "classes": list(sets.classes), "target_mean": None}
    return rows.draft(spec, inputs, replace(found, notes=[*notes, *found.notes]), own, {"set": name})


def _from_chances(
    rows: ImportedRows, ends: list[str], truths: list[str], level: float, spec: ImportSpec, inputs: Inputs
) -> Draft:
    pairs = [(label, name) for (label, _), name in zip(spec.probability, ends[1:], strict=True)]
    columns, classes = name_columns(pairs, truths)
    check_class_count(ends[0], len(classes), rows.table.height)
    percent = [name for name in columns.values() if rows.read.learned[name].unit == "%"]
    chances = read_chances(rows.answered.columns, columns, classes, percent)
    likeliest = Sets(tuple(classes), chances.max(axis=0) - chances, chances)
    found = import_roles(rows.table, rows.answered, ends, likeliest, spec)
    folds, forward = _folds(found.units, rows.answered.height, level, spec.seed)

    known = rows.answered.columns[ends[0]]
    ties = 0 if TIE in classes else int((known == TIE).sum())
    lacking = [label for label in classes if label not in columns] * (len(columns) > 1)
    notes = [f"Classes that have no column of probabilities are in no set: {listed_names(lacking, 12)}."] * bool(
        lacking
    )
    notes += [f"Read {counted(ties, 'tie')} of 0.5 as half of each class, which a set with either covers."] * bool(ties)
    parts = int(folds.max()) + 1
    split = f"Each row's set is calibrated on the other {parts - 1} of {parts} random parts of the rows."
    if forward:
        split = (
            f"The dates are cut into {parts} runs. Each is calibrated on the earlier ones, and the first on the second."
        )
    own = {"level": level, "source": "probabilities", "method": SET_METHODS[0], "classes": classes, "target_mean": None}
    own |= {"percent_columns": percent, "forward": forward, "split": split if forward else None}
    fold = pl.Series(folds, dtype=pl.UInt8).extend_constant(None, rows.table.height - len(folds))
    found = replace(found, units=found.units | {"fold": fold}, notes=[*notes, *[split] * (not forward), *found.notes])
    return rows.draft(spec, inputs, found, own, {"probability": [*map(list, columns.items())], "level": level})


def _folds(units: dict[str, pl.Series], count: int, level: float, seed: int) -> tuple[Ints, bool]:
    """Each row's, and whether they are runs of dates. Other folds would hide a change over time."""
    most = min(FOLDS, int(count * (1 - level) / FEWEST_MISSES))
    if "time" in units and most >= 2:
        periods = cut_periods(units["time"].head(count).fill_null(0).to_numpy(), most)
        if periods.any() and np.bincount(periods)[:2].min() * (1 - level) >= FEWEST_MISSES / 2:
            return periods, True
    clusters = units["cluster"].head(count).to_numpy() if "cluster" in units else None
    return Shuffled(count, clusters, seed).folds(FOLDS), False
