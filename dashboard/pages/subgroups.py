"""For whom do they fail?"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from coverlens.dashboard.figures import coverage as figures
from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit import coverage
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.wording import VERDICT_WORDS
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import NO_VALUE, counted, listed, percent
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.tables import VERDICTS
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import OTHER

MOST_LINKED_VALUES = 60
LONGEST_CHART_LINK = 200  # a grid has up to 288 of them
TO_SETTLE = grid.Column(
    "rows_to_settle",
    "Rows to settle",
    lambda row: f"about {row['rows_to_settle']:,}" if row["rows_to_settle"] else NO_VALUE,
    hint="how many rows in all would give a verdict, if the group's coverage stayed as it is",
)


def page(context: RunContext) -> Page:
    name, cross = tables.subgroup_column(context), context.column("cross")
    groups = tables.all_subgroups(context)
    if groups.is_empty():
        return Page("No group here has enough rows to show.", [_toolbar(context, name, cross, groups)])
    arranged = tables.arranged(context, groups)
    start = context.address.page_start(arranged.height)
    rows = (arranged if context.printing else arranged.slice(start, PAGE_SIZE)).to_dicts()
    axes = coverage.grid_axes(context.selection, name, cross) if cross else []
    linker = _linker(context, axes)

    def linked(row: grid.Row) -> Node:
        return blocks.link(row["group"], address) if (address := linker(row)) else row["group"]

    group = grid.Column("group", name, linked, is_number=False)
    shown = [group, *([grid.text_column("cross_group", cross)] if cross else []), grid.COVERAGE, grid.ROWS]
    shown += [grid.verdict_column(), grid.ERROR_BAR, *grid.MISSES, grid.MEAN_WIDTH, grid.SCORE, TO_SETTLE]
    title = f"Coverage by {name}" + (f" and {cross}" if cross else "")
    content = [
        _picture(context, groups, rows, axes, title),
        grid.table(title, rows, shown, context.address),
        grid.footer(lambda kind: context.api(f"subgroups.{kind}"), context.address, arranged.height),
    ]
    explanation = _explanation(context, groups)
    panel = blocks.section(title, explanation, *content) if rows else blocks.notice("No group has that verdict.")
    body = [_explained(context, name, groups), _toolbar(context, name, cross, groups), panel]
    return Page(_answer(groups, f"{name} and {cross}" if cross else name), body)


def _explained(context: RunContext, name: str, groups: pl.DataFrame) -> Node:
    """Says so if groups here are short only because they hold part of a worse finding."""
    if "cross_group" in groups or not groups.filter(verdict="short").height:
        return None
    sentences = []
    for finding in summarise(context.selection, group_widths=False).findings:
        inside = [each.conditions[0] for each in finding.includes if each.kind == "group" and each.conditions]
        if finding.brief and (labels := [each.values[0] for each in inside if each.column == name]):
            sentences.append(f"The shortfall of {listed(labels)} comes from the rows where {finding.brief}.")
    return blocks.notice(" ".join(sentences)) if sentences else None


def _linker(context: RunContext, axes: coverage.GridAxes) -> Callable[[grid.Row], Address | None]:
    """Gives the address of a group's or a cell's rows; None for a cell that merges too many groups to list."""
    name, cross = tables.subgroup_column(context), context.column("cross")
    members = [axis[1] for axis in axes]
    current, overview = {condition.column: condition for condition in context.view.filters}, context.page()

    def address(row: grid.Row) -> Address | None:
        values = {name: (row["group"],)}
        if cross:
            values = {name: members[0][row["group"]], cross: members[1][row["cross_group"]]}
        labels = [label for own in values.values() for label in own]
        if len(labels) > MOST_LINKED_VALUES or (cross and context.rows_withheld and OTHER in labels):
            return None
        return overview.filtered(replace(current.get(key, Filter(key)), values=own) for key, own in values.items())

    return address


def _label(row: grid.Row) -> str:
    return f"{row['group']} with {row['cross_group']}" if "cross_group" in row else row["group"]


def _answer(groups: pl.DataFrame, subject: str) -> str:
    if groups["verdict"].has_nulls():
        return f"Groups of {subject} select on the outcome, so they get no verdict: even perfect intervals would vary."
    short, unclear, meets = (groups.filter(verdict=verdict) for verdict in VERDICTS)
    parts = [f"{counted(meets.height, 'group meets', 'groups meet')} the promise"] if meets.height else []
    parts += [f"{counted(unclear.height, 'group has', 'groups have')} too few rows to tell"] if unclear.height else []
    rest = " and ".join(parts)
    if not short.height:
        return f"By {subject}, none is shown to fall short: {rest}."
    named = [f"{_label(row)} ({percent(row['coverage'])})" for row in short.sort("coverage").to_dicts()]
    return f"By {subject}, they fall short for {listed(named, most=4)}." + (f" Of the rest, {rest}." if rest else "")


def _explanation(context: RunContext, groups: pl.DataFrame) -> str:
    click = "" if context.printing else " Click one to filter by it."
    text = f"Each dot is a group, with its error bar.{click} {target_legend(context.view)}"
    if "cross_group" in groups:
        text = (
            f"Each cell is its coverage: ● meets, ○ too few rows to tell, ◆ short.{click} To fit the grid, "
            "neighbouring values merge, and rare labels become (other)."
        )
    elif context.printing and not tables.has_order(context) and groups.height > PAGE_SIZE:
        text += f" The chart has the first {PAGE_SIZE} groups, and the table all."
    if groups.filter(pl.col("verdict") == "unclear", pl.col("ci_high") < context.view.rule.level).height:
        text += " Among many groups a few bars miss the promise by luck, so that alone does not make one short."
    return text


def _picture(
    context: RunContext, groups: pl.DataFrame, rows: list[grid.Row], axes: coverage.GridAxes, title: str
) -> Node:
    """A grid, or ordered groups, are drawn whole; other groups as on this page of the table."""
    name, cross, linker = tables.subgroup_column(context), context.column("cross"), _linker(context, axes)
    if cross or tables.has_order(context):
        show = context.address.get("show")
        rows = (groups.filter(verdict=show) if show and not cross else groups).to_dicts()
    else:
        rows = rows[:PAGE_SIZE]
    hrefs = (address.href if address else "" for address in map(linker, rows))
    links = [href if len(href) < LONGEST_CHART_LINK or not cross else "" for href in hrefs]
    if cross:
        down, across = (axis.labels for axis, _ in axes)
        return blocks.wide(chart("grid", figures.grid(rows, down, across, links), title), 140 + 64 * len(across))
    labels = [row["group"] for row in rows]
    return chart(
        "groups",
        figures.dot_plot(rows, labels, context.view, links, name if tables.has_order(context) else None),
        title,
    )


def _toolbar(context: RunContext, name: str, cross: str | None, groups: pl.DataFrame) -> Node:
    address, about = context.address, context.run.about
    names = list(dict.fromkeys([*about.audited, *columns.groupable(about.columns)]))
    show, more = address.get("show"), context.view.out_of_fold
    counts = {verdict: groups.filter(verdict=verdict).height for verdict in VERDICTS}
    verdicts = [("All", address.changed(show=None), not show)] + [
        (f"{'Unclear' if v == 'unclear' else VERDICT_WORDS[v]} {counts[v]:,}", address.changed(show=v), show == v)
        for v in VERDICTS
    ]
    evidence = [
        ("Held-out", address.changed(evidence=None), not more),
        ("Add out-of-fold rows", address.changed(evidence="all"), more),
    ]
    return controls.toolbar(
        controls.select("Group by", "by", names, name),
        controls.select("Cross with", "cross", [n for n in names if n != name], cross, "Nothing", clearable=True),
        controls.switch("Show", verdicts),
        controls.switch("Evidence", evidence) if context.source.can("folds") else None,
    )
