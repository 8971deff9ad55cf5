"""Margins that follow the recent misses (Angelopoulos, Candès and Tibshirani, 2023), replayed date by date."""

import math

import numpy as np

from coverlens.engine.core.arrays import Floats

RECENT_STEPS = 14
RECENT_MISSES = 20
FEWEST_MISSES = 2
MOST_RECENT_ROWS = 4_000
GAIN, MOST_GAIN = 0.1, 0.5


def replay(beyond: Floats, steps: Floats, made: Floats, level: float) -> tuple[Floats, Floats]:
    """The distinct steps, and (steps + 1) × (lower, upper): the margins before any is known, and after each.

    `beyond` is (lower, upper) × rows: how far each true value lies outside that bound, and −∞ if there is none.
    A row whose forecast was `made` in one step gets the margins that the steps before that one gave.
    """
    is_end = np.isfinite(beyond).any(axis=1)
    usable = np.flatnonzero(np.isfinite(beyond[is_end]).all(axis=0) & ~np.isnan(steps))
    usable = usable[np.argsort(steps[usable], kind="stable")]
    distinct, starts = np.unique(steps[usable], return_index=True)
    ends, known = np.append(starts[1:], len(usable)).tolist(), np.searchsorted(distinct, made[usable])
    scores, tail = beyond[is_end][:, usable], (1 - level) / max(1, int(is_end.sum()))
    margins, pull = np.zeros((len(distinct) + 1, is_end.sum())), np.zeros(is_end.sum())
    for step, (start, end) in enumerate(zip(starts.tolist(), ends, strict=False)):
        if end * tail < FEWEST_MISSES:
            continue
        first = max(0, min(starts[max(0, step + 1 - RECENT_STEPS)], end - math.ceil(RECENT_MISSES / tail)))
        recent = np.sort(scores[:, first : end : (end - first) // MOST_RECENT_ROWS + 1])
        quantile = recent[:, min(recent.shape[1], math.ceil((1 - tail) * (recent.shape[1] + 1))) - 1]
        if start * tail >= FEWEST_MISSES:
            # The recent quantile lags behind a drift. This makes up for every miss too many, or too few.
            missed = (scores[:, start:end] > margins[known[start:end]].T).mean(axis=1)
            delay = step + 1 - known[start:end].mean()
            pull += min(MOST_GAIN, GAIN * math.sqrt(end - start)) / delay * (missed - tail)
        margins[step + 1] = quantile + pull * (
            recent[:, -1 - int(recent.shape[1] * tail / 2)] - recent[:, recent.shape[1] // 2]
        )
    both = np.zeros((len(margins), 2))
    both[:, is_end] = margins
    return distinct, both
