"""For whom do they fail?"""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from coverlens.dashboard.figures import coverage as figures
from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit import coverage
from coverlens.engine.audit.small_groups import IS_SMALL, SMALL_GROUP, Pool, with_pool
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.wording import VERDICT_WORDS
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import NO_VALUE, counted, listed, percent, rough_share
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.queries.tables import VERDICTS
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import OTHER

type Linker = Callable[[grid.Row], Address | None]
TO_SETTLE = grid.Column(
    "rows_to_settle",
    "Rows to settle",
    lambda row: f"about {row['rows_to_settle']:,}" if row["rows_to_settle"] else NO_VALUE,
    hint="how many rows in all would give a verdict, if the group's coverage stayed as it is",
)


def page(context: RunContext) -> Page:
    name, address = tables.subgroup_column(context), context.address
    is_all = name == coverage.ALL_AUDITED
    cross, groups = None if is_all else context.column("cross"), tables.all_subgroups(context)
    toolbar = _toolbar(context, name, cross, groups)
    if groups.is_empty():
        return Page("No group here has enough rows to show.", [toolbar])
    lines, pool = (groups, None) if is_all or cross or address.get("show") else with_pool(context.selection, groups)
    arranged = tables.arranged(context, lines)
    start = address.page_start(arranged.height)
    rows = arranged.slice(start, PAGE_SIZE).to_dicts()
    axes = coverage.grid_axes(context.selection, name, cross) if cross else []
    linker = group_linker(context, pool, axes)

    def linked(row: grid.Row) -> Node:
        label = _label(row, is_all) if is_all else row["group"]
        text = blocks.link(label, target) if (target := linker(row)) else label
        opener = blocks.link("list", address.changed(show="small"), "quiet screen-only")
        return html.Span([text, " · ", opener]) if row.get("pooled") else text

    subject = "every audited column" if is_all else f"{name} and {cross}" if cross else name
    shown = [grid.Column("group", "Group" if is_all else name, linked, is_number=False)]
    shown += [*([grid.text_column("cross_group", cross)] if cross else []), grid.COVERAGE, grid.ROWS]
    shown += [
        grid.verdict_column(),
        grid.ERROR_BAR,
        *grid.misses(context.run.words),
        grid.mean_size(context.run.words),
        grid.score(context.run.words),
        TO_SETTLE,
    ]
    title = f"Coverage by {subject}"
    if context.printing:  # the pooled line, and then its members
        rows = arranged.to_dicts() + (groups.filter(IS_SMALL).to_dicts() if pool else [])
    content = [
        _picture(context, groups if cross else lines, rows[: min(PAGE_SIZE, arranged.height)], axes, linker, title),
        grid.table(title, rows, shown, address),
        grid.footer(lambda kind: context.api(f"subgroups.{kind}"), address, arranged.height),
    ]
    explanation = _explanation(context, lines, pool)
    panel = blocks.section(title, explanation, *content) if rows else blocks.notice("No group has that verdict.")
    return Page(_answer(groups, subject, is_all), [_explained(context, name, groups), toolbar, panel])


def group_linker(context: RunContext, pool: Pool | None, axes: coverage.GridAxes | tuple[()] = ()) -> Linker:
    """Gives the address of the rows of a group, a pool or a cell. None if that would name groups too small to show."""

    def address(row: grid.Row) -> Address | None:
        if pool and row.get("pooled"):
            return context.narrowed(pool.condition)
        if not axes:
            return context.narrowed(Filter(row["column"], (row["group"],)))
        cell = (
            Filter(row["column"], axes[0][1][row["group"]]),
            Filter(row["cross_column"], axes[1][1][row["cross_group"]]),
        )
        is_withheld = context.rows_withheld and any(OTHER in each.values for each in cell)
        return None if is_withheld else context.narrowed(*cell)

    return address


def _explained(context: RunContext, name: str, groups: pl.DataFrame) -> Node:
    """Says so if groups here are short only because they hold part of a worse finding."""
    if "cross_group" in groups or not groups.filter(verdict="short").height:
        return None
    sentences = []
    for finding in summarise(context.selection, group_widths=False).findings:
        inside = [each.conditions[0] for each in finding.includes if each.kind == "group" and each.conditions]
        inside = [each for each in inside if len(each.values) == 1]
        if finding.brief and (labels := [each.values[0] for each in inside if each.column == name]):
            sentences.append(f"The shortfall of {listed(labels)} comes from the rows where {finding.brief}.")
    return blocks.notice(" ".join(sentences)) if sentences else None


