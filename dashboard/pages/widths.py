"""Where is the model unsure?"""

import polars as pl

from coverlens.dashboard.figures import intervals
from coverlens.dashboard.figures.base import chart
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit import widths
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.text import amount, counted
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns

FEWEST_ROWS = 10
ALIKE = 1.15


def page(context: RunContext) -> Page:
    context.source.require("widths", "The page of widths")
    name, target, address = tables.width_column(context), context.run.about.target, context.address
    picker = controls.toolbar(controls.select("Width against", "x", widths.width_axes(context.run), name))
    density = widths.density(context.selection, name)
    if density is None:
        return Page(f"None of these rows has both a finite width and a value of {name}.", [picker])
    groups = tables.widths(context)
    if groups["median_width"].drop_nulls().is_empty():
        return Page(f"No group of {name} has enough rows to show.", [picker])
    start = address.page_start(groups.height)
    rows = (groups if context.printing else groups.slice(start, PAGE_SIZE)).to_dicts()
    shown = [
        grid.text_column("group", name),
        grid.ROWS,
        grid.amount_column("median_width", "Median width"),
        grid.mean_size(context.run.words),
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
    return Page(_answer(groups, name), body)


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
