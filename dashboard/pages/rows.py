"""Which ones?"""

from datetime import datetime, time
from functools import partial
from typing import Any

import polars as pl

from coverlens.dashboard.ui import blocks
from coverlens.dashboard.ui import table as grid
from coverlens.dashboard.ui.blocks import Page
from coverlens.engine.audit.rows import computed
from coverlens.engine.core.text import NO_VALUE, amount, counted, readable
from coverlens.engine.core.words import INTERVALS, SETS
from coverlens.engine.queries import tables
from coverlens.engine.queries.context import RunContext

LONGEST_CELL = 60
SIDES = {
    INTERVALS: "{:,} below the interval and {:,} above",
    SETS: "{:,} with an empty set, and {:,} with only other classes",
}


def page(context: RunContext) -> Page:
    selection, frame = context.selection, tables.rows(context)
    files = grid.footer(
        lambda kind: context.api(f"rows.{kind}").changed(page="all"),
        context.address,
        count := tables.row_count(context),
    )
    own = [
        grid.Column(
            name, name, partial(_cell, name, context.run.about.columns.get(name) == "ignored"), dtype.is_numeric()
        )
        for name, dtype in frame.schema.items()
    ]
    if context.address.get("show"):
        back = blocks.actions(blocks.link("Show the rows that have one", context.page("rows"), "button"))
        panel = blocks.section(
            "The rows", "They count in no figure.", grid.table("Rows", frame.to_dicts(), own), files, back
        )
        return Page(f"{counted(count, 'row has', 'rows have')} a true value but no {context.run.words.noun}.", [panel])
    counts = {key: int(values[0]) for key, values in selection.tally().items()}
    words, ours = context.run.words, computed(context.run)
    first, second = (counts[side] for side in words.sides)
    answer = f"Of {counted(selection.count, 'row')}, none fell outside its {words.noun}."
    if first + second:
        answer = (
            f"Of {counted(selection.count, 'row')}, {first + second:,} fell outside: "
            f"{SIDES[words].format(first, second)}."
        )
    miss = grid.Column(
        "miss",
        "Miss",
        _miss if words is INTERVALS else lambda row: "Missed" if row["miss"] else "Inside",
        False,
        "how far outside the interval" if words is INTERVALS else None,
        lambda row: f"verdict {'short' if row['miss'] else 'meets'}",
    )
    shown = [miss, *(_computed(name, frame[name].dtype) for name in ours if name != "miss")]
    shown += [column for column in own if column.key not in ours]
    explanation = (
        "Click a heading to sort." if context.address.get("sort") else "Worst miss first. Click a heading to sort."
    )
    if len(context.run.about.columns) > tables.MOST_COLUMNS:
        explanation += f" {tables.MOST_COLUMNS} of the columns are shown; the export has them all."
    exports = [
        blocks.download(f"Export {counted(selection.count, 'row')} as {label}", context.api(f"export.{label.lower()}"))
        for label in ("CSV", "Parquet")
    ]
    panel = blocks.section(
        "The rows",
        explanation,
        grid.table("Rows", frame.to_dicts(), shown, context.address),
        files,
        blocks.actions(*exports),
    )
    return Page(answer, [panel])


def _computed(name: str, dtype: pl.DataType) -> grid.Column:
    if dtype != pl.String:
        return grid.amount_column(name, name.capitalize())
    return grid.Column(name, name.capitalize(), lambda row: cell_text(row[name] or "(empty)"), False)


def cell_text(value: Any) -> str:
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if isinstance(value, int | float):
        return readable(value, 6)
    text = NO_VALUE if value is None else str(value)
    return text if len(text) <= LONGEST_CELL else text[: LONGEST_CELL - 1] + "…"


def _cell(name: str, is_left_out: bool, row: grid.Row) -> str:
    is_identifier = is_left_out and isinstance(row[name], int)
    return cell_text(str(row[name]) if is_identifier else row[name])


def _miss(row: grid.Row) -> str:
    return f"{amount(abs(row['miss']))} {'above' if row['miss'] > 0 else 'below'}" if row["miss"] else "Inside"
