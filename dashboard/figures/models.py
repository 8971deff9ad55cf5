"""A backtest's models side by side. The one on view has the accent colour."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from coverlens.dashboard.figures.base import (
    ACCENT,
    GREY,
    Figure,
    amount_axis,
    diagonal,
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
from coverlens.engine.core.text import amount, level_text, percent

PART_MARKS = {
    "dispersion": ("Width", ACCENT, ""),
    "overprediction": ("Too high", GREY, ""),
    "underprediction": ("Too low", GREY, "/"),
}
OTHER_MARKS = (
    ("square-open", "solid"),
    ("triangle-up-open", "dot"),
    ("x-open", "dashdot"),
    ("diamond-open", "longdash"),
    ("star-open", "solid"),
)
MOST_LINES = len(OTHER_MARKS) + 1


def score_bars(rows: Sequence[Row], prefix: str, links: Sequence[str]) -> Figure:
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": name,
            "x": [row[prefix + part] for row in rows],
            "y": list(range(len(rows))),
            "width": 0.55,
            "marker": {"color": colour, "pattern": {"shape": pattern, "solidity": 0.4}},
            "hovertext": [
                f"{text(row['model'], 60)}<br>{name}: {amount(row[prefix + part])} of {amount(row[prefix + 'wis'])}"
                for row in rows
            ],
            "hoverinfo": "text",
            "customdata": list(links),
        }
        for part, (name, colour, pattern) in PART_MARKS.items()
    ]
    down = down_axis([row["model"] for row in rows])
    drawing = figure(traces, amount_axis("Weighted interval score"), down, 120 + 34 * len(rows), barmode="relative")
    drawing["layout"]["legend"]["traceorder"] = "normal"
    return drawing


def promise_lines(table: pl.DataFrame, models: Sequence[str]) -> Figure:
    ideal = diagonal([min(0.5, *table["level"]), 1], "As promised") | {"showlegend": False}
    places = table["level"].to_list(), [f"Promised {level_text(level)}" for level in table["level"]]
    return figure([ideal, *_lines(table, models, *places)], share_axis("Promised"), share_axis("Observed"), 360)


def horizon_lines(table: pl.DataFrame, models: Sequence[str], labels: Sequence[str], view: View) -> Figure:
    places = [labels.index(each) for each in table["horizon"]], [f"Horizon {text(each)}" for each in table["horizon"]]
    x = label_axis(labels, "Horizon", every=-(-len(labels) // 12))
    return figure(_lines(table, models, *places), x, share_axis("Coverage"), 360, shapes=target_shapes("y", view))


def _lines(table: pl.DataFrame, models: Sequence[str], x: list[Any], headings: list[str]) -> list[dict[str, Any]]:
    """The first of the models is the one on view."""
    table = table.with_columns(x=pl.Series(x), heading=pl.Series(headings))
    traces: list[dict[str, Any]] = []
    for model, (symbol, dash) in zip(models, [("circle", "solid"), *OTHER_MARKS], strict=False):
        own, colour = table.filter(model=model), GREY if traces else ACCENT
        hover = [
            f"{text(model, 60)}<br>{row['heading']}<br>Held {percent(row['coverage'])} of {row['n']:,}"
            for row in own.to_dicts()
        ]
        line, marker = (
            {"color": colour, "width": 1.3 if traces else 2.5, "dash": dash},
            {"color": colour, "symbol": symbol, "size": 7},
        )
        traces.append(series(own["x"], own["coverage"].round(4), hover, name=text(model, 24), line=line, marker=marker))
    return traces
