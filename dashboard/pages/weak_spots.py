"""What did nobody think to check?"""

from coverlens.dashboard.figures.base import chart, target_legend
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Node, Page
from coverlens.engine.audit.links import spot_link
from coverlens.engine.audit.weak_spots import WeakSpots, detectable_faults, weak_spots
from coverlens.engine.core.filter import spelt_out
from coverlens.engine.core.text import counted, level_text, listed_names, miss_side, percent
from coverlens.engine.queries.context import RunContext


def page(context: RunContext) -> Page:
    spots = weak_spots(context.selection)
    limits = detectable_faults(context.selection).to_dicts()
    method = blocks.section("How they are found", None, blocks.sentences(_method(context, spots)))
    blind = blocks.section(
        "What could have been missed",
        "A slice that is covered better than this could slip through. The search must also find it, so these are "
        "the best cases.",
        blocks.sentences(map(_limit, limits)),
    )
    if not spots.filters:
        caught = next((limit for limit in limits[1:] if limit["coverage"]), None)
        answer = "No weak spot was confirmed, but there are too few rows to confirm even a large one."
        if caught:
            answer = (
                f"No weak spot was confirmed. One that held {level_text(caught['share'])} of the rows could still have "
                f"been missed if its coverage were above {percent(caught['coverage'])}."
            )
        return Page(answer, [blocks.side_by_side(blind, method)])
    worst = spots.table.row(0, named=True)
    answer = (
        f"The search confirmed {counted(len(spots.filters), 'weak spot')}. Coverage falls to "
        f"{percent(worst['coverage'])} where {worst['description']}."
    )
    return Page(answer, [_confirmed(context, spots), _advice(context, spots), blocks.side_by_side(method, blind)])


def _confirmed(context: RunContext, spots: WeakSpots) -> Node:
    rows = spots.table.with_row_index("number", 1).to_dicts()
    addresses = [context.linked(spot_link(context.selection, conditions)) for conditions in spots.filters]
    shown = [
        grid.count_column("number", "Spot"),
        grid.Column(
            "description", "Where", lambda row: blocks.link(row["description"], addresses[row["number"] - 1]), False
        ),
        grid.COVERAGE,
        grid.ROWS,
        grid.ERROR_BAR,
        grid.Column("covered", "Misses", lambda row: miss_side(row).capitalize(), False),
    ]
    drawing = dot_plot(rows, [f"Spot {row['number']}" for row in rows], context.view, [a.href for a in addresses])
    return blocks.section(
        "Confirmed weak spots",
        f"Measured only on rows that the search never saw. {target_legend(context.view)}",
        chart("spots", drawing, "Coverage of each weak spot"),
        grid.table("Weak spots", rows, shown),
        blocks.sentences(
            f"Spot {n}, in full: {text}." for n, own in enumerate(spots.filters, 1) if (text := spelt_out(own))
        ),
        grid.footer(lambda kind: context.api(f"weak-spots.{kind}")),
    )


def _advice(context: RunContext, spots: WeakSpots) -> Node:
    if not context.source.can("calibration"):
        return None
    names = dict.fromkeys(condition.column for conditions in spots.filters for condition in conditions)
    lines = [
        "For a spot of one condition, calibrate by its column on the Methods page.",
        "For a spot of several, derive a column that marks it in the run's spec, and calibrate by that.",
    ]
    if unseen := [name for name in names if name not in context.run.about.features] * context.source.can("folds"):
        lines.insert(
            0, f"The model is not shown {listed_names(unseen)}. If known in advance, that belongs among its features."
        )
    return blocks.section("What to do", None, blocks.sentences(lines))


def _method(context: RunContext, spots: WeakSpots) -> list[str]:
    lines = [
        f"{counted(len(context.run.about.searched), 'column')} were searched for slices of one to three conditions, "
        f"on {context.source.row_names()['searched']}.",
        f"That gave {counted(spots.suspects, 'suspect')}, tested on {counted(spots.confirming_rows, 'other row')} "
        "with a correction for their number.",
    ]
    if context.view.filters:
        lines.append("The search covers the whole run. Only the test is narrowed by your filters.")
    return lines


def _limit(limit: grid.Row) -> str:
    size = f"{level_text(limit['share'])} of the rows ({limit['rows']:,})"
    if not limit["coverage"]:
        return f"{size}: too few to confirm any fault."
    return f"{size}: usually caught at {percent(limit['coverage'])} coverage or less."
