"""Which model should we use?"""

from coverlens.dashboard.figures import models as figures
from coverlens.dashboard.figures.base import chart
from coverlens.dashboard.figures.timeline import fan_chart
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.fan import series_names
from coverlens.engine.audit.models import backtest_of
from coverlens.engine.audit.wording import LUCK, choice_of_model
from coverlens.engine.core.address import Address
from coverlens.engine.core.names import find_column
from coverlens.engine.core.text import NO_VALUE, counted, level_text, listed
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns
from coverlens.engine.runs.clock import has_clock

MOST_BARS = 25
MOST_SERIES = 500
MOST_DATES = 150
PART_COLUMNS = (
    ("wis", "Score", "the weighted interval score, which is lower for better forecasts"),
    ("dispersion", "Width", "its part from the intervals' width"),
    ("overprediction", "Too high", "from over-prediction"),
    ("underprediction", "Too low", "from under-prediction"),
)


def page(context: RunContext) -> Page:
    if not (rows := tables.models(context).to_dicts()):
        return Page("No model has enough forecasts on view to show.")
    own = context.run.about.model
    drawn = sorted((row["model"] for row in rows), key=lambda model: model != own)[: figures.MOST_LINES]
    curves = blocks.side_by_side(_levels(context, drawn, len(rows)), _horizons(context, drawn))
    return Page(choice_of_model(rows), [_scores(context, rows), curves, _series(context), _own(context, rows)])


def _model_column(context: RunContext) -> grid.Column:
    def cell(row: grid.Row) -> Node:
        return blocks.link(row["model"], _opening(context, row))

    return grid.Column("model", "Model", cell, False)


def _opening(context: RunContext, row: grid.Row) -> Address:
    """A model that lacks this level opens at its own."""
    return context.page().changed({} if row["verdict"] else {"level": None}, model=row["model"])


def _scores(context: RunContext, rows: list[grid.Row]) -> Node:
    shared = [row for row in rows if row["shared_n"]]
    if not shared[1:]:
        return None

    def behind(row: grid.Row) -> str:
        if row["behind"] is None:
            return "Best" if row is shared[0] else NO_VALUE
        return f"{row['behind']:+.1%}, {'clearly' if row['p_value'] <= LUCK else 'could be luck'}"

    explanation = f"On the {counted(shared[0]['shared_n'], 'forecast')} and the levels that these models share."
    if apart := [row["model"] for row in rows if not row["shared_n"]]:
        explanation += f" Too little is shared with {listed(apart)}."
    bars = figures.score_bars(
        shared[:MOST_BARS], "shared_", [_opening(context, row).href for row in shared[:MOST_BARS]]
    )
    shown = [_model_column(context), *(grid.amount_column(f"shared_{key}", *words) for key, *words in PART_COLUMNS)]
    shown.insert(2, grid.Column("behind", "Behind the best", behind, False))
    return blocks.section(
        "Side by side",
        explanation,
        chart("scores", bars, "Each model's weighted interval score, in its three parts"),
        grid.table("Shared forecasts", shared, shown),
    )


def _levels(context: RunContext, drawn: list[str], count: int) -> Node:
    explanation = "On or above the dashed line is a promise kept."
    explanation += f" {len(drawn)} of the {count} models are drawn." * (len(drawn) < count)
    drawing = chart(
        "levels", figures.promise_lines(tables.model_levels(context), drawn), "Promised against observed coverage"
    )
    return blocks.section(
        "At every level", explanation, drawing, grid.footer(lambda kind: context.api(f"levels.{kind}"))
    )


def _horizons(context: RunContext, drawn: list[str]) -> Node:
    if context.run.about.horizon not in context.run.about.columns:
        return None
    table, whole = tables.model_horizons(context), backtest_of(context.selection).run
    labels = [each for each in columns.groups(whole, str(whole.about.horizon)).labels if each in table["horizon"]]
    if not labels[1:]:
        return None
    drawing = chart("horizons", figures.horizon_lines(table, drawn, labels, context.view), "Coverage by horizon")
    explanation = f"Coverage of the {level_text(context.view.rule.level)} intervals."
    return blocks.section("By horizon", explanation, drawing, grid.footer(lambda kind: context.api(f"horizons.{kind}")))


def _series(context: RunContext) -> Node:
    if context.rows_withheld or not has_clock(context.run):
        return None
    table, names, about = tables.series(context).tail(MOST_DATES), series_names(context.selection), context.run.about
    chosen = find_column(context.address.get("series") or names[0], names) or names[0]
    picker = controls.select("Series", "series", names, chosen, style="wide")
    picker = controls.text_box("Series", "series", chosen) if len(names) > MOST_SERIES else picker
    explanation = (
        f"{about.model}'s latest forecast for each of the last {counted(table.height, 'date')}, of which "
        f"{(~table['covered']).sum():,} missed."
    )
    explanation += f" Filter by {about.horizon} to see those from further back." * bool(about.horizon)
    return blocks.section(
        f"One series: {chosen}" if chosen else "The series",
        explanation,
        controls.toolbar(picker) if names[1:] else None,
        chart("fan", fan_chart(table, about.target, context.view.rule.level), "Intervals and true values over time"),
        grid.footer(lambda kind: context.api(f"series.{kind}")),
    )


def _own(context: RunContext, rows: list[grid.Row]) -> Node:
    level = level_text(context.view.rule.level)
    shown = [
        _model_column(context),
        grid.count_column("n", "Forecasts"),
        grid.verdict_column(title=f"Overall, at {level}"),
        grid.COVERAGE,
    ]
    shown += [grid.amount_column(key, *words) for key, *words in PART_COLUMNS]
    explanation = "Scores compare only where the models forecast the same things." if rows[1:] else None
    return blocks.section(
        "On all its own forecasts",
        explanation,
        grid.table("Models", rows, shown),
        grid.footer(lambda kind: context.api(f"models.{kind}")),
    )
