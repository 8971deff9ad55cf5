"""Figures along time: coverage, width and score by period, and one series with its intervals."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from coverlens.dashboard.figures.base import (
    ACCENT,
    VERDICT_MARKS,
    Figure,
    amount_axis,
    axis,
    band,
    figure,
    series,
    text,
)
from coverlens.dashboard.figures.coverage import dot_plot
from coverlens.dashboard.ui.table import Row
from coverlens.engine.audit.view import View
from coverlens.engine.core.text import amount, level_text
from coverlens.engine.reading.cells import as_text


def coverage_by_period(
    rows: Sequence[Row], view: View, links: Sequence[str], is_calendar: bool, since: str | None
) -> Figure:
    drawing = dot_plot(rows, [row["period"] for row in rows], view, links, "Period")
    for trace in drawing["data"]:
        if trace["x"] != [None]:
            trace["x"] = [_moment(rows[at]["first"], is_calendar) for at in trace["x"]]
            trace["marker"] = trace["marker"] | {"size": 9 if len(rows) <= 70 else 5}
    drawing["layout"]["xaxis"] = _time_axis(is_calendar)
    if since:
        start, end = (_moment(each, is_calendar) for each in (since, rows[-1]["last"]))
        drawing["layout"]["shapes"].append(band("x", start, end) | {"fillcolor": "rgba(217,89,15,0.08)"})
    return drawing


def amount_by_period(rows: Sequence[Row], key: str, title: str, is_calendar: bool) -> Figure:
    hover = [f"{text(row['period'])}<br>{amount(row[key])}" for row in rows]
    values = [row[key] and float(f"{row[key]:.5g}") for row in rows]
    line = series([_moment(row["first"], is_calendar) for row in rows], values, hover)
    line |= {"mode": "lines"} if len(rows) > 20 else {}
    return figure([line], _time_axis(is_calendar), amount_axis(title, rangemode="tozero"), 240)


def fan_chart(table: pl.DataFrame, target: str, level: float) -> Figure:
    is_calendar = table["time"].dtype == pl.Datetime
    table = table.with_columns(
        as_text(table["time"]) if is_calendar else table["time"], pl.col(pl.Float64).round_sig_figs(6)
    )
    times, traces = table["time"].to_list(), []
    for suffix in (name.removeprefix("lower") for name in table.columns if name.startswith("lower")):
        edge: dict[str, Any] = {"mode": "lines", "line": {"width": 0}, "showlegend": False}
        named: dict[str, Any] = {} if suffix else {"name": f"{level_text(level)} interval", "showlegend": True}
        fill = {"fill": "tonexty", "fillcolor": "rgba(74,120,208,0.18)"}
        traces += [
            series(times, table[f"lower{suffix}"], [], **edge),
            series(times, table[f"upper{suffix}"], [], **edge | fill | named),
        ]
    for name, covered, (colour, symbol), size in (
        ("True value", True, (ACCENT, "circle"), 4),
        ("Missed", False, VERDICT_MARKS["short"], 8),
    ):
        own = table.filter(covered=covered)
        marker = {"color": colour, "symbol": symbol, "size": size}
        hover = "%{x}<br>%{y:,~r}<br>interval %{text}<extra></extra>"
        ends = [f"{amount(row['lower'])} to {amount(row['upper'])}" for row in own.to_dicts()]
        dots = series(
            own["time"], own["actual"], [], name=name, mode="markers", marker=marker, text=ends, hovertemplate=hover
        )
        traces.append(dots | {"hoverinfo": "all"})
    return figure(traces, _time_axis(is_calendar), amount_axis(target), 360)


def _moment(moment: str, is_calendar: bool) -> Any:
    return moment if is_calendar else float(moment)


def _time_axis(is_calendar: bool) -> dict[str, Any]:
    return axis(showgrid=False, type="date" if is_calendar else "linear")
