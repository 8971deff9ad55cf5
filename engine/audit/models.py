"""A backtest's models side by side: their weighted interval scores, and their coverage at each level and horizon."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.policy import MATERIAL_SHARE
from coverlens.engine.audit.scores import mean_differs
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.errors import NotApplicableError
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.quantiles import MEDIAN
from coverlens.engine.intervals.weighted_score import PARTS
from coverlens.engine.runs.backtest import Backtest, Picked
from coverlens.engine.runs.columns import groups, is_derived, source_column
from coverlens.engine.runs.filters import matching_elsewhere
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.backtested import Backtested
from coverlens.engine.sources.intervals import sides

LEAST_SHARED = 0.25  # of the most forecasts that any model has


@dataclass(frozen=True)
class Shared:
    """What the compared models have all forecast."""

    rows: dict[str, Ints]
    """Each model's, in one order of the forecasts. The best model comes first."""
    levels: tuple[float, ...]
    parts: Floats


def picked_in(selection: Selection) -> Picked:
    selection.source.require("models", "Comparing models")
    assert isinstance(selection.source, Backtested)
    return selection.source.picked


def backtest_of(selection: Selection) -> Backtest:
    return picked_in(selection).backtest


def best_model(backtest: Backtest, level: float) -> str:
    rows = {model: backtest.rows_of(model) for model, levels in backtest.levels().items() if level in levels}
    return next(iter(shared_forecasts(backtest, rows, level).rows))


def rows_on_view(selection: Selection) -> dict[str, Ints]:
    """Each model's rows under the view's filters. One on the intervals themselves picks forecasts by this model's."""
    backtest, run = backtest_of(selection), selection.run
    whole, masks = backtest.run, []
    for condition in selection.view.filters:
        if (
            not is_derived(run, condition.column)
            and (name := source_column(run, condition.column)) in whole.about.columns
        ):
            masks.append(matching_elsewhere(run, condition, whole.column(name)))
        else:
            own = selection.take(picked_in(selection).rows()[0])
            masks.append(np.isin(backtest.forecasts(), backtest.forecasts()[own], kind="table"))
    kept = np.logical_and.reduce(masks) if masks else None
    found = {model: backtest.rows_of(model) for model in backtest.levels()}
    found = found if kept is None else {model: rows[kept[rows]] for model, rows in found.items()}
    return {model: rows for model, rows in found.items() if len(rows) >= max(1, run.about.smallest_group)}


def shared_forecasts(backtest: Backtest, rows: dict[str, Ints], level: float) -> Shared:
    """A model that would leave the others few forecasts, or no level, in common is not compared."""
    forecasts, levels = backtest.forecasts(), backtest.levels()
    scored = ~np.isnan(backtest.own_parts()[0])
    rows = {model: own[scored[own]] for model, own in rows.items()}
    order = sorted(rows, key=lambda model: (level not in levels[model], -len(rows[model])))
    models, common, common_levels = [], np.ones(len(forecasts), dtype=bool), set(levels[order[0]])
    for model in order:
        has = np.zeros(len(forecasts), dtype=bool)
        has[forecasts[rows[model]]] = True
        if np.count_nonzero(has & common) >= LEAST_SHARED * len(rows[order[0]]) and common_levels & {*levels[model]}:
            models.append(model)
            common, common_levels = has & common, common_levels & {*levels[model]}
    median = backtest.quantiles().get(MEDIAN)
    with_median = median is not None and all(not np.isnan(median[rows[model]]).all() for model in models)
    parts = backtest.parts(tuple(sorted(common_levels)), with_median)
    for model in models:
        common[forecasts[rows[model][np.isnan(parts[0][rows[model]])]]] = False
    kept = {model: rows[model][common[forecasts[rows[model]]]] for model in models}
    kept = {model: own[np.argsort(forecasts[own], kind="stable")] for model, own in kept.items()}
    ranked = sorted(kept.items(), key=lambda each: (parts[:, each[1]].sum(), each[0]))
    return Shared(dict(ranked), tuple(sorted(common_levels)), parts)


def compare_models(selection: Selection) -> pl.DataFrame:
    """The best first. `wis` and its parts are of a model's own forecasts, and the `shared_` ones of those in common."""
    backtest, rows = backtest_of(selection), rows_on_view(selection)
    shared, curves = shared_forecasts(backtest, rows, selection.view.rule.level), _level_counts(selection, rows)
    best, table = next(iter(shared.rows)), []
    enough = len(shared.rows[best]) >= max(1, selection.run.about.smallest_group)
    leader = _selection(selection, best, shared.rows[best], shared.levels[0]) if enough else None
    for model in [*shared.rows, *(each for each in rows if each not in shared.rows)]:
        common = shared.rows.get(model, np.arange(0))[: None if enough else 0]
        own = curves.filter(model=model)
        table.append(
            {"model": model}
            | _scores(backtest.own_parts(), rows[model], "")
            | _scores(shared.parts, common, "shared_")
            | _against(leader, shared, model if len(common) and model != best else None)
            | _at_level(selection, model, rows[model])
            | {
                "spread": (own["coverage"] - own["level"]).mean(),
                "shift": ((own["above"] - own["below"]) / own["n"]).mean(),
            }
        )
    return pl.DataFrame(table, infer_schema_length=None)


