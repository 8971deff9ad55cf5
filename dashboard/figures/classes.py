"""Sets and probabilities: their sizes, the classes that they confuse, and the reliability diagram."""

from collections.abc import Sequence

from coverlens.dashboard.figures.base import (
    ACCENT,
    CLEAR,
    Figure,
    amount_axis,
    diagonal,
    down_axis,
    figure,
    label_axis,
    series,
    share_axis,
    text,
)
from coverlens.dashboard.ui.table import Row
from coverlens.engine.core.text import amount, counted, percent


def size_bars(rows: Sequence[Row], links: Sequence[str]) -> Figure:
    total = sum(row["n"] for row in rows)
    trace = {
        "type": "bar",
        "x": list(range(len(rows))),
        "y": [round(row["n"] / total, 4) for row in rows],
        "width": 0.55,
        "marker": {"color": ACCENT, "opacity": 0.75},
        "hovertext": [
            f"Size {row['range']}<br>{counted(row['n'], 'row')}, {percent(row['coverage'])} covered" for row in rows
        ],
        "hoverinfo": "text",
        "customdata": list(links),
    }
    return figure(
        [trace], label_axis([row["range"] for row in rows], "Classes in the set"), share_axis("Share of rows")
    )


def mean_size_bars(rows: Sequence[Row], links: Sequence[str]) -> Figure:
    trace = {
        "type": "bar",
        "orientation": "h",
        "x": [round(row["mean_size"], 3) for row in rows],
        "y": list(range(len(rows))),
        "width": 0.55,
        "marker": {"color": ACCENT, "opacity": 0.75},
        "hovertext": [f"{text(row['group'], 60)}<br>{amount(row['mean_size'])} classes" for row in rows],
        "hoverinfo": "text",
        "customdata": list(links),
    }
    return figure([trace], amount_axis("Mean size"), down_axis([row["group"] for row in rows]), 90 + 26 * len(rows))


def confusion_grid(pairs: Sequence[Row], classes: Sequence[str]) -> Figure:
    placed = {(row["class"], row["other"]): row for row in pairs}
    cells = [[placed.get((true, other)) for other in classes] for true in classes]
    trace = {
        "type": "heatmap",
        "z": [[cell and round(cell["share"], 4) for cell in line] for line in cells],
        "text": [[percent(cell["share"]) if cell else "" for cell in line] for line in cells],
        "texttemplate": "%{text}",
        "textfont": {"size": 11},
        "hovertext": [[_pair_text(cell) if cell else "" for cell in line] for line in cells],
        "hoverinfo": "text",
        "hoverongaps": False,
        "colorscale": [[0, "rgba(74,120,208,0.06)"], [1, "rgba(74,120,208,0.6)"]],
        "zmin": 0,
        "showscale": False,
        "xgap": 2,
        "ygap": 2,
    }
    across, down = (
        label_axis(classes, "Also in the set", side="top"),
        down_axis(classes) | {"title": {"text": "True class"}},
    )
    return figure([trace], across, down, 110 + 30 * len(classes), plot_bgcolor=CLEAR)


def reliability_diagram(rows: Sequence[Row]) -> Figure:
    hover = [
        f"Stated {percent(row['stated'])}<br>True in {percent(row['observed'])} ({percent(row['ci_low'])} to "
        f"{percent(row['ci_high'])})<br>{counted(row['n'], 'row')}"
        for row in rows
    ]
    bars = {
        "array": [round(row["ci_high"] - row["observed"], 4) for row in rows],
        "arrayminus": [round(row["observed"] - row["ci_low"], 4) for row in rows],
        "color": ACCENT,
        "thickness": 1.5,
        "width": 0,
    }
    stated, observed = ([round(row[key], 4) for row in rows] for key in ("stated", "observed"))
    ends = [min(*stated, *(row["ci_low"] for row in rows)), max(*stated, *(row["ci_high"] for row in rows))]
    dots = series(stated, observed, hover, name="Observed", error_y=bars, mode="markers", cliponaxis=False)
    return figure([diagonal(ends, "As stated"), dots], share_axis("Stated chance"), share_axis("Came true"), 380)


def _pair_text(pair: Row) -> str:
    true, other = text(pair["class"], 60), text(pair["other"], 60)
    return (
        f"Of {counted(pair['n'], 'row')} of {true}<br>{pair['held']:,} sets hold {other}<br>{pair['instead']:,} in "
        "its place"
    )
