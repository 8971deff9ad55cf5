"""The weighted interval score (Bracher, Ray, Gneiting and Reich, 2021), in its three parts."""

from collections.abc import Mapping

import numpy as np

from coverlens.engine.core.arrays import Floats

PARTS = "dispersion", "overprediction", "underprediction"
BLOCK = 32_768  # rows whose sums stay in the processor's cache


def score_parts(actual: Floats, intervals: Mapping[float, tuple[Floats, Floats]], median: Floats | None) -> Floats:
    """Parts × rows. `intervals` has the bounds of each level. A row is scored on those that are finite."""
    parts = np.empty((len(PARTS), len(actual)))
    # The median is half of an interval of no width.
    terms = [(lower, upper, (1 - level) / 2, 1.0) for level, (lower, upper) in intervals.items()]
    terms += [] if median is None else [(median, median, 0.0, 0.5)]
    for start in range(0, len(actual), BLOCK):
        rows = slice(start, start + BLOCK)
        truth = actual[rows]
        sums, weights = np.zeros((len(PARTS), len(truth))), np.zeros(len(truth))
        with np.errstate(invalid="ignore", divide="ignore"):
            for lower, upper, tail, weight in terms:
                over, under = lower[rows] - truth, truth - upper[rows]
                if not (has := np.isfinite(over + under)).all():
                    over[~has] = under[~has] = 0
                sums[0] -= tail * (over + under)
                sums[1] += weight * np.maximum(over, 0)
                sums[2] += weight * np.maximum(under, 0)
                weights += weight * has
            parts[:, rows] = sums / weights
    return parts
