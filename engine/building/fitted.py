"""A run whose intervals Coverlens makes itself: read, split, fit, calibrate."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.audit.outcomes import COVERED, calibration, sides
from engine.audit.view import make_view
from engine.building import roles
from engine.building.assembly import finish_draft, provenance, start_draft, target_values, unit_frame
from engine.building.predictors import column_roles
from engine.building.random_trial import fit_beside_random_split
from engine.building.split import plan_split, split_rows
from engine.building.stated_level import question_alpha
from engine.building.units import recognise
from engine.errors import InputError
from engine.features import feature_matrix
from engine.fitting import Fitter, Problem
from engine.identity import Inputs
from engine.intervals.methods import held_out_bounds
from engine.intervals.ranks import conformal_rank, miss_rate
from engine.leaks.resemblance import derived_from
from engine.models.searchable import Recipe
from engine.progress import Progress
from engine.reading import read_table
from engine.run import About, Run, UnitKind
from engine.spec import RunSpec
from engine.splitting import assign_folds, contiguous_folds, find_copies
from engine.store.cache import Cache
from engine.store.record import Draft
from engine.table import NONE, Table
from engine.text import percent, readable


def build_run(spec: RunSpec, inputs: Inputs, cache: Cache, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    question_alpha(spec.level)
    progress("Reading the data", 0, 1)
    keep = roles.named_columns(*spec.features, *spec.by, spec.group, spec.calibrate, spec.time)
    read = read_table(inputs.paths, spec, numbers=[spec.target], keep=keep)
    target = read.table.resolve(spec.target)
    table, file_rows = roles.with_target(read.table, target)
    actual = target_values(table, target)
    units = recognise(table, [target, *derived_from(target, spec)], spec.time, NONE, spec.group)
    plan = plan_split(table, units, file_rows >= read.file_rows[0], spec)
    columns, notes = column_roles(table, target, units, plan, spec)
    clusters = find_copies(table, [*columns["features"], *filter(None, [units.time])], target, spec)
    if plan.apart is not None:
        clusters = clusters.joined(plan.apart)
    training, held_out, split_notes = split_rows(plan, table.height, clusters, spec)
    conformal_rank(len(training), spec.level)
    if actual.min() == actual.max():
        raise InputError(f"“{target}” is {readable(actual[0])} in every row, so there is nothing to predict.")
    about = About(
        **provenance(spec, inputs),
        **columns,
        forward=plan.forward,
        split=plan.sentence,
        target=target,
        level=spec.level,
        method=spec.method,
        floor=_floor(spec, actual),
        rows_read=read.rows_read,
        rows_used=table.height,
        rows_audited=len(held_out),
        target_mean=float(actual.mean()),
        notes=[*table.notes, *notes, *clusters.notes, *units.notes(table), *plan.notes, *split_notes],
    )
    about.notes += _model_notes(spec, len(training), len(held_out))
    order = np.concatenate([held_out, training])
    draft = start_draft(inputs.record_id, about, table, file_rows, unit_frame(table, units, clusters), order)
    del read, table
    run = Run(draft)
    rule = make_view(run).rule
    fitter, folds = Fitter(problem_of(run), cache, spec.scheduler), folds_of(run, spec.folds)
    if plan.forward:
        fits, lesson = fit_beside_random_split(run, fitter, folds, progress)
        draft.documents["about"]["split"] += lesson
    else:
        fits = fitter.fit(folds, progress)
    draft.frames["out-of-fold"], draft.frames["held-out"] = fits.to_frames()
    bounds = held_out_bounds(fits, calibration(run, rule))
    if (copies := clusters.ignored_copies) is not None:
        seen = np.isin(copies[held_out], copies[training])
        draft.documents["about"]["notes"] += _flattery(seen, sides(actual[held_out], bounds) == COVERED)
    return draft, finish_draft(draft, bounds, progress)


def problem_of(run: Run) -> Problem:
    """What a run's models were fitted on, from its record alone."""
    about, moments = run.about, _in_training(run, "time")
    table = Table({name: run.column(name) for name in about.features}, about.columns)
    features = feature_matrix(table, about.features, about.time if about.forward else None)
    return Problem(
        features.take(run.training),
        run.actual()[run.training],
        _in_training(run, "cluster"),
        features.values[run.held_out],
        Recipe.of(RunSpec.parse(about.settings | {"data": ""}), miss_rate(about.level)),
        moments.clip(0) if about.forward and moments is not None else None,
    )


def folds_of(run: Run, count: int) -> Ints:
    about, clusters = run.about, _in_training(run, "cluster")
    if about.forward and (moments := _in_training(run, "time")) is not None:
        return contiguous_folds(moments, clusters, count, about.seed)
    return assign_folds(len(run.actual()[run.training]), clusters, count, about.seed)


def _in_training(run: Run, kind: UnitKind) -> Ints | None:
    units = run.units(kind)
    return None if units is None else units[run.training]


def _flattery(seen: np.ndarray, covered: np.ndarray) -> list[str]:
    if seen.all() or not seen.any():
        return []
    return [
        f"Audited rows with a copy among the training rows ({seen.sum():,}) are covered at "
        f"{percent(covered[seen].mean())}, and the others at {percent(covered[~seen].mean())}."
    ]


def _floor(spec: RunSpec, actual: Floats) -> float | None:
    if isinstance(spec.floor, str):
        return 0.0 if spec.floor == "auto" and actual.min() >= 0 else None
    return spec.floor


def _model_notes(spec: RunSpec, training: int, held_out: int) -> list[str]:
    source = "the test file's" if spec.test else "the other"
    notes = [f"Fitted {spec.folds} folds on {training:,} rows, and audited {source} {held_out:,}, which no model saw."]
    if spec.tune == "once":
        notes.append("The model was tuned once, on all training rows, so its calibration is slightly optimistic.")
    return notes
