"""Two values for each label, joined by a line."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from coverlens.dashboard.figures.base import ACCENT, FAINT, GREY, Figure, figure, label_axis, series

MARKS = ({"color": GREY, "symbol": "diamond", "size": 10}, {"color": ACCENT, "size": 10})


def dumbbells(
    labels: Sequence[str], pair: Mapping[str, Sequence[float]], x: dict, write: Callable[[float], str], **layout: Any
) -> Figure:
    ends = [value for first, second in zip(*pair.values(), strict=True) for value in (first, second, None)]
    lines = [position for position in range(len(labels)) for _ in range(3)]
    traces = [series(ends, lines, [], mode="lines", line={"color": FAINT, "width": 6}, showlegend=False)]
    for (name, values), marker in zip(pair.items(), MARKS, strict=True):
        hover = [f"{name}: {write(value)}" for value in values]
        traces.append(series(values, range(len(labels)), hover, name=name, mode="markers", marker=marker))
    return figure(traces, x, label_axis(labels, range=[len(labels) - 0.5, -0.5]), 110 + 30 * len(labels), **layout)
