"""The intervals themselves: a strip of them, their promise across levels, and their widths."""

from collections.abc import Callable

import numpy as np
import polars as pl

from coverlens.dashboard.figures.base import (
    ACCENT,
    CLEAR,
    VERDICT_MARKS,
    Figure,
    amount_axis,
    axis,
    diagonal,
    figure,
    label_axis,
    series,
    share_axis,
    text,
)
from coverlens.engine.audit.widths import Density
from coverlens.engine.core.text import amount, counted, level_text, percent
from coverlens.engine.runs.filters import day_text

FLATTENING = 30
SPIKE = 5


def strip(intervals: pl.DataFrame, target: str) -> Figure:
    rows = intervals.with_row_index("x").to_dicts()
    place, y_axis = _scale(intervals, target)
    traces = []
    for name, colour, symbol, size in (
        ("Inside its interval", ACCENT, "circle", 4),
        ("Missed", *VERDICT_MARKS["short"], 7),
    ):
        picked = [row for row in rows if row["covered"] == (name != "Missed")]
        x = [value for row in picked for value in (row["x"], row["x"], None)]
        y = [value for row in picked for value in (place(row["lower"]), place(row["upper"]), None)]
        traces.append(
            series(x, y, [], mode="lines", line={"color": colour, "width": 3}, opacity=0.35, showlegend=False)
        )
        hover = [
            f"{amount(row['actual'])}<br>interval {amount(row['lower'])} to {amount(row['upper'])}" for row in picked
        ]
        marker = {"color": colour, "symbol": symbol, "size": size}
        dots = [row["x"] for row in picked], [place(row["actual"]) for row in picked]
        traces.append(series(*dots, hover, name=name, mode="markers", marker=marker))
    x_axis = axis(
        "Rows, from lowest to highest prediction", showticklabels=False, showgrid=False, range=[-1, len(rows)]
    )
    return figure(traces, x_axis, y_axis)


def _scale(intervals: pl.DataFrame, target: str) -> tuple[Callable[[float], float], dict]:
    """Linear, unless a few huge values would flatten the rest. Then logarithmic, but passing through zero."""
    values = intervals.select("actual", "lower", "upper").to_numpy().ravel()
    sizes = abs(values[values != 0])
    if not len(sizes) or sizes.max() < FLATTENING * np.median(sizes):
        return float, amount_axis(target)
    first, last = (int(np.ceil(np.log10(size))) for size in (np.quantile(sizes, 0.05), sizes.max()))

    def place(value: float) -> float:
        return round(float(np.arcsinh(value / 10.0**first)), 3)

    ticks = [0, *(sign * 10.0**power for sign in (1, -1) for power in range(first, last + 1))]
    return place, axis(f"{target} (log scale)", tickvals=list(map(place, ticks)), ticktext=list(map(amount, ticks)))


def promise(curve: pl.DataFrame) -> Figure:
    levels = curve["level"].to_list()
    hover = [f"Promised {level_text(a)}<br>Held {percent(c)} of {counted(n, 'row')}" for a, n, c in curve.rows()]
    ideal = diagonal([min(0.5, *levels), 1], "As promised")
    observed = series(levels, curve["coverage"].to_list(), hover, name="Observed")
    return figure([ideal, observed], share_axis("Promised"), share_axis("Observed"))


def mean_bounds(deciles: pl.DataFrame, title: str) -> Figure:
    rows = deciles.filter(pl.col("mean_width").is_not_null()).to_dicts()
    trace = {
        "type": "bar",
        "x": [row["decile"] - 1 for row in rows],
        "base": [row["mean_lower"] for row in rows],
        "y": [row["mean_width"] for row in rows],
        "width": 0.45,
        "marker": {"color": ACCENT, "opacity": 0.6},
        "hovertext": [f"{amount(row['mean_lower'])} to {amount(row['mean_upper'])}" for row in rows],
        "hoverinfo": "text",
    }
    return figure([trace], label_axis(deciles["decile"].to_list(), title), amount_axis("Mean interval"))


def density_map(density: Density, name: str, is_date: bool) -> Figure:
    trace = {
        "type": "heatmap",
        "x": [day_text(day) for day in density.x] if is_date else density.x.tolist(),
        "y": density.width.tolist(),
        "z": np.sqrt(density.counts).round(1).tolist(),  # or the densest cell would hide the rest
        "text": density.counts.tolist(),
        "hovertemplate": "%{text:,} rows<br>width about %{y:,.3r}<extra></extra>",
        "colorscale": [[0, CLEAR], [0.001, "rgba(74,120,208,0.08)"], [1, ACCENT]],
        "zmin": 0,
        "showscale": False,
    }
    x = axis(name, type="date") if is_date else amount_axis(name) | {"tickformat": "~r"}
    return figure([trace], x | {"showgrid": False}, amount_axis("Interval width"), 360)


def relative_widths(table: pl.DataFrame, target: str) -> Figure:
    hover = [f"{text(label)}<br>width is {percent(share)} of the value" for label, _, share in table.rows()]
    trace = series(range(table.height), table["relative_width"].to_list(), hover)
    y = axis("Width ÷ actual value", tickformat=",.0%", rangemode="tozero")
    shares = table["relative_width"].drop_nulls().to_numpy()
    if len(shares) and 0 < SPIKE * shares.min() < shares.max():  # values near zero would flatten the rest
        steps = (1, 2, 5) if shares.max() < 300 * shares.min() else (1,)
        ticks = [step * 10.0**power for power in range(-6, 13) for step in steps]
        labels = [f"{amount(100 * tick)}%" for tick in ticks]
        y = axis("Width ÷ actual value (log scale)", type="log", tickvals=ticks, ticktext=labels)
    return figure([trace], label_axis(range(1, table.height + 1), f"Decile of {target}"), y, 360)
