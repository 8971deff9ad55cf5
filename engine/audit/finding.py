"""A finding: one sentence about a view, and the link that opens it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlencode

from engine.audit.filters import Filter, narrowed
from engine.audit.selection import Selection
from engine.audit.view import NO_CALIBRATION, Rule, default_tolerance

Kind = Literal[
    "overall", "group", "weak-spot", "decile", "unanswered", "unbounded", "crossed", "leak", "too-wide", "one-sided",
    "unjudged",
]  # fmt: skip
Tone = Literal["short", "warning", "unclear", "note"]


@dataclass(frozen=True)
class Finding:
    id: str
    """The same for the same finding in another run."""
    kind: Kind
    tone: Tone
    text: str
    link: str
    n: int
    brief: str | None = None
    """What the headline says of it, if it matters that much."""
    conditions: Sequence[Filter] = ()
    includes: list["Finding"] = field(default_factory=list)
    """Those that are short only because they hold some of this one's rows, or that lie inside it."""


def link(selection: Selection, page: str = "", conditions: Sequence[Filter] = (), **more: str) -> str:
    """The address of one of the run's pages, under the view's settings and with its filters narrowed."""
    run, view = selection.run, selection.view
    if page == "rows" and run.about.smallest_group:
        page, more = "", {}
    own = vars(Rule.own(run))
    query = [(key, value or NO_CALIBRATION) for key, value in vars(view.rule).items() if value != own[key]]
    query += [("tolerance", view.tolerance)] * (view.tolerance != default_tolerance(view.rule.level))
    query += [("evidence", "all")] * view.out_of_fold
    for each in narrowed(run, view.filters, conditions):
        query += [(f"in.{each.column}", value) for value in each.values]
        query += [(f"{end}.{each.column}", edge) for end, edge in (("min", each.low), ("max", each.high)) if edge]
    text = urlencode([*query, *more.items()], safe="(),")
    return f"/runs/{run.id}{'/' * bool(page)}{page}{'?' * bool(text)}{text}"
