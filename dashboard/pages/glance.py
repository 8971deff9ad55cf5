"""The Overview's small charts: coverage by each audited column, and by decile."""

import math

import polars as pl

from coverlens.dashboard.figures.base import Figure, chart, target_legend
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.pages.subgroups import group_linker
from coverlens.dashboard.ui import blocks, html
from coverlens.dashboard.ui.blocks import Node
from coverlens.dashboard.ui.table import Row
from coverlens.engine.audit.coverage import ALL_AUDITED
from coverlens.engine.audit.results import Summary
from coverlens.engine.audit.small_groups import with_pool
from coverlens.engine.core.address import Address
from coverlens.engine.core.text import counted, rough_share
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.tables import known_first
from coverlens.engine.runs import columns

MOST_COLUMNS = 5
MOST_LINES = 7
HEIGHT = 200
LETTERS_ON_AN_AXIS = 24


def glance(context: RunContext, summary: Summary) -> Node:
    groups = pl.DataFrame(summary.groups, infer_schema_length=None)
    tables = groups.partition_by("column", maintain_order=True) if groups.height else []
    if len(tables) > MOST_COLUMNS:
        tables.sort(key=lambda table: "short" not in table["verdict"])
    deciles = [row for row in summary.deciles if row["by"] == "predicted"]
    panels = [_column(context, number, table) for number, table in enumerate(tables[:MOST_COLUMNS])]
    panels += [_deciles(context, deciles)] if len(deciles) > 1 else []
    more = len(tables) - MOST_COLUMNS
    others = blocks.link(
        f"{counted(more, 'more column')} on Subgroups", context.page("subgroups").changed(by=ALL_AUDITED)
    )
    legend = f"● meets, ○ too few rows to tell, ◆ short. {target_legend(context.view)}"
    content = html.Div(panels, className="glance"), blocks.actions(others) if more > 0 else None
    return blocks.section("At a glance", legend, *content) if panels else None


def _column(context: RunContext, number: int, table: pl.DataFrame) -> Node:
    name = table["column"][0]
    lines, pool = with_pool(context.selection, table)
    is_ordered = columns.groups(context.run, name).ordered
    # A pool has no place on an ordered axis.
    chosen = known_first(lines.sort(pl.col("verdict") == "short", "n", descending=True).head(MOST_LINES))
    rows = [row for row in lines.to_dicts() if not row.get("pooled")] if is_ordered else chosen.to_dicts()
    linker = group_linker(context, pool)
    links = [target.href if (target := linker(row)) else "" for row in rows]
    drawing = dot_plot(rows, [row["group"] for row in rows], context.view, links, name if is_ordered else None)
    undrawn = table.height - sum(len(pool.condition.values) if pool and row.get("pooled") else 1 for row in rows)
    rest = f" {counted(undrawn, 'other group')} not drawn." if undrawn else ""
    caption = _vouched(table.to_dicts(), context.selection.count) + rest
    return _panel(
        f"glance-{number}",
        name,
        context.page("classes") if columns.is_class(context.run, name) else context.page("subgroups").changed(by=name),
        drawing,
        caption,
    )


def _deciles(context: RunContext, rows: list[Row]) -> Node:
    links = [context.linked(row["link"]).href if row["link"] else "" for row in rows]
    drawing = dot_plot(rows, [str(row["decile"]) for row in rows], context.view, links, "Decile")
    caption = _vouched(rows, context.selection.count)
    return _panel("glance-deciles", "Decile of predicted value", context.page("deciles"), drawing, caption)


def _vouched(rows: list[Row], count: int) -> str:
    shares = {key: sum(row["n"] for row in rows if row["verdict"] == key) / count for key in ("meets", "short")}
    short = f", and {rough_share(shares['short'])} in short ones" if shares["short"] else ""
    return f"{rough_share(shares['meets']).capitalize()} of rows are in groups that meet{short}."


def _panel(key: str, title: str, page: Address, drawing: Figure, caption: str) -> Node:
    layout = drawing["layout"] | {"height": HEIGHT, "showlegend": False, "margin": {"l": 4, "r": 14, "t": 8, "b": 4}}
    for axis in ("xaxis", "yaxis"):
        untitled = {key: value for key, value in layout[axis].items() if key != "title"}
        layout[axis] = untitled | {"nticks": 4, "tickfont": {"size": 11}, "tickangle": 0}
    if names := layout["yaxis"].get("ticktext"):
        layout["yaxis"]["ticktext"] = [name if len(name) <= 16 else name[:15] + "…" for name in names]
    if names := layout["xaxis"].get("ticktext"):
        step = math.ceil(len(names) * (max(map(len, names)) + 1) / LETTERS_ON_AN_AXIS)
        layout["xaxis"] |= {key: layout["xaxis"][key][::step] for key in ("tickvals", "ticktext")}
    picture = chart(key, drawing | {"layout": layout}, f"Coverage by {title}")
    return html.Div([html.H3(blocks.link(title, page)), picture, html.P(caption, className="terms")])