def _label(row: grid.Row, with_column: bool) -> str:
    if "cross_group" in row:
        return f"{row['group']} with {row['cross_group']}"
    return f"{row['column']}: {row['group']}" if with_column else row["group"]


def _answer(groups: pl.DataFrame, subject: str, is_all: bool) -> str:
    if groups["verdict"].has_nulls():
        return f"Groups of {subject} select on the outcome, so they get no verdict: even a perfect model's would vary."
    short, unclear, meets = (groups.filter(verdict=verdict) for verdict in VERDICTS)

    def part(some: pl.DataFrame, one: str, several: str, rest: str) -> list[str]:
        rows = "" if is_all else f", with {rough_share(sum(some['n']) / sum(groups['n']))} of the rows,"
        return [f"{counted(some.height, 'group')}{rows} {one if some.height == 1 else several} {rest}"] * bool(
            some.height
        )

    rest = "; ".join(part(meets, "meets", "meet", "the promise") + part(unclear, "has", "have", "too few rows to tell"))
    named = [f"{_label(row, is_all)} ({percent(row['coverage'])})" for row in short.sort("coverage").to_dicts()]
    lead = f"they fall short for {listed(named, most=4)}" if named else "none is shown to fall short"
    return f"By {subject}, {lead}." + f" {rest}." * bool(rest)


def _explanation(context: RunContext, groups: pl.DataFrame, pool: Pool | None) -> str:
    click = "" if context.printing else " Click one to filter by it."
    text = f"Each dot is a group, with its error bar; an arrow is off the scale.{click} {target_legend(context.view)}"
    if "cross_group" in groups:
        text = (
            f"Each cell is its coverage: ● meets, ○ too few rows to tell, ◆ short.{click} To fit the grid, "
            "neighbouring values merge, and rare labels become (other)."
        )
    elif context.printing and not tables.has_order(context) and groups.height > PAGE_SIZE:
        text += f" The chart has the first {PAGE_SIZE} groups, and the table all."
    if pool:
        text += f" Unclear groups of under {SMALL_GROUP} rows are judged together."
    if groups.filter(pl.col("verdict") == "unclear", pl.col("ci_high") < context.view.rule.level).height:
        text += " Among many groups a few bars miss the promise by luck, so that alone does not make one short."
    return text


def _picture(
    context: RunContext, groups: pl.DataFrame, rows: list[grid.Row], axes: coverage.GridAxes, linker: Linker, title: str
) -> Node:
    """A grid, or ordered groups, are drawn whole; other groups as on this page of the table."""
    name, is_ordered = tables.subgroup_column(context), tables.has_order(context)
    if axes or is_ordered:
        unsorted = replace(context, address=context.address.changed(sort=None))
        rows = (groups if axes else tables.arranged(unsorted, groups)).to_dicts()
    links = [address.href if address else "" for address in map(linker, rows)]
    if axes:
        down, across = (axis.labels for axis, _ in axes)
        return blocks.wide(chart("grid", figures.grid(rows, down, across, links), title), 140 + 64 * len(across))
    labels = [_label(row, name == coverage.ALL_AUDITED) for row in rows]
    return chart("groups", figures.dot_plot(rows, labels, context.view, links, name if is_ordered else None), title)


def _toolbar(context: RunContext, name: str, cross: str | None, groups: pl.DataFrame) -> Node:
    address, about = context.address, context.run.about
    names = list(dict.fromkeys([*about.audited, *columns.groupable(about.columns)]))
    show, more = address.get("show"), context.view.out_of_fold
    counts = {verdict: groups.filter(verdict=verdict).height for verdict in VERDICTS}
    verdicts = [("All", address.changed(show=None), not show)] + [
        (f"{'Unclear' if v == 'unclear' else VERDICT_WORDS[v]} {counts[v]:,}", address.changed(show=v), show == v)
        for v in VERDICTS
    ]
    if show == "small":
        verdicts.append((f"Small {groups.filter(IS_SMALL).height:,}", address, True))
    everything = {coverage.ALL_AUDITED: "Every audited column"} if len(about.audited) > 1 or name not in names else {}
    crossing = controls.select("Cross with", "cross", [n for n in names if n != name], cross, "Nothing", clearable=True)
    evidence = [
        ("Held-out", address.changed(evidence=None), not more),
        ("Add out-of-fold rows", address.changed(evidence="all"), more),
    ]
    return controls.toolbar(
        controls.select("Group by", "by", dict(zip(names, names, strict=True)) | everything, name),
        crossing if name in names else None,
        controls.switch("Show", verdicts),
        controls.switch("Evidence", evidence) if context.source.can("folds") else None,
    )
