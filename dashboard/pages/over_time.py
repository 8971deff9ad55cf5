"""Does the promise still hold?"""

import polars as pl

from coverlens.dashboard.figures import timeline
from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit import coverage
from coverlens.engine.audit.drift import Watch, watch
from coverlens.engine.audit.over_time import waiting_times
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.errors import NotFoundError
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import counted, is_among, level_text, listed, percent
from coverlens.engine.intervals.watching import WARM_UP
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs.clock import PERIOD_UNITS, is_calendar
from coverlens.engine.store.uploads import Uploads

MOST_DRAWN = 130
MOST_ENDED = 3


def page(context: RunContext) -> Page:
    unit, table, watched = tables.period_unit(context), tables.over_time(context), watch(context.selection)
    rows = [row for row in table.to_dicts() if row["n"]]
    if not (watched and rows):
        return Page("No period on view has enough dated rows to show.", [_adding(context)])
    answer, badge = _answer(context, watched)
    body = [_remarks(context, watched), _charts(context, rows, unit, watched), _drivers(context, watched)]
    body.append(_table(context, table))
    # A file that has just been chosen must not wait out of sight.
    body.insert(0 if context.address.get("upload") else len(body), _adding(context))
    return Page(answer, body, badge)


def _answer(context: RunContext, watched: Watch) -> tuple[str, Node]:
    selection = context.selection.held_out_only()
    if fall := watched.finding:
        return f"No. {fall.text}", blocks.badge("short", "The alarm is on")
    verdict, held = coverage.overall_verdict(selection), percent(selection.covered.mean())
    promised = level_text(selection.view.rule.level)
    span = counted(watched.dates, "date" if is_calendar(context.run) else "step")
    if verdict == "short":
        return f"No: over its {span} it holds {held}, for {promised} promised. No recent fall is seen.", blocks.badge(
            "short", "Falls short"
        )
    if watched.dates <= WARM_UP:
        return (
            f"It is too early to watch for a fall, which takes more than {WARM_UP} dates. Over its {span} it "
            f"holds {held}.",
            blocks.badge("unclear", "Too few dates"),
        )
    if verdict == "meets":
        return (
            f"Yes, as far as can be seen: no fall is detected up to {watched.latest}, and over its {span} it "
            f"holds {held}.",
            blocks.badge("meets", "No alarm"),
        )
    return (
        f"No fall is detected up to {watched.latest}. Over its {span} it holds {held}, which is not yet shown "
        "to keep the promise.",
        blocks.badge("unclear", "No alarm"),
    )


def _remarks(context: RunContext, watched: Watch) -> Node:
    parts: list[Node] = []
    if waiting := len(waiting_times(context.selection)):
        is_shown = waiting >= context.run.about.smallest_group
        parts.append(
            f"{counted(waiting, 'row is', 'rows are') if is_shown else 'A few rows are'} still waiting for a "
            "true value. "
        )
    if ended := [f"from {start} to {end}" for start, end in watched.ended[-MOST_ENDED:]]:
        parts.append(
            f"{'An earlier fall' if len(ended) == 1 else 'Earlier falls'} set off the alarm: {listed(ended)}. "
        )
    if fall := watched.finding:
        parts.append(blocks.link("Open the rows since the fall.", context.linked(fall.link), "screen-only"))
    return html.P(parts, className="explain split") if parts else None


def _period_link(context: RunContext, row: grid.Row) -> Address:
    return context.narrowed(Filter(str(context.run.about.time), (), row["first"], row["last"]))


def _charts(context: RunContext, rows: list[grid.Row], unit: str, watched: Watch) -> Node:
    calendar, drawn, words = is_calendar(context.run), rows[-MOST_DRAWN:], context.run.words
    names = {each: each.capitalize() for each in PERIOD_UNITS} if calendar else {"day": "Fine", "month": "Coarse"}
    units = [(name, context.address.changed(period=each), each == unit) for each, name in names.items()]
    links = [_period_link(context, row).href for row in drawn]
    dots = timeline.coverage_by_period(drawn, context.view, links, calendar, watched.since)
    explanation = f"Each bar allows for rows that fail together. {target_legend(context.view)}"
    explanation += " The tinted part is the fall." * bool(watched.since)
    explanation += f" The latest {len(drawn)} of {len(rows):,} periods are drawn." * (len(drawn) < len(rows))
    amounts = [
        chart(key, timeline.amount_by_period(drawn, key, title, calendar), f"{title} over time")
        for key, title in ((words.mean_size, f"Mean {words.size}"), (words.score, f"{words.noun.capitalize()} score"))
    ]
    return blocks.section(
        f"By {unit if calendar else context.run.about.time}",
        explanation,
        controls.toolbar(controls.switch("Period", units)),
        chart("periods", dots, "Coverage over time"),
        blocks.side_by_side(*amounts),
    )


def _drivers(context: RunContext, watched: Watch) -> Node:
    if watched.drivers is None or not watched.drivers.height:
        return None
    since = Filter(str(context.run.about.time), low=watched.since)

    def where(row: grid.Row) -> Node:
        return blocks.link(
            is_among(row["column"], [row["group"]]), context.narrowed(since, Filter(row["column"], (row["group"],)))
        )

    shown = [grid.Column("group", "Where", where, False), grid.COVERAGE, grid.ROWS, grid.ERROR_BAR]
    shown += [
        grid.percent_column("share", "Share of the fall", "how much of the drop in coverage these rows account for")
    ]
    rows = watched.drivers.head(PAGE_SIZE).to_dicts()
    return blocks.section("What drives the fall", f"Since {watched.since}.", grid.table("Drivers", rows, shown))


def _table(context: RunContext, table: pl.DataFrame) -> Node:
    def period(row: grid.Row) -> Node:
        return blocks.link(row["period"], _period_link(context, row)) if row["n"] else row["period"]

    latest = table.reverse()
    rows = latest if context.printing else latest.slice(context.address.page_start(table.height), PAGE_SIZE)
    shown = [
        grid.Column("period", "From", period, False),
        grid.COVERAGE,
        grid.ROWS,
        grid.verdict_column(),
        grid.ERROR_BAR,
    ]
    shown += [grid.mean_size(context.run.words), grid.score(context.run.words)] + [
        grid.count_column("waiting", "Waiting")
    ] * bool(table["waiting"].sum())
    files = grid.footer(lambda kind: context.api(f"time.{kind}"), context.address, table.height)
    return blocks.section("The periods", "The latest first.", grid.table("Periods", rows.to_dicts(), shown), files)


def _adding(context: RunContext) -> Node:
    if not context.can_edit or context.printing:
        return None
    explanation = "Later rows, or true values for the rows that wait. The result is a new run under the same name."
    choose = html.Button(
        "Choose a file", className="button", **controls.takes_a_file(context.address.carried_to(*context.address.path))
    )
    if not (upload := context.address.get("upload")):
        return blocks.section("Add a batch", explanation, blocks.actions(choose))
    try:
        name = Uploads(context.store.home).path(upload).name
    except NotFoundError as gone:
        return blocks.section("Add a batch", explanation, blocks.notice(str(gone)), blocks.actions(choose))
    about = context.run.about
    names = [each for each in about.columns if each not in about.outcome_columns]
    keys = controls.select(
        "Match rows by", "key", names, context.address.all("key"), "All shared columns", style="wide"
    )
    action = context.address.bare("actions", "runs", context.address.path[1], "add")
    start = controls.post_button(f"Add {name}", action, "button primary", form="true")
    return blocks.section("Add a batch", explanation, controls.toolbar(keys), blocks.actions(start, choose))
