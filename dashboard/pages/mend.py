"""What would mend this, or what did the mend do?"""

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.coverage import before_and_after
from coverlens.dashboard.ui import blocks, controls, html
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.remedy import Remedy, remedy, tracks
from coverlens.engine.audit.summary import summarise
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.text import amount, counted, is_among
from coverlens.engine.core.words import Words
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns
from coverlens.engine.runs.clock import has_clock
from coverlens.engine.sources.mended import Mended

MOST_LISTED = 8
FOR_CHANCES = (
    "A class is in a set if its conformal p-value is over α, less the sum of the lines that it and its row meet. Less "
    "than zero makes sets smaller."
)
FOR_FINISHED_SETS = (
    "Finished sets only grow. A class joins one if the lines that it and its row meet add up to at least 1, less how "
    "often it was the true class when such sets lacked it."
)
COVERAGE_COLUMNS = (
    grid.percent_column("coverage_before", "Before"),
    grid.percent_column("coverage", "After"),
    grid.ROWS,
    grid.verdict_column("verdict_before", "Verdict before"),
    grid.verdict_column("verdict", "Verdict after"),
)


def _before_and_after(words: Words) -> list[grid.Column]:
    size = words.size.capitalize()
    before = grid.amount_column(f"{words.mean_size}_before", f"{size} before")
    return [*COVERAGE_COLUMNS, before, grid.amount_column(words.mean_size, f"{size} after")]


def page(context: RunContext) -> Page:
    if not context.source.remedied(context.view.rule):
        return _offer(context)
    result = remedy(context.selection)
    body = [
        html.P(result.sentences[-1], className="explain split") if result.sentences[1:] else None,
        _places(context, result),
    ]
    body += [
        groups_section(
            context, result, "Group by group", "Each audited group, on the same rows before and after.", "mend"
        )
    ]
    return Page(answer(result, with_cost=False), [*body, _tracking(context), _margins(context), _form(context)])


def answer(result: Remedy, with_cost: bool = True) -> str:
    return " ".join(result.sentences if with_cost else result.sentences[:-1] or result.sentences)


def mend_button(context: RunContext, text: str, **options: str) -> Node:
    address = context.address.unfiltered().carried_to("actions", "runs", context.entry.id, "mend")
    return controls.post_button(text, address, "button primary", **options) if context.can_edit else None


def mendable(context: RunContext) -> list[str]:
    run = context.run
    return [n for n in dict.fromkeys([*run.about.audited, *run.about.searched]) if not columns.follows_outcome(run, n)]


def groups_section(context: RunContext, result: Remedy, title: str, explanation: str, file: str, *lead: Node) -> Node:
    groups, is_one_column = result.groups, result.groups["column"].n_unique() == 1
    shown = groups if context.printing else groups.slice(context.address.page_start(groups.height), PAGE_SIZE)
    rows = [
        row if is_one_column else row | {"group": is_among(row["column"], [row["group"]])} for row in shown.to_dicts()
    ]
    if not rows:
        return None
    return blocks.section(
        title,
        explanation,
        *lead,
        chart("remedy", before_and_after(rows[:PAGE_SIZE], context.view), "Coverage by group, before and after"),
        grid.table(
            "Before and after",
            rows,
            [
                grid.text_column("group", rows[0]["column"] if is_one_column else "Group"),
                *_before_and_after(context.run.words),
            ],
        ),
        grid.footer(lambda kind: context.api(f"{file}.{kind}"), context.address, groups.height),
    )


def _places(context: RunContext, result: Remedy) -> Node:
    rows = [row | {"group": row["group"] or "All rows"} for row in result.places.to_dicts()]
    if not rows:
        return None
    return blocks.section(
        "What was short",
        f"Judged on rows that the margins were not learned from. {target_legend(context.view)}",
        chart("places", before_and_after(rows[:PAGE_SIZE], context.view), "Each shortfall, before and after"),
        grid.table("Shortfalls", rows, [grid.text_column("group", "Where"), *_before_and_after(context.run.words)]),
    )


def _tracking(context: RunContext) -> Node:
    if not isinstance(source := context.source, Mended) or not source.margins().tracking:
        return None
    explanation = (
        "The margins follow the recent misses. The figures replay that over the history: a "
        "forecast's margin "
        "uses only true values dated before it was made. Add each batch, and predictions use the latest margins."
    )
    return blocks.section(
        "Tracking", explanation, blocks.actions(blocks.link("See it over time", context.page("time")))
    )


