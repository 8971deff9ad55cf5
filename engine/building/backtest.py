"""A run from a backtest: every model's forecasts, at every level."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.models import best_model
from coverlens.engine.building import roles
from coverlens.engine.building.assembly import finish_draft, provenance, start_draft, target_values
from coverlens.engine.building.forecast_keys import Keys, keyed, without_repeats
from coverlens.engine.building.imported import ImportRoles, import_roles
from coverlens.engine.building.inputs import Inputs, stem_of
from coverlens.engine.building.stacking import layered
from coverlens.engine.building.true_values import known_and_waiting, with_truth
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import NONE, find_column
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.quantiles import MODEL, ends_of, levels_among, quantile_in, quantile_name
from coverlens.engine.core.spec import ImportSpec
from coverlens.engine.core.table import Table, by_position
from coverlens.engine.core.text import level_text, listed, listed_names, quoted
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.reading.cells import value_counts
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.files import UNNAMED_MODEL, read_forecasts
from coverlens.engine.reading.forecasts.names import MODELS, known
from coverlens.engine.reading.truth import Question
from coverlens.engine.runs.backtest import Backtest
from coverlens.engine.runs.batches import batch_frame
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources.backtested import quantile_frame
from coverlens.engine.store.layers import Stack
from coverlens.engine.store.record import Draft

USUAL_LEVEL = 0.9


def build_backtest(spec: ImportSpec, inputs: Inputs, progress: Progress) -> tuple[Draft, dict[str, Any]]:
    progress("Reading the forecasts", 0, 1)
    paths, counts = inputs.paths[: len(inputs.models)], Counts()
    forecasts = read_forecasts(paths, inputs.models, spec, roles.named_columns(*spec.by, spec.group))
    (table, keys), actual = keyed(forecasts, spec), forecasts.how.actual or ""
    table = roles.keep_rows(table, table.columns[MODEL].is_not_null(), "no model")[0]
    read = replace(forecasts.read, table=table)
    if spec.truth:
        question = Question(
            table.without([*forecasts.quantiles, MODEL, actual]), actual or None, keys.time, keys.series
        )
        read, actual = with_truth(read, inputs.paths[-1], spec, question)
    table = _as_parts_of_one(read.table, [*keys.names[1:], actual], paths)
    table = without_repeats(table, keys.names, actual, counts) if keys.are_sure else table
    quantiles = quantile_frame(table)
    _count_decreasing(table, quantiles, counts)
    _count_partial(table, quantiles, counts)
    table = replace(table, notes=[*table.notes, *counts.sentences()])
    has_answer = quantiles.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    scored, rows, waiting = known_and_waiting(table, actual, has_answer)
    level, found = _level_and_roles(scored, actual, keys, spec)
    about = About(
        **provenance(spec, inputs),
        **found.about,
        horizon=keys.horizon,
        series=keys.series,
        target=actual,
        level=level,
        source="backtest",
        method="imported",
        rows_read=read.rows_read,
        rows_used=scored.height,
        rows_audited=scored.height,
        rows_waiting=len(waiting),
        target_mean=float(target_values(scored, actual).mean()),
        notes=[*scored.notes, *found.notes],
    )
    about.settings["actual"] = actual
    about.columns = {name: kind for name, kind in about.columns.items() if name not in quantiles}
    draft = start_draft(inputs.record_id, about, scored, rows, found.units, None, read.learned)
    layout = forecasts.how.layout.model_copy(update={"horizon": keys.horizon})
    how: dict[str, Any] = {"actual": actual, "step": keys.step, "series": keys.series, "layout": layout}
    how["is_keyed"] = keys.are_sure and set(keys.names) <= about.columns.keys()
    draft.documents["schema"]["forecasts"] = forecasts.how.model_copy(update=how).model_dump(mode="json")
    draft.frames["quantiles"] = quantiles[rows]
    if len(waiting):
        draft.frames["waiting"] = batch_frame(
            about, waiting, table.take(waiting).columns, {"quantiles": quantiles[waiting]}
        )
    progress("Scoring the models", 0, 1)
    backtest = Backtest(Run(draft))
    picked = backtest.picked(spec.model or best_model(backtest, level), spec.level, level)
    stack = Stack(model=picked.model, level=picked.level)
    if lacking := sorted(set(scored.columns[MODEL].unique()) - backtest.levels().keys()):
        draft.documents["about"]["notes"].append(f"Set aside {listed_names(lacking)}, which gave no interval.")
    draft.documents["stack"] = stack.model_dump(mode="json")
    return draft, finish_draft(draft, progress, layered(draft, draft, stack, None))


def _as_parts_of_one(table: Table, keys: list[str], paths: list[Path]) -> Table:
    """Files that are known by their names alone are several models only if they forecast the same things."""
    models = table.columns[MODEL]
    if not (paths[1:] and models.is_in([stem_of(path) for path in paths]).all()):
        return table
    things = by_position(table.columns[name] for name in keys)
    if things.with_columns(model=models).n_unique() > 1.1 * things.n_unique():
        return table
    return replace(table, columns=table.columns | {MODEL: pl.repeat(UNNAMED_MODEL, table.height, eager=True)})


def _count_decreasing(table: Table, quantiles: pl.DataFrame, counts: Counts) -> None:
    highest, falls = np.full(table.height, -np.inf), np.zeros(table.height, dtype=bool)
    for name in sorted(quantiles.columns, key=quantile_in):
        values = quantiles[name].to_numpy()
        falls |= values < highest
        highest = np.fmax(highest, values)
    for model, rows in value_counts(table.columns[MODEL].filter(falls)).iter_rows():
        counts.add("Quantiles decrease in {}, which are audited as written", rows, f"{rows:,} of {quoted(model)}")


def _count_partial(table: Table, quantiles: pl.DataFrame, counts: Counts) -> None:
    given = quantiles.select(model=table.columns[MODEL], given=pl.sum_horizontal(pl.all().is_not_null()))
    partial = given.filter(pl.col("given").is_between(1, pl.max("given").over("model") - 1))
    for model, rows in value_counts(partial["model"]).iter_rows():
        counts.add("Quantiles are lacking in {}, which are scored on the others", rows, f"{rows:,} of {quoted(model)}")


def _level_and_roles(table: Table, actual: str, keys: Keys, spec: ImportSpec) -> tuple[float, ImportRoles]:
    """The level is the one that was asked for, or else the nearest to the usual one that most forecasts have."""
    quantiles = quantile_frame(table)

    def ends(level: float) -> list[str]:
        return [quantile_name(end) for end in ends_of(level)]

    def answered(level: float) -> pl.Series:
        return quantiles.select(pl.all_horizontal(pl.col(ends(level)).is_not_null())).to_series()

    sizes = {level: int(answered(level).sum()) for level in levels_among([*map(quantile_in, quantiles.columns)])}
    if not (most := max(sizes.values(), default=0)):
        raise InputError("No forecast that has a true value has both ends of an interval.")
    if spec.level and not sizes.get(spec.level):
        levels = listed([level_text(level) for level, size in sizes.items() if size], "or", 12)
        raise InputError(f"These forecasts have no intervals at the level {spec.level:g}. Choose {levels}.")
    level = spec.level or min(
        (each for each in sizes if 2 * sizes[each] > most), key=lambda each: abs(each - USUAL_LEVEL)
    )
    own = table.without(set(quantiles.columns) - set(ends(level)))
    rows = own.take(np.flatnonzero(answered(level).to_numpy()))
    lower, upper = (target_values(rows, name) for name in ends(level))
    # The model's own column has been taken out, as has any that was dropped from a row for each quantile.
    by = [
        name
        for name in spec.by
        if find_column(name, own.columns) or not known([*MODELS, (spec.model_column or MODEL).casefold()], [name])
    ]
    drop = [name for name in spec.drop if find_column(name, own.columns)]
    named = spec.model_copy(update={"time": keys.time or NONE, "origin": keys.origin or NONE, "by": by, "drop": drop})
    leading = [name for name in (keys.horizon, *keys.series) if name and own.kinds[name] != "ignored"]
    return level, import_roles(own, rows, [actual, *ends(level)], Bounds(lower, upper, lower > upper), named, leading)
