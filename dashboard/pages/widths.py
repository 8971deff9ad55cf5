"""Where is the model unsure?"""

import polars as pl

from dashboard.context import RunContext
from dashboard.figures import intervals
from dashboard.figures.base import chart
from dashboard.ui import blocks, controls
from dashboard.ui import table as grid
from dashboard.ui.blocks import Node, Page
from engine.audit import columns, widths
from engine.text import amount, counted

QUESTION = "Where is the model unsure?"
FEWEST_ROWS = 10
ALIKE = 1.15


def chosen_column(context: RunContext) -> str:
    return context.column("x") or widths.width_axes(context.run)[0]


def table(context: RunContext) -> pl.DataFrame:
    return widths.width_by(context.selection, chosen_column(context))


def page(context: RunContext) -> Page:
    name, target, address = chosen_column(context), context.run.about.target, context.address
    picker = controls.toolbar(controls.select("Width against", "x", widths.width_axes(context.run), name))
    density = widths.density(context.selection, name)
    if density is None:
        return Page(QUESTION, f"None of these rows has both a finite width and a value of {name}.", [picker])
    groups = table(context)
    if groups["median_width"].drop_nulls().is_empty():
        return Page(QUESTION, f"No group of {name} has enough rows to show.", [picker])
    start = grid.page_start(address, groups.height)
    rows = (groups if context.printing else groups.slice(start, grid.PAGE_SIZE)).to_dicts()
    shown = [
        grid.text_column("group", name),
        grid.ROWS,
        grid.amount_column("median_width", "Median width"),
        grid.MEAN_WIDTH,
    ]
    explanation = "Width divided by the true value, for a typical row, from the lowest tenth of values to the highest."
    relative = chart(
        "relative", intervals.relative_widths(widths.relative_width(context.selection), target), explanation
    )
    body = [
        picker,
        blocks.side_by_side(
            _map(context, density, name), blocks.section(f"Width relative to {target}", explanation, relative)
        ),
        blocks.section(
            f"Width by {name}",
            "Width is the upper bound less the lower: the model's own measure of its doubt.",
            grid.table(f"Width by {name}", rows, shown),
            grid.footer(lambda kind: context.api(f"widths.{kind}"), address, groups.height),
        ),
    ]
    return Page(QUESTION, _answer(groups, name), body)


def _map(context: RunContext, density: widths.Density, name: str) -> Node:
    explanation = "The stronger the colour, the more rows."
    if density.outside:
        why = "extreme, missing or rare" if context.rows_withheld else "extreme or missing"
        explanation += f" Off the map: {counted(density.outside, 'row')} with {why} values."
    drawing = intervals.density_map(density, name, is_date=columns.scale_of(context.run, name) == "date")
    return blocks.section(f"Width against {name}", explanation, chart("density", drawing, f"Width against {name}"))


def _answer(groups: pl.DataFrame, name: str) -> str:
    groups = groups.drop_nulls("median_width")
    sizeable = groups.filter(pl.col("n") >= FEWEST_ROWS)
    ranked = (sizeable if sizeable.height > 1 else groups).sort("median_width").to_dicts()
    narrow, wide = ranked[0], ranked[-1]
    if wide["median_width"] <= ALIKE * narrow["median_width"]:
        return f"The intervals are about equally wide whatever the {name}: typically {amount(wide['median_width'])}."
    return (
        f"It is least sure where {name} is {wide['group']}, with intervals typically {amount(wide['median_width'])} "
        f"wide, against {amount(narrow['median_width'])} where it is {narrow['group']}."
    )
