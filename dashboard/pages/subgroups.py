"""For whom do they fail?"""

from dataclasses import replace

import polars as pl

from dashboard.address import Address
from dashboard.context import RunContext
from dashboard.figures import coverage as figures
from dashboard.figures.base import chart, target_legend
from dashboard.ui import blocks, controls
from dashboard.ui import table as grid
from dashboard.ui.blocks import Node, Page
from dashboard.wording import VERDICT_WORDS
from engine.audit import columns, coverage
from engine.audit.filters import Filter
from engine.audit.grouping import OTHER
from engine.text import NO_VALUE, counted, listed, percent

VERDICTS = ("short", "unclear", "meets")
TO_SETTLE = grid.Column(
    "rows_to_settle",
    "Rows to settle",
    lambda row: f"about {row['rows_to_settle']:,}" if row["rows_to_settle"] else NO_VALUE,
    hint="how many rows in all would give a verdict, if the group's coverage stayed as it is",
)


def chosen_column(context: RunContext) -> str:
    about = context.run.about
    return context.column("by") or next(iter([*about.audited, *about.columns]))


def table(context: RunContext) -> pl.DataFrame:
    return _arranged(context, _groups(context))


def page(context: RunContext) -> Page:
    name, cross = chosen_column(context), context.column("cross")
    groups = _groups(context)
    arranged = _arranged(context, groups)
    start = grid.page_start(context.address, arranged.height)
    rows = (arranged if context.printing else arranged.slice(start, grid.PAGE_SIZE)).to_dicts()
    group = grid.Column("group", name, lambda row: blocks.link(row["group"], _filtered(context, row)), is_number=False)
    shown = [group, *([grid.text_column("cross_group", cross)] if cross else []), grid.COVERAGE, grid.ROWS]
    shown += [grid.verdict_column(), grid.ERROR_BAR, *grid.MISSES, grid.MEAN_WIDTH, grid.SCORE, TO_SETTLE]
    title = f"Coverage by {name}" + (f" and {cross}" if cross else "")
    content = [
        _picture(context, groups, arranged, rows, title),
        grid.table(title, rows, shown, context.address),
        grid.footer(lambda kind: context.api(f"subgroups.{kind}"), context.address, arranged.height),
    ]
    explanation = _explanation(context, groups)
    panel = blocks.section(title, explanation, *content) if rows else blocks.notice("No group has that verdict.")
    body = [_toolbar(context, name, cross, groups), evidence_notice(context), panel]
    return Page("For whom do they fail?", _answer(groups, f"{name} and {cross}" if cross else name), body)


def evidence_notice(context: RunContext) -> Node:
    if not context.view.out_of_fold:
        return None
    return blocks.notice(
        "Out-of-fold rows are included. Each training row is judged by the models that did not see it, calibrated on "
        "the other folds. Their intervals are a little tighter than the held-out ones, so coverage can read lower."
    )


def _groups(context: RunContext) -> pl.DataFrame:
    name, cross = chosen_column(context), context.column("cross")
    selection = context.selection
    return coverage.by_two_columns(selection, name, cross) if cross else coverage.by_columns(selection, [name])


def _is_ordered(context: RunContext) -> bool:
    return not context.column("cross") and columns.groups(context.run, chosen_column(context)).ordered


def _arranged(context: RunContext, groups: pl.DataFrame) -> pl.DataFrame:
    address = context.address
    if show := address.choice("show", VERDICTS):
        groups = groups.filter(verdict=show)
    if not _is_ordered(context):
        groups = groups.sort(pl.col("verdict").ne_missing("short"), "coverage", -pl.col("n"), maintain_order=True)
    elif address.get("sort") == "group":  # numbers and dates sort by value, not as text
        return groups.reverse() if grid.is_descending(address) else groups
    return grid.sorted_by_address(groups, address)


def _filtered(context: RunContext, row: grid.Row) -> Address:
    """The rows of one group or cell. In a cell, “(other)” is not the column's own, so it cannot be a filter."""
    pairs = [
        (row["column"], row["group"]),
        *([(row["cross_column"], row["cross_group"])] if "cross_group" in row else []),
    ]
    current = {condition.column: condition for condition in context.view.filters}
    kept = [
        replace(current.get(name, Filter(name)), values=(label,))
        for name, label in pairs
        if label != OTHER or len(pairs) == 1
    ]
    return context.page().filtered(kept).changed(evidence=context.address.get("evidence"))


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
        text = f"Each cell is its coverage: ● meets, ○ too few rows to tell, ◆ short.{click}"
    if groups.filter(pl.col("verdict") == "unclear", pl.col("ci_high") < context.view.rule.level).height:
        text += " Among many groups a few bars miss the promise by luck, so that alone does not make one short."
    return text


def _picture(
    context: RunContext, groups: pl.DataFrame, arranged: pl.DataFrame, rows: list[grid.Row], title: str
) -> Node:
    name, cross = chosen_column(context), context.column("cross")
    if cross:
        rows = groups.to_dicts()
        down = groups["group"].unique(maintain_order=True).to_list()
        present = set(groups["cross_group"])
        across = [
            label for label in dict.fromkeys([*columns.groups(context.run, cross).labels, OTHER]) if label in present
        ]
        drawing = figures.grid(rows, down, across, [_filtered(context, row).href for row in rows])
        return blocks.wide(chart("grid", drawing, title), 140 + 64 * len(across))
    if ordered := _is_ordered(context):
        rows = groups.filter(pl.col("group").is_in(arranged["group"].implode())).to_dicts()
    rows = rows if ordered else rows[: grid.PAGE_SIZE]
    links = [_filtered(context, row).href for row in rows]
    drawing = figures.dot_plot(rows, [row["group"] for row in rows], context.view, links, name if ordered else None)
    return chart("groups", drawing, title)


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
        None if context.run.imported else controls.switch("Evidence", evidence),
    )