def _margins(context: RunContext) -> Node:
    if not isinstance(source := context.source, Mended) or context.rows_withheld:
        return None
    margins = source.margins()
    rows = [vars(term) for term in margins.terms][: None if context.printing else PAGE_SIZE]
    unit = (
        "as a share of each interval's own width" if margins.least_width else f"in units of {context.run.about.target}"
    )
    explanation = (
        f"A row's bounds move out by the sum of the lines that it meets, {unit}. Less than zero moves them in."
    )
    ends = {"lower": "Lower", "upper": "Upper"}
    if context.source.can("sets"):
        ends = {"upper": "Margin"}
        explanation = FOR_FINISHED_SETS if margins.companions else FOR_CHANCES
    if margins.tracking and not rows and not margins.before.calibrate:
        latest = margins.tracking
        share = " of the interval's width" if latest.least_width else ""
        explanation = (
            f"As they stand, the lower bound moves out by {amount(latest.lower)} and the upper by "
            f"{amount(latest.upper)}{share}."
            if "lower" in ends
            else f"As it stands, the margin is {amount(latest.upper)}."
        )
    elif not rows:
        explanation = f"Each group of {margins.before.calibrate} is calibrated on the errors of its own other rows."
    else:
        first = f"First, each group of {margins.before.calibrate} is calibrated on its own. "
        explanation = first * bool(margins.before.calibrate) + explanation
        explanation += f" The file has all {len(margins.terms):,}." * (len(margins.terms) > len(rows))
    shown = [grid.text_column("where", "Where")]
    shown += [grid.amount_column(end, title) for end, title in ends.items()]
    table = grid.table("Margins", rows, [*shown, grid.count_column("learned_from", "Learned from")]) if rows else None
    parent = context.run.about.parent
    is_there = context.is_insider and parent in context.store.runs
    return blocks.section(
        "The margins",
        explanation,
        table,
        blocks.actions(
            blocks.download(
                "Download the margins", context.address.bare("api", "runs", context.entry.id, "margins.json")
            ),
            blocks.link("The run before", context.address.bare("runs", str(parent))) if is_there else None,
        ),
    )


def _offer(context: RunContext) -> Page:
    summary = summarise(context.selection, group_widths=False)
    short = [finding for finding in summary.findings if finding.tone == "short"]
    if context.source.caveat:
        return Page("A mend gives these point predictions their first intervals.", [_form(context)])
    if not short:
        return Page("Nothing on view is shown to fall short.", [_form(context)])
    lines = [blocks.link(finding.text, context.linked(finding.link)) for finding in short[:MOST_LISTED]]
    text = f"A mend would set margins for {counted(len(short), 'shortfall')}, with no refit."
    if tracks(context.run, context.view, None):
        text = "Coverage has fallen over time, so a mend would track it: margins that follow the recent misses."
    return Page(text, [blocks.section("What falls short", None, blocks.sentences(lines)), _form(context)])


def _form(context: RunContext) -> Node:
    if context.printing:
        return None
    if not context.can_edit:
        return None if context.run.about.is_mended else blocks.notice("An editor can mend it here.")
    chosen = context.address.all("by")
    is_tracked = tracks(context.run, context.view, context.address.switch("track"))
    kinds = [
        (text, context.address.changed(track=str(track).lower()), track == is_tracked)
        for text, track in (("Fixed", False), ("Tracking the recent misses", True))
    ]
    label = "Mend by tracking the misses" if is_tracked and not context.run.about.is_tracked else None
    return blocks.section(
        "Mend it further" if context.run.about.is_mended else "Mend it",
        "This makes a new, private run from the whole of this one, and audits it on rows that its margins were not "
        "learned from.",
        controls.toolbar(
            controls.select("Mend by", "by", mendable(context), chosen, "All that falls short", style="wide"),
            controls.switch("Margins", kinds) if has_clock(context.run) else None,
        ),
        blocks.actions(
            mend_button(
                context, "Mend by these columns" if chosen else label or "Mend all that falls short", form="true"
            )
        ),
    )
