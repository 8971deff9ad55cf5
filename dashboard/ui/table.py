"""Plain HTML tables, sorted and paged on the server through the URL."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from coverlens.dashboard.ui import html
from coverlens.dashboard.ui.blocks import Node, link
from coverlens.dashboard.ui.controls import aria
from coverlens.engine.audit.wording import VERDICT_WORDS
from coverlens.engine.core.address import PAGE_SIZE, Address
from coverlens.engine.core.text import NO_VALUE, amount, percent
from coverlens.engine.core.words import Words

LONGEST_UNWRAPPED = 36
type Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    cell: Callable[[Row], Node]
    is_number: bool = True
    hint: str | None = None
    tone: Callable[[Row], str] | None = None


def text_column(key: str, title: str) -> Column:
    return Column(key, title, lambda row: NO_VALUE if row[key] is None else str(row[key]), is_number=False)


def count_column(key: str, title: str, hint: str | None = None) -> Column:
    return Column(key, title, lambda row: NO_VALUE if row[key] is None else f"{row[key]:,}", hint=hint)


def amount_column(key: str, title: str, hint: str | None = None) -> Column:
    return Column(key, title, lambda row: amount(row[key]), hint=hint)


def percent_column(key: str, title: str, hint: str | None = None) -> Column:
    return Column(key, title, lambda row: percent(row[key]), hint=hint)


def verdict_column(key: str = "verdict", title: str = "Verdict") -> Column:
    def cell(row: Row) -> str:
        least = row.get(key.replace("verdict", "ci_low")) if row[key] == "unclear" and not row.get("unbounded") else 0
        return f"Unclear, at least {math.floor(100 * least)}%" if least and least >= 0.01 else VERDICT_WORDS[row[key]]

    return Column(key, title, cell, False, tone=lambda row: f"verdict {row[key] or 'none'}")


ROWS = count_column("n", "Rows")
COVERAGE = percent_column("coverage", "Coverage", "the share of rows whose true value is held")
ERROR_BAR = Column(
    "ci_low",
    "Error bar",
    lambda row: NO_VALUE if row["ci_low"] is None else f"{percent(row['ci_low'])} to {percent(row['ci_high'])}",
    hint="where the real coverage lies, with 95% confidence",
)
SIDE_HINTS = {
    "below": "true values under the lower bound",
    "above": "those over the upper bound",
    "empty": "sets with no class",
    "wrong": "sets with only other classes",
}


def misses(words: Words) -> list[Column]:
    return [count_column(side, side.capitalize(), SIDE_HINTS[side]) for side in words.sides]


def mean_size(words: Words) -> Column:
    return amount_column(words.mean_size, f"Mean {words.size}")


def score(words: Words) -> Column:
    return amount_column(words.score, "Score", f"{words.score_hint}; lower is better")


def table(name: str, rows: Sequence[Row], columns: Sequence[Column], sortable: Address | None = None) -> Node:
    head = html.Tr([_heading(column, sortable) for column in columns])
    body = [html.Tr([_cell(column, row) for column in columns]) for row in rows]
    hints = [f"{column.title}: {column.hint}." for column in columns if column.hint]
    grid = html.Table([html.Thead(head), html.Tbody(body)])
    scroller = html.Div(grid, className="scroller", tabIndex=0, role="region", **aria(label=f"Table: {name}"))
    return html.Div([scroller, html.P(" ".join(hints), className="terms") if hints else None])


def footer(files: Callable[[str], Address], address: Address | None = None, total: int = 0) -> Node:
    """Links to the table as files and, given an address, to its other pages."""
    downloads = [html.A(kind.upper(), href=files(kind).href) for kind in ("csv", "json")]
    paging: list[Node] = []
    if address and total > PAGE_SIZE:
        start = address.page_start(total)
        page = start // PAGE_SIZE + 1
        paging = [
            link("← Previous", address.changed(page=page - 1)) if start else None,
            html.Span(f"{start + 1:,} to {min(total, start + PAGE_SIZE):,} of {total:,}"),
            link("Next →", address.changed(page=page + 1)) if start + PAGE_SIZE < total else None,
        ]
    return html.Div([html.Div(paging), html.Div(["This table as", *downloads])], className="table-footer screen-only")


def _heading(column: Column, address: Address | None) -> Node:
    style = "number" if column.is_number else ""
    if address is None:
        return html.Th(column.title, className=style, scope="col")
    current, descending = address.get("sort") == column.key, address.descending
    target = address.changed(sort=column.key, order="desc" if current and not descending else None)
    state = aria(sort="descending" if descending else "ascending") if current else {}
    return html.Th(link(column.title, target), className=style, scope="col", **state)


def _cell(column: Column, row: Row) -> Node:
    content = column.cell(row)
    if column.tone or column.is_number:
        return html.Td(content, className=column.tone(row) if column.tone else "number")
    wraps = len(str(row.get(column.key))) > LONGEST_UNWRAPPED
    return html.Td(content, className="prose") if wraps else html.Td(content)
