"""Is every class covered, and which are confused?"""

import polars as pl

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.classes import confusion_grid
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.pages.subgroups import group_linker
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.classes import class_findings
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.text import counted, listed, percent
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext

MOST_IN_THE_GRID = 12
MOST_PAIRS = 10
PAIR_COLUMNS = (
    grid.text_column("class", "True class"),
    grid.text_column("other", "Other class"),
    grid.count_column("instead", "In its place", "sets that hold the other class and not the true one"),
    grid.count_column("held", "Held at all", "sets that hold the other class, with or without the true one"),
    grid.percent_column("share", "Share"),
    grid.ROWS,
)


def page(context: RunContext) -> Page:
    classes, pairs = tables.classes(context), tables.confused(context)
    if classes.is_empty():
        return Page("No class here has enough rows to show.")
    start, words = context.address.page_start(classes.height), context.run.words
    rows, linker = (
        (classes if context.printing else classes.slice(start, PAGE_SIZE)).to_dicts(),
        group_linker(context, None),
    )
    addresses = {row["group"]: linker(row) or context.page() for row in rows}
    shown = [grid.Column("group", "True class", lambda row: blocks.link(row["group"], addresses[row["group"]]), False)]
    shown += [
        grid.COVERAGE,
        grid.ROWS,
        grid.verdict_column(),
        grid.ERROR_BAR,
        *grid.misses(words),
        grid.mean_size(words),
    ]
    drawn = rows[:PAGE_SIZE]
    dots = dot_plot(drawn, [row["group"] for row in drawn], context.view, [each.href for each in addresses.values()])
    by_class = blocks.section(
        "Coverage by true class",
        "A promise over all rows does not bind each class: rare and hard ones often get less. "
        f"{target_legend(context.view)}",
        chart("classes", dots, "Coverage of each true class"),
        grid.table("Classes", rows, shown),
        grid.footer(lambda kind: context.api(f"classes.{kind}"), context.address, classes.height),
        _remedy(context, classes),
    )
    return Page(_answer(classes, pairs), [_rare(context), by_class, _confusion(context, pairs)])


def _answer(classes: pl.DataFrame, pairs: pl.DataFrame) -> str:
    short, unclear = (classes.filter(verdict=verdict) for verdict in ("short", "unclear"))
    text = (
        f"Yes: the promise holds for {'all ' * (classes.height > 1)}{counted(classes.height, 'class', 'classes')} "
        "on view."
    )
    if short.height:
        text = (
            "No: the sets fall short for "
            f"{listed([f'{row[0]} ({percent(row[1])})' for row in short.select('group', 'coverage').rows()], most=4)}."
        )
    elif unclear.height:
        text = (
            f"No class is shown to fall short, with too few rows to tell in {unclear.height:,} of {classes.height:,}."
        )
    for pair in pairs.filter(pl.col("instead") > 0).head(1).to_dicts():
        text += (
            f" The commonest mistake is {pair['other']} in place of {pair['class']}, in "
            f"{counted(pair['instead'], 'row')}."
        )
    return text


def _rare(context: RunContext) -> Node:
    texts = [finding.text for finding in class_findings(context.selection)]
    return blocks.notice(" ".join(texts)) if texts else None


def _remedy(context: RunContext, classes: pl.DataFrame) -> Node:
    target = context.run.about.target
    if "short" not in classes["verdict"] or context.view.rule.calibrate == target:
        return None
    if context.source.can("calibration"):
        return blocks.actions(
            blocks.link("Try calibrating by class", context.page("methods").changed(calibrate=target), "button")
        )
    return (
        blocks.actions(blocks.link("Mend by class", context.page("mend").changed(by=target), "button"))
        if context.can_edit
        else None
    )


def _confusion(context: RunContext, pairs: pl.DataFrame) -> Node:
    if pairs.is_empty():
        return blocks.section(
            "Which classes are confused", "No set on view is seen to hold another class than its row's own."
        )
    involved = list(dict.fromkeys(label for pair in pairs.select("class", "other").rows() for label in pair))
    drawn = [label for label in context.run.about.classes if label in involved[:MOST_IN_THE_GRID]]
    cells = pairs.filter(pl.col("class").is_in(drawn), pl.col("other").is_in(drawn)).to_dicts()
    explanation = "For each true class, the share of its sets that hold another class."
    explanation += f" The {len(drawn)} most confused classes are drawn." * (len(involved) > len(drawn))
    explanation += f" The table has the first {MOST_PAIRS} of {pairs.height:,} pairs." * (pairs.height > MOST_PAIRS)
    return blocks.section(
        "Which classes are confused",
        explanation,
        blocks.wide(chart("confusion", confusion_grid(cells, drawn), explanation), 140 + 52 * len(drawn)),
        grid.table("Confused classes", pairs.head(MOST_PAIRS).to_dicts(), PAIR_COLUMNS),
        grid.footer(lambda kind: context.api(f"confusion.{kind}")),
    )
