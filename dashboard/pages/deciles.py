"""Do the intervals hold across the range?"""

import polars as pl

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.figures.intervals import mean_bounds
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit import coverage
from coverlens.engine.core.text import DECILE_NAMES, counted, percent
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext

EXPLANATIONS = {
    "predicted": "Rows in ten equal groups, from the lowest prediction (the interval's midpoint) to the highest.",
    "width": "From the narrowest intervals to the widest. A shortfall on the left means overconfidence.",
    "actual": "These get no verdict. Picking rows by how they turned out gathers the surprises at both ends, so even "
    "perfect 90% intervals often cover only 70% to 80% of the lowest and highest actual values. A dip here is no "
    "fault: judge by the predicted value, which is all that anyone knows in advance.",
}
COLUMNS = (
    grid.COVERAGE,
    grid.ROWS,
    grid.verdict_column(),
    grid.ERROR_BAR,
    grid.amount_column("mean_lower", "Mean lower"),
    grid.amount_column("mean_upper", "Mean upper"),
    grid.MEAN_WIDTH,
)


def page(context: RunContext) -> Page:
    deciles = tables.deciles(context)
    if deciles["by"].n_unique() < len(coverage.DECILES):
        return Page("These rows are too few to show by decile.")
    body = [_section(context, kind, deciles.filter(by=kind)) for kind in coverage.DECILES]
    return Page(_answer(deciles), body)


def _answer(deciles: pl.DataFrame) -> str:
    short = deciles.filter(verdict="short").sort("coverage").to_dicts()
    if short:
        worst = short[0]
        return (
            f"No: coverage is short in {counted(len(short), 'decile')}, and falls to {percent(worst['coverage'])} "
            f"where the {DECILE_NAMES[worst['by']]} is {worst['range']}."
        )
    judged = deciles.filter(pl.col("verdict").is_not_null())
    span = f"coverage runs from {percent(min(judged['coverage']))} to {percent(max(judged['coverage']))}"
    if unclear := judged.filter(verdict="unclear").height:
        return f"No decile is shown to fall short: {span}, with too few rows to tell in {unclear} of {judged.height}."
    return f"Yes: across the deciles of predicted value and of width, {span}."


def _section(context: RunContext, kind: str, deciles: pl.DataFrame) -> Node:
    rows, title = deciles.to_dicts(), f"Decile of {DECILE_NAMES[kind]}"
    explanation = EXPLANATIONS[kind] + (f" {target_legend(context.view)}" if kind == "predicted" else "")
    links = [context.linked(row["link"]).href if row["link"] else "" for row in rows]
    dots = dot_plot(rows, [str(row["decile"]) for row in rows], context.view, links, title)

    def linked(row: grid.Row) -> Node:
        return blocks.link(row["range"], context.linked(row["link"])) if row["link"] else row["range"]

    shown = [grid.count_column("decile", "Decile"), grid.Column("range", "Range", linked, False), *COLUMNS]
    charts = blocks.side_by_side(
        chart(f"{kind}-coverage", dots, f"Coverage by {title.lower()}"),
        chart(f"{kind}-bounds", mean_bounds(deciles, title), f"Mean bounds by {title.lower()}"),
    )
    files = grid.footer(lambda ending: context.api(f"deciles.{ending}"))
    return blocks.section(f"By {DECILE_NAMES[kind]}", explanation, charts, grid.table(title, rows, shown), files)
