"""A run whose intervals Coverlens makes itself: read, split, fit, calibrate."""

from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.audit.columns import groupable
from engine.audit.outcomes import COVERED, calibration, sides
from engine.audit.view import make_view
from engine.building import leaks, roles
from engine.building.assembly import finish_draft, provenance, start_draft, target_values, unit_frame
from engine.building.random_trial import fit_beside_random_split
from engine.building.split import Plan, plan_split, split_rows
from engine.building.units import UnitColumns, recognise
from engine.errors import InputError
from engine.features import choose_features, feature_matrix
from engine.fitting import Fitter, Problem
from engine.identity import Inputs
from engine.intervals.methods import held_out_bounds
from engine.intervals.ranks import conformal_rank, miss_rate
from engine.models.searchable import Recipe
from engine.progress import Progress
from engine.reading import read_table
from engine.run import About, Run, UnitKind
from engine.spec import RunSpec
from engine.splitting import assign_folds, contiguous_folds, find_copies
from engine.store.cache import Cache
from engine.store.record import Draft
from engine.table import NONE, Table, resolve_column
from engine.text import counted, listed_names, percent, readable


def build_run(spec: RunSpec, inputs: Inputs, cache: Cache, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    progress("Reading the data", 0, 1)
    keep = roles.named_columns(*spec.features, *spec.by, spec.group, spec.calibrate, spec.time)
    read = read_table(inputs.paths, spec, numbers=[spec.target], keep=keep)
    target = read.table.resolve(spec.target)
    table, file_rows = roles.with_target(read.table, target)
    actual = target_values(table, target)
    units = recognise(table, [target, *leaks.derived_from(target, spec)], spec.time, NONE, spec.group)
    plan = plan_split(table, units, file_rows >= read.file_rows[0], spec)
    columns, notes = _column_roles(table, target, units, plan, spec)
    clusters = find_copies(table, [*columns["features"], *filter(None, [units.time])], target, spec)
    if plan.apart is not None:
        clusters = clusters.joined(plan.apart)
    training, held_out, split_notes = split_rows(plan, table.height, clusters, spec)
    conformal_rank(len(training), spec.level)
    if actual.min() == actual.max():
        raise InputError(f"“{target}” is {readable(actual[0])} in every row, so there is nothing to predict.")
    about = About(
        **provenance(spec, inputs),
        **columns | units.names,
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


def _column_roles(
    table: Table, target: str, units: UnitColumns, plan: Plan, spec: RunSpec
) -> tuple[dict[str, Any], list[str]]:
    dropped = [table.resolve(name) for name in spec.drop]
    entity = [] if plan.apart is None else [str(units.entity)]  # new entities would be labels that no model has seen
    if target in map(table.resolve, spec.features):
        raise InputError(f"“{target}” is the target, so it cannot also be a feature.")
    derived = [name for name in leaks.derived_from(target, spec) if name in table.columns]
    features = choose_features(table, spec.features, [target, *dropped, *([] if spec.features else entity + derived)])
    found = leaks.find_leaks(table, target, roles.usable_columns(table, [target]))
    # A column that the user audits by name is a real group, however well it predicts.
    named = [resolve_column(name, groupable(table.kinds)) for name in (*spec.by, spec.calibrate) if name]
    outcome_columns = [target, *derived, *dict.fromkeys(n for names in found for n in names if n not in named)]
    groups = roles.usable_columns(table, [*outcome_columns, *(n for n in dropped if n not in named)])
    audited, notes = roles.choose_audited(table, spec.by, units.auditable(groups), outcome_columns)
    columns = {
        "columns": roles.stored_columns(table, dropped, [target, *named]),
        "features": features,
        "audited": audited,
        "searched": units.searchable(groups),
        "outcome_columns": outcome_columns,
        "leaks": [evidence for names, evidence in found.items() if set(names) <= set(features)],
        "calibrate": named[-1] if spec.calibrate else None,
    }
    if columns["calibrate"] in outcome_columns:
        raise InputError(f"Cannot calibrate by “{spec.calibrate}”: a new row does not have it before its target.")
    return columns, [
        f"Predicted “{target}” from {counted(len(features), 'column')}: {listed_names(features, 20)}.",
        *notes,
    ]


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
