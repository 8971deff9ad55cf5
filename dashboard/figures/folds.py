"""Folds: their scores, which rows they hold, and how figures move with k."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from coverlens.dashboard.figures.base import (
    ACCENT,
    FAINT,
    GREY,
    Figure,
    axis,
    band,
    figure,
    label_axis,
    reference_line,
    series,
)
from coverlens.engine.core.arrays import Floats, Ints

DIAGRAM_ROWS = 180
type Writer = Callable[[float], str]


def fold_dots(
    folds: Sequence[int], scores: Sequence[float], mean: float, expected: tuple[float, float], y: dict, write: Writer
) -> Figure:
    hover = [f"Fold {fold}: {write(score)}" for fold, score in zip(folds, scores, strict=True)]
    dots = series(range(len(scores)), scores, hover, mode="markers", marker={"color": ACCENT, "size": 11})
    shapes = [band("y", *expected), reference_line("y", mean, "solid")]
    low, high = min(expected[0], *scores), max(expected[1], *scores)
    room = (high - low) / 5 or 0.01
    return figure([dots], label_axis(folds, "Fold"), y | {"range": [low - room, high + room]}, shapes=shapes)


def split_diagram(folds: Ints, k: int) -> Figure:
    shown = folds[np.linspace(0, len(folds) - 1, min(len(folds), DIAGRAM_ROWS)).astype(int)]
    trace = {
        "type": "heatmap",
        "z": (shown == np.arange(k)[:, None]).astype(int).tolist(),
        "colorscale": [[0, FAINT], [1, ACCENT]],
        "showscale": False,
        "ygap": 3,
        "hoverinfo": "skip",
    }
    x = axis("Rows, in the table's order", showticklabels=False, showgrid=False)
    return figure([trace], x, label_axis(range(1, k + 1), "Fit", every=1 + k // 14, range=[k - 0.5, -0.5]))


def across_k(
    ks: Sequence[int], lines: Mapping[str, Sequence[float]], chosen: int, y: dict, write: Writer, links: Sequence[str]
) -> Figure:
    traces = [
        series(ks, values, [f"k = {k}: {write(v)}" for k, v in zip(ks, values, strict=True)], colour, name=name)
        | {"customdata": list(links)}
        for (name, values), colour in zip(lines.items(), (ACCENT, GREY), strict=False)
    ]
    x = axis("Number of folds, k", showgrid=False, tickvals=[k for k in (2, 5, 10, 15, 20) if k <= ks[-1]])
    return figure(traces, x, y, 260, shapes=[reference_line("x", chosen, "dot")])


def paired_differences(differences: Floats, mean: float, error_bar: tuple[float, float], x: dict) -> Figure:
    counts, edges = np.histogram(differences, bins=21)
    bars = {
        "type": "bar",
        "x": ((edges[:-1] + edges[1:]) / 2).tolist(),
        "y": counts.tolist(),
        "marker": {"color": ACCENT, "opacity": 0.6},
        "hovertemplate": "%{y} folds<extra></extra>",
    }
    shapes = [band("x", *error_bar), reference_line("x", mean, "solid"), reference_line("x", 0)]
    return figure([bars], x, axis("Folds"), 260, shapes=shapes, bargap=0.1)
