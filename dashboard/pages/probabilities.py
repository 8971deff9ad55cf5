"""Do the stated chances come true?"""

from dataclasses import replace

import polars as pl

from coverlens.dashboard.figures.base import chart
from coverlens.dashboard.figures.classes import reliability_diagram
from coverlens.dashboard.ui import blocks, controls
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.chances import (
    LARGEST_GAP,
    LIKELIEST,
    claim_names,
    claim_text,
    gap_text,
    is_foreseen,
    place_text,
)
from coverlens.engine.audit.coverage import ALL_AUDITED
from coverlens.engine.core.address import PAGE_SIZE
from coverlens.engine.core.text import amount, counted
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext
from coverlens.engine.runs import columns

WORDS = {"meets": "Come true", "short": "Do not come true", "unclear": "Too few rows to tell", None: "No verdict"}
FIGURES = (
    grid.percent_column("stated", "Stated", "the mean probability"),
    grid.percent_column("observed", "Came true"),
    replace(grid.ERROR_BAR, hint="where the real share lies, with 95% confidence"),
    grid.ROWS,
)


def page(context: RunContext) -> Page:
    table = tables.probabilities(context)
    whole = table.row(0, named=True)
    is_off = "short" in table["verdict"]
    badge = (
        blocks.badge("short", "Do not all come true")
        if is_off
        else blocks.badge(whole["verdict"], WORDS[whole["verdict"]])
    )
    return Page(_answer(table), [_diagram(context), _scores(whole), _groups(context, table)], badge)


def _answer(table: pl.DataFrame) -> str:
    whole, groups = table.row(0, named=True), table.slice(1)
    if whole["verdict"] is None:
        return "These rows are picked by how they turned out, so even true probabilities would look wrong in them."
    if whole["verdict"] == "short":
        return f"No: {gap_text(whole)} of {counted(whole['n'], 'row')}."
    if off := groups.filter(verdict="short").to_dicts():
        others = f" {counted(len(off) - 1, 'other group is', 'other groups are')} off too." * bool(off[1:])
        where = place_text(off[0])
        return f"Not everywhere: where {where}, {gap_text(off[0])} of {counted(off[0]['n'], 'row')}.{others}"
    unclear = groups.filter(verdict="unclear").height
    rest = f" {unclear:,} of {counted(groups.height, 'group')} could not be judged." * bool(unclear)
    if whole["verdict"] == "meets":
        return f"Yes, on average: {gap_text(whole)} of {counted(whole['n'], 'row')}.{rest}"
    return f"They are not shown to be wrong, nor to be right: {gap_text(whole)} of {counted(whole['n'], 'row')}.{rest}"


def _diagram(context: RunContext) -> Node:
    rows, names = tables.reliability_curve(context).to_dicts(), claim_names(context.selection)
    if not rows:
        return None
    name = rows[0]["class"]
    subject = claim_text(name)
    explanation = (
        f"Rows in up to ten equal groups, by the chance given to {subject}. A dot under the line came true less often "
        "than stated. Each bar is 95%, so one in twenty misses the line by luck."
    )
    options = {each: "The likeliest" if each == LIKELIEST else each for each in names}
    return blocks.section(
        "Stated against observed",
        explanation,
        controls.toolbar(controls.select("Class", "class", options, name)),
        blocks.side_by_side(
            chart(
                "reliability",
                reliability_diagram(rows),
                f"The stated chance of {subject} against how often it came true",
            ),
            grid.table("Reliability", rows, FIGURES),
        ),
        grid.footer(lambda kind: context.api(f"reliability.{kind}")),
    )


def _scores(whole: grid.Row) -> Node:
    return blocks.section("The scores", None, blocks.tiles(score_tiles(whole)))


def score_tiles(figures: grid.Row) -> list[tuple[str, str, str]]:
    return [
        ("Brier score", amount(figures["brier"]), "The probabilities' squared error. Lower is better."),
        ("Log loss", amount(figures["log_loss"]), "Harsher on being sure and wrong. Lower is better."),
    ]


def _groups(context: RunContext, table: pl.DataFrame) -> Node:
    def group(row: grid.Row) -> Node:
        label = place_text(row) or row["group"]
        return blocks.link(label, context.linked(row["link"])) if row["column"] and row["link"] else label

    about, address = context.run.about, context.address
    rows = table if context.printing else table.slice(address.page_start(table.height), PAGE_SIZE)
    names = [
        each
        for each in dict.fromkeys([*about.audited, *columns.groupable(about.columns)])
        if is_foreseen(context.selection, each)
    ]
    options = {ALL_AUDITED: "Every audited column"} | dict(zip(names, names, strict=True))
    shown = [
        grid.Column("group", "Group", group, False),
        replace(grid.verdict_column(title="Its chances"), cell=lambda row: WORDS[row["verdict"]]),
        grid.Column(
            "class",
            "Class",
            lambda row: "The likeliest" if row["class"] == LIKELIEST else row["class"],
            False,
            "the one that is furthest off",
        ),
        *FIGURES,
        grid.amount_column("brier", "Brier"),
    ]
    return blocks.section(
        "Group by group",
        "Each group's mean chances are set against what happened, with a correction for the number of groups. They "
        f"come true if every gap is surely under {LARGEST_GAP * 100:g} points.",
        controls.toolbar(
            controls.select("Group by", "by", options, context.address.get("by") or ALL_AUDITED, style="wide")
        ),
        grid.table("Chances by group", rows.to_dicts(), shown),
        grid.footer(lambda kind: context.api(f"probabilities.{kind}"), address, table.height),
    )
