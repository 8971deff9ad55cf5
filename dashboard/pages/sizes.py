"""Where is a classifier unsure?"""

import polars as pl

from coverlens.dashboard.figures.base import chart
from coverlens.dashboard.figures.classes import mean_size_bars, size_bars
from coverlens.dashboard.pages.subgroups import group_linker
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.deciles import cut_deciles, judge_deciles
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.text import amount, is_among, percent
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns

FEWEST_ROWS = 10
ALIKE = 1.1


def page(context: RunContext) -> Page:
    name, groups, about = tables.size_column(context), tables.sizes(context), context.run.about
    rows = (
        groups if context.printing else groups.slice(context.address.page_start(groups.height), PAGE_SIZE)
    ).to_dicts()
    links = [address.href if address else "" for address in map(group_linker(context, None), rows)]
    shown = [grid.text_column("group", name), grid.ROWS, grid.mean_size(context.run.words)]
    shown += [
        grid.percent_column("empty_share", "Empty"),
        grid.percent_column("single_share", "One class"),
        grid.COVERAGE,
    ]
    names = list(dict.fromkeys([*about.audited, *columns.groupable(about.columns)]))
    by_group = blocks.section(
        f"Size by {name}",
        "The more classes a set holds, the less sure the model is.",
        controls.toolbar(controls.select("Size by", "x", names, name)),
        chart("group-sizes", mean_size_bars(rows[:PAGE_SIZE], links[:PAGE_SIZE]), f"Mean size by {name}"),
        grid.table(f"Size by {name}", rows, shown),
        grid.footer(lambda kind: context.api(f"sizes.{kind}"), context.address, groups.height),
    )
    return Page(_answer(context, groups, name), [size_section(context), by_group])


def size_section(context: RunContext) -> Node:
    selection = context.selection
    table = judge_deciles(selection, cut_deciles(selection, ["size"]))
    rows = large_groups(table, context.run.about.smallest_group).to_dicts()
    links = [context.linked(row["link"]).href if row["link"] else "" for row in rows]
    explanation = "One class is a plain answer, several are doubt, and an empty set is a miss."
    return blocks.section("How large the sets are", explanation, chart("sizes", size_bars(rows, links), explanation))


def _answer(context: RunContext, groups: pl.DataFrame, name: str) -> str:
    overall = context.selection.widths().row(0, named=True)
    text = (
        f"A set holds {amount(overall['mean_size'])} classes on average: {percent(overall['single_share'])} hold "
        f"one, and {percent(overall['empty_share'])} are empty."
    )
    ranked = groups.filter(pl.col("n") >= FEWEST_ROWS).sort("mean_size").to_dicts()
    if len(ranked) < 2 or ranked[-1]["mean_size"] <= ALIKE * ranked[0]["mean_size"]:
        return text
    small, large = ranked[0], ranked[-1]
    return (
        f"{text} They are largest where {is_among(name, [large['group']])}, at {amount(large['mean_size'])}, against "
        f"{amount(small['mean_size'])} where it is {small['group']}."
    )
