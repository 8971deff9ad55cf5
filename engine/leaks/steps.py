"""Whether a column is an exact, ordered function of a measure: a flag, bands, or the measure on another scale.

A flag cuts through the thick of the rows, so that near neighbours fall on either side. A real group that fails
completely can be just as cleanly apart, but there is a gap between its rows and the others.
"""

from enum import Enum, auto

import numpy as np
from scipy.special import gammaln

from coverlens.engine.core.arrays import Floats

FLAG_LEVELS = 3
DISORDER_SHARE = 0.02
OVERLAP_SHARE = 0.1
CLEAR_SHARE = 0.7
CUTS_EXAMINED = 15
NEIGHBOURS = 5
VALLEY, WARY_VALLEY = 5, 2
LEAP = 25
LEAST_ORDERINGS = 1e8


class Steps(Enum):
    DISORDERED = auto()
    APART = auto()
    """In order, but with gaps between the levels."""
    CUT = auto()


def steps(column: Floats, measure: Floats, slack: Floats, wary: bool = False) -> Steps:
    """How the column rises with the measure. A fall within `slack` is put down to rounding.

    If `wary`, a narrower gap is enough to set a flag's levels apart.
    """
    known = np.isfinite(column) & np.isfinite(measure)
    order = np.lexsort((measure[known], column[known]))
    column, measure, slack = column[known][order], measure[known][order], slack[known][order]
    starts = np.flatnonzero(np.diff(column)) + 1
    sizes = np.diff([0, *starts, len(column)])
    if gammaln(len(column) + 1) - gammaln(sizes + 1).sum() < np.log(LEAST_ORDERINGS):
        return Steps.DISORDERED  # so few rows could line up by chance
    falls = measure[starts - 1] - measure[starts] > slack[starts - 1] + slack[starts]
    if falls.mean() > DISORDER_SHARE:
        return Steps.DISORDERED
    levels = np.split(measure, starts)
    busiest = np.argsort(-np.minimum(sizes[:-1], sizes[1:]), kind="stable")[:CUTS_EXAMINED]
    cuts = [(levels[cut], levels[cut + 1]) for cut in busiest]
    is_flag = len(levels) <= FLAG_LEVELS
    gaps = np.array([_gap(*cut, WARY_VALLEY if wary and is_flag else VALLEY) for cut in cuts])
    if is_flag:
        if any(_overlap(*cut) > OVERLAP_SHARE for cut in cuts):
            return Steps.DISORDERED
        return Steps.CUT if (gaps <= 1).all() else Steps.APART
    # Where the slack is as large as the measure's spread, nothing falls whatever the column is.
    early, late = starts[: len(starts) // 2], starts[-(len(starts) // 2) :]
    if np.mean(measure[late] - measure[early] > slack[late] + slack[early]) < CLEAR_SHARE:
        return Steps.DISORDERED
    return Steps.CUT if (gaps > 1).sum() <= (gaps <= 1).sum() / 2 else Steps.APART


def _overlap(low: Floats, high: Floats) -> float:
    """The share of the smaller side that would have to go for the two to be apart."""
    return float(min((low >= high[0]).sum(), (high <= low[-1]).sum()) / min(len(low), len(high)))


def _gap(low: Floats, high: Floats, valley: float) -> float:
    """Above 1 if values thin out around the cut, or leap across it. NaN if each side is a single value."""
    tolerance = 1e-9 * max(abs(low[-1]), abs(high[0]), high[-1] - low[0])
    low, high = (side[np.append(True, np.diff(side) > tolerance)] for side in (low, high))
    within = [_spacing(side[len(side) // 8 : len(side) - len(side) // 8]) for side in (low, high) if len(side) > 1]
    if not within:
        return np.nan
    edges = low[-NEIGHBOURS:], high[:NEIGHBOURS]
    leap = (high[0] - low[-1]) / min(_spacing(edge) for edge in edges if len(edge) > 1)
    return max(_spacing(np.concatenate(edges)) / max(within) / valley, leap / LEAP)


def _spacing(values: Floats) -> float:
    return float(np.ptp(values) / (len(values) - 1))
