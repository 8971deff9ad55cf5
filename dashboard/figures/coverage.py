"""Coverage against its target: dots with error bars, a grid of two columns, and before against after."""

from collections.abc import Sequence
from typing import Any

from coverlens.dashboard.figures.base import (
    CLEAR,
    GREY,
    VERDICT_MARKS,
    Figure,
    down_axis,
    figure,
    label_axis,
    series,
    share_axis,
    target_shapes,
    text,
)
from coverlens.dashboard.ui.table import Row
from coverlens.engine.audit.view import View
from coverlens.engine.audit.wording import VERDICT_WORDS, figure_with_bar
from coverlens.engine.core.text import counted, percent

ROW_HEIGHT = 26
MOST_TICKS = 12
FEWEST_TO_SET_THE_SCALE = 10
GRID_SHAPES = {"short": "◆ ", "meets": "● ", "unclear": "○ ", None: ""}
GRID_COLOURS = {"meets": "rgba(23,145,122,0.3)", "unclear": "rgba(139,144,154,0.13)", "short": "rgba(217,89,15,0.5)"}


def dot_plot(
    rows: Sequence[Row],
    labels: Sequence[str],
    view: View,
    links: Sequence[str] | None = None,
    across: str | None = None,
) -> Figure:
    """One line for each row or, given the title of an ordered axis in `across`, one column."""
    along, other = ("y", "x") if across else ("x", "y")
    limits, traces = _coverage_range(rows, view), []
    for verdict, (colour, symbol) in VERDICT_MARKS.items():
        if positions := [i for i, row in enumerate(rows) if row["verdict"] == verdict]:
            picked = [rows[i] | {"coverage": max(rows[i]["coverage"], limits[0])} for i in positions]
            arrow = "triangle-down-open" if across else "triangle-left-open"
            symbols = [arrow if rows[i]["coverage"] < limits[0] else symbol for i in positions]
            mark = {"color": colour, "size": 9, "line": {"width": 1.5, "color": colour}}
            trace: dict[str, Any] = {
                "type": "scatter",
                "mode": "markers",
                along: [round(row["coverage"], 4) for row in picked],
                other: positions,
                f"error_{along}": _error_bars(picked, colour),
                "marker": mark | {"symbol": symbols},
                "hovertext": [_hover(labels[i], rows[i]) for i in positions],
                "hoverinfo": "text",
                "cliponaxis": False,
                "showlegend": False,
            }
            key = series(
                [None], [None], [], name=VERDICT_WORDS[verdict], mode="markers", marker=mark | {"symbol": symbol}
            )
            traces += [trace | ({"customdata": [links[i] for i in positions]} if links else {}), key]
    share, shapes = share_axis("Coverage", range=limits), target_shapes(along, view)
    if across:
        x = label_axis(labels, across, every=-(-len(labels) // MOST_TICKS) or 1)
        if rows and rows[-1].get("pooled"):  # or it would pass for the next value on the axis
            kept = sum(position < len(rows) * 0.9 - 1 for position in x["tickvals"])
            x |= {
                "tickvals": [*x["tickvals"][:kept], len(rows) - 1],
                "ticktext": [*x["ticktext"][:kept], "small<br>groups"],
            }
        return figure(traces, x, share, shapes=shapes, showlegend=True)
    return figure(traces, share, down_axis(labels), _height(rows), shapes=shapes, showlegend=True)


def before_and_after(rows: Sequence[Row], view: View) -> Figure:
    drawing = dot_plot(rows, [row["group"] for row in rows], view)
    hover = [f"Before: {percent(row['coverage_before'])}" for row in rows]
    marker: dict[str, Any] = {"color": GREY, "size": 8, "line": {"width": 2, "color": GREY}}
    limits = drawing["layout"]["xaxis"]["range"]
    telling = [row for row in rows if row["n"] >= FEWEST_TO_SET_THE_SCALE or row["verdict_before"] == "short"]
    edge = limits[0] = min([limits[0], *(row["coverage_before"] - 0.02 for row in telling)])
    before = [max(edge, row["coverage_before"]) for row in rows]
    marker["symbol"] = ["x-thin" if row["coverage_before"] >= edge else "triangle-left-open" for row in rows]
    drawing["data"].insert(
        0, series(before, range(len(rows)), hover, name="Before", mode="markers", marker=marker, cliponaxis=False)
    )
    return drawing


def grid(rows: Sequence[Row], down: Sequence[str], across: Sequence[str], links: Sequence[str]) -> Figure:
    """Cells are coloured by verdict, not by coverage, which in a small cell is mostly noise."""

    def cells(values: Sequence[Any], empty: Any) -> list[list[Any]]:
        placed = {(row["group"], row["cross_group"]): value for row, value in zip(rows, values, strict=True)}
        return [[placed.get((y, x), empty) for x in across] for y in down]

    tones = list(GRID_COLOURS)
    trace = {
        "type": "heatmap",
        "z": cells([tones.index(row["verdict"] or "unclear") for row in rows], None),
        "text": cells([f"{GRID_SHAPES[row['verdict']]}{percent(row['coverage'])}" for row in rows], ""),
        "texttemplate": "%{text}",
        "textfont": {"size": 11},
        "hovertext": cells([_hover(f"{row['group']} · {row['cross_group']}", row) for row in rows], ""),
        "hoverinfo": "text",
        "hoverongaps": False,
        "customdata": cells(links, ""),
        "colorscale": [[position / 2, colour] for position, colour in enumerate(GRID_COLOURS.values())],
        "zmin": 0,
        "zmax": 2,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    return figure([trace], label_axis(across, side="top"), down_axis(down), 60 + 30 * len(down), plot_bgcolor=CLEAR)


def _height(rows: Sequence[Row]) -> int:
    return 110 + ROW_HEIGHT * len(rows)


def _error_bars(rows: Sequence[Row], colour: str) -> dict[str, Any]:
    above = [round(row["ci_high"] - row["coverage"], 4) for row in rows]
    below = [round(row["coverage"] - row["ci_low"], 4) for row in rows]
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 0}


def _coverage_range(rows: Sequence[Row], view: View) -> list[float]:
    """A tiny group must not squeeze the rest: its bar may run off the edge, and its dot become an arrow there."""
    telling = [row for row in rows if row["n"] >= FEWEST_TO_SET_THE_SCALE or row["verdict"] == "short"] or rows
    lowest = min([view.lowest_acceptable, *(max(row["ci_low"], row["coverage"] - 0.15) for row in telling)])
    highest = max([view.rule.level, *(row["ci_high"] for row in rows)])
    return [max(-0.01, lowest - 0.02), min(1.005, highest + 0.02)]


def _hover(label: str, row: Row) -> str:
    size = f"{counted(row['n'], 'row')} · {VERDICT_WORDS[row['verdict']]}"
    return f"<b>{text(label, 80)}</b><br>{figure_with_bar(row)}<br>{size}"
