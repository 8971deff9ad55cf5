"""Precomputes a study: every candidate on every fold, for every k and shuffle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_wine

from coverlens.engine.building import roles
from coverlens.engine.building.assembly import provenance, target_values
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import Candidate, StudySpec
from coverlens.engine.core.table import Table
from coverlens.engine.fitting.clusters import find_clusters
from coverlens.engine.fitting.features import choose_features, feature_matrix
from coverlens.engine.fitting.parallel import run_tasks
from coverlens.engine.leaks.identities import break_identities
from coverlens.engine.leaks.resemblance import derived_from, find_leaks
from coverlens.engine.reading import read_table
from coverlens.engine.store.record import Draft
from coverlens.engine.studies import mistakes
from coverlens.engine.studies.queries import leak_notes, small_fold_notes
from coverlens.engine.studies.scoring import Dataset, score_split

type Split = tuple[int, int]
"""A k and a shuffle."""
LARGEST_K = 20
FEWEST_ROWS = 20
MOST_NUMERIC_CLASSES = 10
SCORE_COLUMNS = ["k", "repeat", "fold", "candidate", "rows", "score", "seconds"]
WINE_CREDIT = (
    "Real data: the Wine set of Forina et al. (UCI Machine Learning Repository), as shipped with scikit-learn."
)


def build_study(spec: StudySpec, inputs: Inputs, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    progress("Reading the data", 0, 1)
    numbers = [spec.target] if spec.task == "regression" else []
    keep = roles.named_columns(spec.target, *spec.features, spec.group)
    outcomes = [] if spec.task == "classification" else [spec.target]
    read = read_table(inputs.paths, spec, numbers=numbers, keep=keep, outcomes=outcomes)
    return _study(read.table, spec, inputs, progress)


def build_wine_study(study_id: str, progress: Progress, only: Split | None = None) -> tuple[Draft, dict[str, Any]]:
    """With `only`, just that one split: a page can show it while the whole is computed."""
    wine = load_wine()
    columns = {name: pl.Series(values) for name, values in zip(wine.feature_names, wine.data.T, strict=True)}
    columns["cultivar"] = pl.Series(wine.target + 1)
    table = Table(columns, dict.fromkeys(columns, "number"), [WINE_CREDIT])
    return _study(table, StudySpec(data="wine", target="cultivar"), Inputs(study_id, [], []), progress, only)


def default_candidates(classification: bool, rows: int) -> list[Candidate]:
    kind = "Classifier" if classification else "Regressor"
    neighbours = [
        Candidate(
            name=f"{count} nearest neighbours",
            estimator=f"sklearn.neighbors.KNeighbors{kind}",
            params={"n_neighbors": count},
            scale=True,
        )
        for count in (5, 15)
        if count <= rows // 3
    ]
    linear = "sklearn.linear_model.RidgeClassifier" if classification else "sklearn.linear_model.Ridge"
    tree = Candidate(name="Decision tree", estimator=f"sklearn.tree.DecisionTree{kind}", params={"max_depth": 5})
    return [*neighbours, Candidate(name="Linear model", estimator=linear, scale=True), tree]


def sweep_scores(
    data: Dataset, candidates: Sequence[Candidate], splits: Sequence[Split], scheduler: str | None, progress: Progress
) -> pl.DataFrame:
    tasks = [partial(score_split, data, candidates, k, repeat) for k, repeat in splits]
    rows = _gather(tasks, "Cross-validating", scheduler, progress)
    return pl.DataFrame(rows, schema=SCORE_COLUMNS, orient="row")


def _study(
    table: Table, spec: StudySpec, inputs: Inputs, progress: Progress, only: Split | None = None
) -> tuple[Draft, dict[str, Any]]:
    target = table.resolve(spec.target)
    table = roles.keep_rows(table, table.columns[target].is_not_null(), f"no value of “{target}”")[0]
    classes = table.columns[target].unique().sort() if _is_classification(table.columns[target], spec) else None
    names, left_out_notes, leaks = _features(table, target, spec, classes is not None)
    clusters = find_clusters(table, names, target, spec)
    outcome = (
        target_values(table, target) if classes is None else classes.search_sorted(table.columns[target]).to_numpy()
    )
    data = Dataset(feature_matrix(table, names), outcome, clusters.ids, classes is not None)
    notes = [*table.notes, *left_out_notes, *leak_notes(leaks), *clusters.notes]
    if table.height > spec.max_rows:
        data = data.take(_sample(data, spec))
        notes.append(
            f"The study uses a random {len(data.target):,} of the {table.height:,} rows, so that its thousands of "
            "fits stay quick. Folds of the whole table would vary less; “max_rows” raises the limit."
        )
    _check(data, target)
    candidates = list(spec.candidates) or default_candidates(data.classification, len(data.target))
    if len({candidate.name for candidate in candidates}) < len(candidates):
        raise InputError("Two candidates have the same name. Give each its own.")
    ks = list(range(2, min(LARGEST_K, data.most_folds()) + 1))
    wanted = [only] if only else [(k, repeat) for repeat in range(spec.repeats) for k in reversed(ks)]
    scores = sweep_scores(data, candidates, wanted, spec.scheduler, progress)
    tasks = [partial(mistakes.make_mistakes, data, repeat) for repeat in range(0 if only else spec.repeats)]
    made = _gather(tasks, "Making the two mistakes", spec.scheduler, progress)
    splits = {f"{k}-{repeat}": data.splitter(repeat).folds(k).astype(np.uint8) for k, repeat in sorted(wanted)}
    about = provenance(spec, inputs) | {
        "target": target,
        "features": names,
        "rows": len(data.target),
        "classification": data.classification,
        "smallest_class": None if classes is None else _smallest_class(data, classes),
        "candidates": [candidate.name for candidate in candidates],
        "ks": ks,
        "repeats": spec.repeats,
        "mistakes": {"rows": min(len(data.target), mistakes.MOST_ROWS), "noise": mistakes.NOISE_COLUMNS}
        | {"selected": mistakes.SELECTED, "settings": mistakes.SETTINGS},
        "leaks": leaks,
        "notes": [*notes, *small_fold_notes(scores, data.classification)],
    }
    schema = {"mistake": pl.String, "repeat": pl.Int64, "claimed": pl.Float64, "honest": pl.Float64}
    frames = {"scores": scores, "splits": pl.DataFrame(splits), "mistakes": pl.DataFrame(made, schema, orient="row")}
    facts = {key: about[key] for key in ("created", "target", "rows", "classification", "simulated")}
    return Draft(inputs.record_id, frames, {"about": about}), facts


def _features(
    table: Table, target: str, spec: StudySpec, classification: bool
) -> tuple[list[str], list[str], list[str]]:
    """The features, notes on those that were left out, and the leaks that remain."""
    entity = [table.resolve(spec.group)] if spec.group else []
    derived = [name for name in derived_from(target, spec) if name in table.columns]
    unwanted = [target, *map(table.resolve, spec.drop), *([] if spec.features else entity + derived)]
    names = choose_features(table, spec.features, unwanted)
    identities = break_identities(table, target, names, [table.resolve(name) for name in spec.features])
    names = [name for name in names if not any(name in identity.left_out for identity in identities)]
    as_scored = replace(table, kinds=table.kinds | {target: "category"}) if classification else table
    found = find_leaks(as_scored, target, names)
    found |= {identity.columns: identity.evidence for identity in identities if not identity.left_out}
    return names, [identity.note for identity in identities if identity.left_out], list(found.values())


def _gather(tasks: Sequence[Any], stage: str, scheduler: str | None, progress: Progress) -> list[Any]:
    results: dict[int, list[Any]] = {}
    progress(stage, 0, len(tasks))
    for position, rows in run_tasks(tasks, threads=False, scheduler=scheduler):
        results[position] = rows
        progress(stage, len(results), len(tasks))
    return [row for position in range(len(tasks)) for row in results[position]]


def _is_classification(target: pl.Series, spec: StudySpec) -> bool:
    if spec.task:
        return spec.task == "classification"
    return not target.dtype.is_numeric() or (target.n_unique() <= MOST_NUMERIC_CLASSES and (target % 1 == 0).all())


def _sample(data: Dataset, spec: StudySpec) -> Ints:
    return np.sort(np.random.default_rng(spec.seed).choice(len(data.target), spec.max_rows, replace=False))


def _check(data: Dataset, target: str) -> None:
    if len(data.target) < FEWEST_ROWS:
        raise InputError(f"A study needs at least {FEWEST_ROWS} rows with a target, and there are {len(data.target)}.")
    if len(np.unique(data.target)) < 2:
        raise InputError(f"“{target}” has only one value, so there is nothing to predict.")
    if data.most_folds() < 2:
        raise InputError(
            f"The rows cannot be cut into two folds: too few separate entities, or no class of “{target}” has two."
        )


def _smallest_class(data: Dataset, classes: pl.Series) -> dict[str, Any]:
    codes, counts = np.unique(data.target[data.units()[0]], return_counts=True)
    return {"label": str(classes[int(codes[counts.argmin()])]), "size": int(counts.min())}
