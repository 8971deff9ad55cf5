"""Headings, sentences, tiles and notices. Users' text only ever goes in as text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from coverlens.dashboard.ui import html
from coverlens.engine.audit.wording import VERDICT_WORDS
from coverlens.engine.core.address import Address
from coverlens.engine.store.jobs import Job

type Node = Any


@dataclass(frozen=True)
class Page:
    answer: Node
    """The sentence, computed from the data, that the page opens with."""
    body: Sequence[Node] = field(default_factory=list)
    badge: Node = None
    polling: bool = False
    redirect: Address | None = None
    has_figures: bool = True
    question: str = ""
    """In place of the one that the page is declared with."""


def opening(page: Page, heading: Any = html.H1) -> Node:
    return html.Header(
        [heading(page.question, className="question"), page.badge, html.P(page.answer, className="answer")],
        className="opening",
    )


def link(text: Node, address: Address, style: str = "", title: str | None = None) -> Node:
    titled = {"title": title} if title else {}
    return html.element("dash_core_components", "Link", text, href=address.href, className=style, **titled)


def badge(verdict: str | None, text: str | None = None) -> Node:
    """A colour never comes alone: the class also draws a shape, and there is always a word."""
    return html.Span(text or VERDICT_WORDS[verdict], className=f"verdict {verdict or 'none'}")


def section(title: str, explanation: str | None, *content: Node) -> Node:
    lead = html.P(explanation, className="explain") if explanation else None
    return html.Section([html.H2(title), lead, *content], className="panel")


def side_by_side(*sections: Node) -> Node:
    return html.Div(list(sections), className="side-by-side")


def tiles(figures: Iterable[tuple[str, str, str]]) -> Node:
    """Each is a name, a value and a one-line explanation."""
    return html.Dl(
        [
            html.Div([html.Dt(name), html.Dd(value, className="value"), html.Dd(hint, className="hint")])
            for name, value, hint in figures
        ],
        className="tiles",
    )


def facts(pairs: Iterable[tuple[str, Node]]) -> Node:
    return html.Dl([html.Div([html.Dt(name), html.Dd(value)]) for name, value in pairs], className="facts")


def sentences(lines: Iterable[Node]) -> Node:
    return html.Ul([html.Li(line) for line in lines], className="sentences")


def notice(*content: Node) -> Node:
    return html.P(list(content), className="notice")


def simulated_label() -> Node:
    return html.P("Simulated data: none of these rows is real.", className="simulated")


def actions(*content: Node) -> Node:
    return html.Div(list(content), className="actions screen-only")


def progress_bar(job: Job) -> Node:
    count = f" · {job.done:,} of {job.total:,}" if job.total > 1 else ""
    bar = html.Progress(value=str(job.done), max=job.total) if job.total > 1 else html.Progress()
    return html.Label([html.Span(f"{job.stage}{count}", role="status"), bar], className="progress")


def wide(content: Node, least_width: int) -> Node:
    """Scrolls sideways on a narrow screen instead of being squeezed."""
    return html.Div(html.Div(content, style={"minWidth": f"{least_width}px"}), className="scroller", tabIndex=0)


def download(text: str, address: Address) -> Node:
    return html.A(text, href=address.href, className="button")
