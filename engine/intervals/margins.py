"""One margin for each of several groups, which may overlap, so that each keeps the level."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import betainc

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.intervals.ranks import conformal_quantile, rows_needed

SWEEPS = 20
LOPSIDED_RISK = 0.001
DIGITS = 4
# The common margin serves every group that has none, so it rests on this many times the fewest rows.
STEADY = 10


def fit_margins(beyond: Floats, groups: Sequence[Ints], level: float, sweeps: int = SWEEPS) -> Floats:
    """(1 + groups) × (lower, upper): a margin for all rows, then what each group adds to it.

    `beyond` is (lower, upper) × rows: how far each true value lies outside that bound, and −∞ if there is no bound.
    """
    left, margins = beyond.copy(), np.zeros((1 + len(groups), 2))
    scores = beyond.max(axis=0)
    step = 10.0 ** (math.floor(math.log10(scores.std() or abs(scores).max() or 1)) - DIGITS)
    everyone, rest = np.arange(len(scores)), np.ones(len(scores), dtype=bool)
    for rows in groups:
        rest[rows] = False

    def move(term: int, change: Floats) -> float:
        # Rounded up, so that it reads well and a true value that lay on the new bound stays inside it.
        change = np.where(change == 0, 0, np.ceil(change / step + 1e-6) * step)
        left[:, groups[term - 1] if term else everyone] -= change[:, None]
        margins[term] += change
        return float(abs(change).max())

    common = np.flatnonzero(rest) if rest.sum() >= STEADY * rows_needed(level) else everyone
    move(0, _change(left[:, common], level, _is_lopsided(left[:, common], level)))
    sided: dict[int, bool] = {}
    for _ in range(sweeps):
        moved = 0.0
        for term, rows in enumerate(groups, start=1):
            own = left[:, rows]
            if term not in sided:
                sided[term] = _is_lopsided(own, level)
            moved = max(moved, move(term, _change(own, level, sided[term])))
        if moved <= 2 * step:
            break
    # Groups that pull against each other never settle. Widening alone leaves none of them short.
    for term, rows in [*enumerate(groups, start=1), (0, everyone)]:
        move(term, _change(left[:, rows], level, False).clip(0))
    return margins.round(-round(math.log10(step)))


def _change(beyond: Floats, level: float, is_sided: bool) -> Floats:
    if is_sided:
        return np.array([conformal_quantile(side, _one_side(level)) for side in beyond])
    return np.full(2, conformal_quantile(beyond.max(axis=0), level))


def _is_lopsided(beyond: Floats, level: float) -> bool:
    """Whether one margin for both bounds would leave the misses clearly on one side."""
    if beyond.shape[1] < rows_needed(_one_side(level)) or not np.isfinite(beyond).all():
        return False
    fewer, more = sorted((beyond > conformal_quantile(beyond.max(axis=0), level)).sum(axis=1))
    return bool(more and 2 * betainc(more, fewer + 1, 0.5) <= LOPSIDED_RISK)


def _one_side(level: float) -> float:
    return round((1 + level) / 2, 12)
