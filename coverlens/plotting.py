"""A page's chart as a Plotly figure."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from dash import dcc
from plotly.graph_objects import Figure

from coverlens.dashboard.pages.registry import RUN_PAGES, run_page_at
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.text import counted, listed
from coverlens.engine.queries.context import RunContext


def plot(context: RunContext, name: str, chart: int) -> Figure:
    if (page := run_page_at(context.page(name))) is None:
        raise InputError(f"There is no page “{name}”. Choose {listed([each.name for each in RUN_PAGES], 'or', 20)}.")
    shown = page.show(replace(context, printing=True))
    drawings = list(_drawings(shown.body))
    if not 0 <= chart < len(drawings):
        raise InputError(f"“{name}” has {counted(len(drawings), 'chart')}, counted from 0. {shown.answer}")
    return Figure(drawings[chart]).update_layout(template="plotly_white").update_traces(customdata=None)


def _drawings(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, list | tuple):
        for child in node:
            yield from _drawings(child)
    elif isinstance(node, dcc.Graph):
        yield node.figure  # type: ignore[attr-defined]
    elif isinstance(node, dict):
        yield from _drawings(node["props"]["children"])
