"""A run whose intervals or sets Coverlens makes itself: read, split, fit, calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.view import make_view
from coverlens.engine.building import roles
from coverlens.engine.building.assembly import finish_draft, provenance, start_draft, unit_frame
from coverlens.engine.building.class_target import classes_of
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.building.predictors import column_roles
from coverlens.engine.building.random_trial import fit_beside_random_split
from coverlens.engine.building.split import plan_split, split_rows
from coverlens.engine.building.stated_level import question_alpha
from coverlens.engine.building.target import method_for, read_with_target
from coverlens.engine.building.units import recognise
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import NONE
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import RunSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import percent, quoted, readable
from coverlens.engine.fitting.clusters import find_copies
from coverlens.engine.fitting.features import Features, feature_matrix
from coverlens.engine.fitting.fitter import Fitter, Problem
from coverlens.engine.fitting.models.given import GivenModel
from coverlens.engine.fitting.models.searchable import Recipe
from coverlens.engine.fitting.splitters import Forward, Shuffled, Stratified
from coverlens.engine.intervals.ranks import conformal_rank, miss_rate
from coverlens.engine.leaks.resemblance import derived_from
from coverlens.engine.reading.classes import actual_values
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources.calibrating import calibration
from coverlens.engine.sources.fold_models import keep_probe, model_file
from coverlens.engine.store.cache import Cache
from coverlens.engine.store.record import Draft


def build_run(spec: RunSpec, inputs: Inputs, cache: Cache, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    question_alpha(spec.level)
    progress("Reading the data", 0, 1)
    keep = roles.named_columns(*spec.features, *spec.by, spec.group, spec.calibrate, spec.time)
    read = read_with_target(spec, inputs.paths, keep, inputs.given)
    target = read.table.resolve(spec.target)
    table, file_rows = roles.with_target(read.table, target)
    given = inputs.given
    classes = classes_of(table, target)
    actual, method = actual_values(table.columns[target], classes), method_for(spec, classes)
    units = recognise(table, [target, *derived_from(target, spec)], spec.time, NONE, spec.group)
    plan = plan_split(table, units, file_rows >= read.file_rows[0], spec)
    columns, notes = column_roles(table, target, units, plan, spec, inputs.given)
    describing = [name for name in columns["features"] if table.kinds[name] != "ignored"] or columns["features"]
    clusters = find_copies(table, [*describing, *filter(None, [units.time])], target, spec)
    if plan.apart is not None:
        clusters = clusters.joined(plan.apart)
    training, held_out, split_notes = split_rows(plan, _shuffled(actual, classes, clusters.ids, spec.seed), spec)
    conformal_rank(len(training), spec.level)
    if actual.min() == actual.max():
        value = quoted(classes[0]) if classes else readable(actual[0])
        raise InputError(f"“{target}” is {value} in every row, so there is nothing to predict.")
    about = About(
        **provenance(spec, inputs),
        **columns,
        forward=plan.forward,
        split=plan.sentence,
        source="classified" if classes else "fitted",
        classes=classes,
        has_models=True,
        estimator_object=" ".join(repr(given.template).split()) if given else None,
        target=target,
        level=spec.level,
        method=method,
        floor=None if classes else _floor(spec, actual),
        rows_read=read.rows_read,
        rows_used=table.height,
        rows_audited=len(held_out),
        target_mean=None if classes else float(actual.mean()),
        notes=[*table.notes, *notes, *clusters.notes, *units.notes(table), *plan.notes, *split_notes],
    )
    about.notes += _model_notes(spec, len(training), len(held_out))
    order = np.concatenate([held_out, training])
    draft = start_draft(
        inputs.record_id, about, table, file_rows, unit_frame(table, units, clusters), order, read.learned
    )
    if given and not given.frames:
        cells = pl.DataFrame({name: read.table.columns[name] for name in about.features})
        given = replace(given, frames=[cells], cells=cells)
    if given and given.cells is not None:
        keep_probe(draft, given.native, given.cells, file_rows[held_out])
    del read, table
    run = Run(draft)
    rule = make_view(run).rule
    fitter = Fitter(problem_of(run, given), cache, spec.scheduler, keeps_models=True)
    folds = splitter_of(run).folds(spec.folds)
    if plan.forward:
        fits, lesson = fit_beside_random_split(run, fitter, folds, progress)
        draft.documents["about"]["split"] += lesson
    else:
        fits = fitter.fit(folds, progress)
    draft.frames["out-of-fold"], draft.frames["held-out"] = fits.to_frames()
    draft.blobs = {model_file(fold): model for fold, model in enumerate(fitter.models)}
    bounds = fits.answers(calibration(run, rule))
    if (copies := clusters.ignored_copies) is not None:
        seen = np.isin(copies[held_out], copies[training])
        draft.documents["about"]["notes"] += _coverage_with_and_without_copies(seen, bounds.covers(actual[held_out]))
    draft.frames["bounds"] = bounds.frame()
    return draft, finish_draft(draft, progress)


def problem_of(run: Run, given: GivenModel | None = None) -> Problem:
    """What a run's models were fitted on, from its record alone."""
    about, moments = run.about, run.training_units("time")
    if given:
        features = Features(run.file_rows()[:, None].astype(float), np.zeros(1, dtype=bool))
    else:
        table = Table({name: run.column(name) for name in about.features}, about.columns)
        features = feature_matrix(table, about.features, about.time if about.forward else None)
    return Problem(
        features.take(run.training),
        run.actual()[run.training],
        run.training_units("cluster"),
        features.values[run.held_out],
        Recipe.of(RunSpec.parse(about.settings | {"data": ""}), miss_rate(about.level), given, about.classes),
        moments.clip(0) if about.forward and moments is not None else None,
    )


def splitter_of(run: Run) -> Shuffled:
    """For its training rows."""
    about, actual, clusters = run.about, run.actual()[run.training], run.training_units("cluster")
    if about.forward and (moments := run.training_units("time")) is not None:
        return Forward(len(actual), clusters, about.seed, moments)
    return _shuffled(actual, about.classes, clusters, about.seed)


def _shuffled(actual: Floats, classes: list[str], clusters: Ints | None, seed: int) -> Shuffled:
    rows = len(actual), clusters, seed
    return Stratified(*rows, actual.astype(np.intp)) if classes else Shuffled(*rows)


def _coverage_with_and_without_copies(seen: np.ndarray, covered: np.ndarray) -> list[str]:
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
