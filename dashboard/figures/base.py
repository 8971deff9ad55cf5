"""What every figure shares. The marks' colours read on light and dark; CSS colours the text and the grid."""

import html as markup
from collections.abc import Iterable, Sequence
from typing import Any

from dash import dcc

from coverlens.dashboard.ui import html
from coverlens.dashboard.ui.blocks import Node
from coverlens.dashboard.ui.controls import aria
from coverlens.engine.audit.view import View
from coverlens.engine.core.text import level_text

type Figure = dict[str, Any]

ACCENT = "#4a78d0"
GREY = "#8b909a"
FAINT = "rgba(139,144,154,0.16)"
CLEAR = "rgba(0,0,0,0)"
VERDICT_MARKS = {
    "meets": ("#17917a", "circle"),
    "unclear": (GREY, "circle-open"),
    "short": ("#d9590f", "diamond"),
    None: (ACCENT, "square"),
}
CONFIG: Any = {"displayModeBar": False, "showSendToCloud": False, "responsive": True, "showTips": False}
FONT = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Noto Sans', sans-serif"
LONGEST_LABEL = 24


def text(label: object, most: int | None = None) -> str:
    """Plotly reads labels as markup."""
    label = str(label)
    return markup.escape(label if most is None or len(label) <= most else label[: most - 1] + "…", quote=False)


def axis(title: str | None = None, **options: Any) -> dict[str, Any]:
    titled = {"title": {"text": text(title, 48), "standoff": 10}} if title else {}
    return (
        {
            "automargin": True,
            "fixedrange": True,
            "zeroline": False,
            "ticks": "",
            "ticklabelstandoff": 4,
            "gridcolor": FAINT,
        }
        | titled
        | options
    )


def amount_axis(title: str | None = None, **options: Any) -> dict[str, Any]:
    return axis(title, tickformat=",~r", **options)


def share_axis(title: str | None = None, **options: Any) -> dict[str, Any]:
    return axis(title, tickformat=".1~%", **options)


def label_axis(labels: Sequence[object], title: str | None = None, every: int = 1, **options: Any) -> dict[str, Any]:
    """Labels sit at positions 0, 1, 2…, so that none is read as a date or a number."""
    positions = list(range(0, len(labels), every))
    ticks = {"tickvals": positions, "ticktext": [text(labels[i], LONGEST_LABEL) for i in positions]}
    return axis(title, **ticks | {"showgrid": False, "range": [-0.6, len(labels) - 0.4]} | options)


def down_axis(labels: Sequence[str]) -> dict[str, Any]:
    return label_axis(labels, range=[len(labels) - 0.4, -0.6], ticklabelstandoff=6)


def figure(
    traces: list[dict[str, Any]], x: dict[str, Any], y: dict[str, Any], height: int = 320, **layout: Any
) -> Figure:
    base = {
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 28, "b": 8},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "font": {"family": FONT, "size": 12},
        "hovermode": "closest",
        "dragmode": False,
        "hoverlabel": {"bgcolor": "#20242c", "bordercolor": "#20242c", "font": {"color": "#fff"}, "align": "left"},
        "showlegend": sum("name" in trace and trace.get("showlegend", True) for trace in traces) > 1,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1.01,
            "yanchor": "bottom",
            "itemclick": False,
            "itemdoubleclick": False,
        },
        "xaxis": x,
        "yaxis": y,
    }
    return {"data": traces, "layout": base | layout}


def series(
    x: Iterable[Any], y: Iterable[Any], hover: Sequence[str], colour: str = ACCENT, **options: Any
) -> dict[str, Any]:
    marks = {"mode": "lines+markers", "line": {"color": colour, "width": 2}, "marker": {"color": colour, "size": 7}}
    hovering = {"hovertext": list(hover), "hoverinfo": "text"} if len(hover) else {"hoverinfo": "skip"}
    return {"type": "scatter", "x": list(x), "y": list(y)} | marks | hovering | options


def diagonal(ends: list[float], name: str) -> dict:
    return series(ends, ends, [], name=name, mode="lines", line={"color": GREY, "width": 1.5, "dash": "dash"})


def reference_line(along: str, at: float, dash: str = "dash") -> dict[str, Any]:
    """A line at a value of the "x" or "y" axis."""
    return _spanning(along, at, at) | {"type": "line", "line": {"color": GREY, "width": 1.5, "dash": dash}}


def band(along: str, low: float, high: float) -> dict[str, Any]:
    return _spanning(along, low, high) | {"type": "rect", "fillcolor": FAINT, "line": {"width": 0}}


def target_shapes(along: str, view: View) -> list[dict[str, Any]]:
    return [band(along, view.lowest_acceptable, view.rule.level), reference_line(along, view.rule.level)]


def target_legend(view: View) -> str:
    return (
        f"The dashed line is the {level_text(view.rule.level)} promise, and the shaded band, down to "
        f"{level_text(view.lowest_acceptable)}, is tolerated."
    )


def chart(name: str, drawing: Figure, description: str) -> Node:
    """A click on a mark whose `customdata` is an address goes there."""
    graph = dcc.Graph(
        id={"chart": name}, figure=drawing, config=CONFIG, style={"height": f"{drawing['layout']['height']}px"}
    )
    return html.Div(graph, className="chart", role="img", **aria(label=description))


def _spanning(along: str, low: float, high: float) -> dict[str, Any]:
    across = "y" if along == "x" else "x"
    return {
        f"{along}0": low,
        f"{along}1": high,
        f"{across}ref": "paper",
        f"{across}0": 0,
        f"{across}1": 1,
        "layer": "below",
    }
