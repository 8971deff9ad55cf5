"""Do the answers hold across the range?"""

import polars as pl

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.figures.intervals import mean_bounds
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.deciles import by_decile, decile_kinds
from coverlens.engine.core.text import DECILE_NAMES, counted, listed, percent
from coverlens.engine.queries.context import RunContext

EXPLANATIONS = {
    "predicted": "Rows in ten equal groups, from the lowest prediction (the interval's midpoint) to the highest.",
    "width": "From the narrowest intervals to the widest. A shortfall on the left means overconfidence.",
    "actual": "These get no verdict. Picking rows by how they turned out gathers the surprises at both ends, so even "
    "perfect 90% intervals often cover only 70% to 80% of the lowest and highest actual values. A dip here is no "
    "fault: judge by the predicted value, which is all that anyone knows in advance.",
    "confidence": "Rows in up to ten equal groups, by the probability of their likeliest class. These get no "
    "verdict: the smallest sets cover unsure rows less, however true the probabilities are.",
    "size": "These get no verdict. An empty set never covers and a full one always does, so sizes differ by nature.",
}


def page(context: RunContext) -> Page:
    deciles = by_decile(context.selection, medians=False)
    kinds = decile_kinds(context.selection)
    if deciles["by"].n_unique() < len(kinds):
        return Page("These rows are too few to show by decile.")
    body = [_section(context, kind, deciles.filter(by=kind), kind == kinds[0]) for kind in kinds]
    is_judged = context.selection.outcomes.judged_rankings
    return Page(_answer(deciles) if is_judged else _described(deciles.filter(by=kinds[0]).to_dicts()), body)


def _described(rows: list[grid.Row]) -> str:
    rows = [row for row in rows if (row["by"], row["range"]) != ("size", "0")] or rows
    low, high, name = *(pick(rows, key=lambda row: row["coverage"]) for pick in (min, max)), DECILE_NAMES[rows[0]["by"]]
    if low["coverage"] == high["coverage"]:
        return (
            f"Coverage is {percent(low['coverage'])} where the {name} is "
            f"{listed([row['range'] for row in rows], 'or', 3)}."
        )
    return (
        f"Coverage runs from {percent(low['coverage'])} where the {name} is {low['range']}, to "
        f"{percent(high['coverage'])} where it is {high['range']}."
    )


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


def _section(context: RunContext, kind: str, deciles: pl.DataFrame, is_first: bool) -> Node:
    rows, is_size, words = deciles.to_dicts(), kind == "size", context.run.words
    title = "Set size" if is_size else f"Decile of {DECILE_NAMES[kind]}"
    explanation = EXPLANATIONS[kind] + (f" {target_legend(context.view)}" if is_first else "")
    links = [context.linked(row["link"]).href if row["link"] else "" for row in rows]
    dots = dot_plot(rows, [str(row["range" if is_size else "decile"]) for row in rows], context.view, links, title)

    def linked(row: grid.Row) -> Node:
        return blocks.link(row["range"], context.linked(row["link"])) if row["link"] else row["range"]

    has_bounds = context.source.can("widths")
    shown = [grid.count_column("decile", "Decile")] * (not is_size)
    shown += [grid.Column("range", "Size" if is_size else "Range", linked, False), grid.COVERAGE, grid.ROWS]
    shown += [grid.verdict_column()] * has_bounds + [grid.ERROR_BAR]
    shown += [grid.amount_column(f"mean_{end}", f"Mean {end}") for end in ("lower", "upper") if has_bounds]
    shown += [grid.mean_size(words)] * (not is_size)
    charts = chart(f"{kind}-coverage", dots, f"Coverage by {title.lower()}")
    if has_bounds:
        bounds = chart(f"{kind}-bounds", mean_bounds(deciles, title), f"Mean bounds by {title.lower()}")
        charts = blocks.side_by_side(charts, bounds)
    files = grid.footer(lambda ending: context.api(f"deciles.{ending}"))
    return blocks.section(f"By {DECILE_NAMES[kind]}", explanation, charts, grid.table(title, rows, shown), files)