def model_summaries(selection: Selection) -> list[dict[str, Any]]:
    curves = by_level(selection)
    return [
        row | {"levels": curves.filter(model=row["model"]).select("level", "n", "covered").to_dicts()}
        for row in compare_models(selection).to_dicts()
    ]


def by_level(selection: Selection) -> pl.DataFrame:
    """`model`, `level`, `n`, `covered`, `below`, `above` and `coverage`."""
    return _level_counts(selection, rows_on_view(selection))


def by_horizon(selection: Selection) -> pl.DataFrame:
    """`model`, `horizon`, `n`, `covered` and `coverage`, at the view's level."""
    backtest, name = backtest_of(selection), selection.run.about.horizon
    if name is None or name not in selection.run.about.columns:
        raise NotApplicableError("These forecasts have no horizon.")
    horizons, side, found = groups(backtest.run, name), _sides(backtest, selection.view.rule.level), []
    for model, rows in rows_on_view(selection).items():
        counts = np.bincount(horizons.codes[rows].astype(np.int64) * 4 + side[rows], minlength=4 * len(horizons.labels))
        sums = counts.reshape(-1, 4)
        found += [
            (model, label, int(own[:3].sum()), int(own[0])) for label, own in zip(horizons.labels, sums, strict=True)
        ]
    table = pl.DataFrame(found, ["model", "horizon", "n", "covered"], orient="row").filter(pl.col("n") > 0)
    return large_groups(table, selection.run.about.smallest_group, within="model").with_columns(
        coverage=pl.col("covered") / pl.col("n")
    )


def _level_counts(selection: Selection, rows: dict[str, Ints]) -> pl.DataFrame:
    backtest = backtest_of(selection)
    found = [
        (model, level, *np.bincount(_sides(backtest, level)[own], minlength=4)[:3].tolist())
        for model, own in rows.items()
        for level in backtest.levels()[model]
    ]
    table = pl.DataFrame(found, ["model", "level", "covered", "below", "above"], orient="row")
    table = table.select(
        "model", "level", pl.sum_horizontal("covered", "below", "above").alias("n"), "covered", "below", "above"
    )
    least = max(1, selection.run.about.smallest_group)
    return table.filter(pl.col("n") >= least).with_columns(coverage=pl.col("covered") / pl.col("n"))


@memoized
def _sides(backtest: Backtest, level: float) -> Ints:
    """Each row's side, and 3 where it has no interval."""
    actual, bounds = backtest.run.actual(), backtest.bounds(level, slice(None))
    return np.where(backtest.answered(level), sides(actual, bounds), np.uint8(3))


def _scores(parts: Floats, rows: Ints, prefix: str) -> dict[str, Any]:
    own = parts.take(rows, axis=1)
    own = own[:, ~np.isnan(own[0])] if np.isnan(own[0]).any() else own
    means = own.mean(axis=1).tolist() if own.size else [None] * len(PARTS)
    figures = {"n": own.shape[1], "wis": sum(means) if own.size else None} | dict(zip(PARTS, means, strict=True))
    return {prefix + key: value for key, value in figures.items()}


def _selection(like: Selection, model: str, rows: Ints, level: float) -> Selection:
    """Those of the backtest's rows that the model has answered, in its own order."""
    backtest = backtest_of(like)
    picked = backtest.picked(model, level, level)
    run, wanted = Run(picked), np.zeros(len(backtest.run.actual()), dtype=bool)
    wanted[rows] = True
    entity = tuple(each for each in like.view.filters if each.column == run.about.entity)
    view = replace(like.view.with_rule(level=level), filters=entity, confirming=False)
    return Selection(run, view, np.flatnonzero(wanted[picked.rows()[0]]))


def _against(leader: Selection | None, shared: Shared, model: str | None) -> dict[str, Any]:
    """How much worse it scores than the best, and the chance of that much by luck."""
    if leader is None or model is None:
        return {"behind": None, "p_value": None}
    best, own = next(iter(shared.rows.values())), shared.rows[model]
    scores, differences = shared.parts[:, best].sum(axis=0), np.zeros(shared.parts.shape[1])
    differences[best] = shared.parts[:, own].sum(axis=0) - scores
    chosen = leader.take(picked_in(leader).rows()[0])
    p_value = mean_differs(leader, differences[chosen], leader.by(None))[1][0] if leader.count else 1
    return {
        "behind": float(differences[best].sum() / scores.sum()) if scores.any() else None,
        "p_value": float(p_value),
    }


def _at_level(selection: Selection, model: str, rows: Ints) -> dict[str, Any]:
    keys, level = ("coverage", "ci_low", "ci_high", "verdict"), selection.view.rule.level
    if level not in backtest_of(selection).levels()[model]:
        return dict.fromkeys(keys)
    own = _selection(selection, model, rows, level)
    if own.count < max(1, selection.run.about.smallest_group):
        return dict.fromkeys(keys)
    figures = coverage.judge([own.tally()], own.view, verdicts.OVERALL_RISK).select(keys).row(0, named=True)
    is_partial = len(rows) - own.count > MATERIAL_SHARE * len(rows)
    return figures | {"verdict": "unclear"} if is_partial and figures["verdict"] == "meets" else figures
