"""Arithmetic that gives the same bits on every processor.

NumPy's exp and log and the BLAS kernels round their last bits differently from one processor to the next. A tree
that must choose between two equally good splits turns such a bit into another model. Adding, multiplying, dividing
and square roots round alike everywhere, so a result is either built from those alone or snapped to a coarse grid.
"""

import math

import numpy as np
from numpy.polynomial.polynomial import polyval

from coverlens.engine.core.arrays import Floats

LN_2 = 0.6931471805599453
EXP_SERIES = [1 / math.factorial(power) for power in range(14)]
ATANH_SERIES = [1 / power for power in range(1, 35, 2)]
# Numbers of this many bits can be squared and summed within a float's 53.
EXACT_PRODUCT_SHARE = 2.0**-24
ERROR_SHARE = 2.0**-5
FINEST_STEP = 2.0**-20


def exp(values: Floats) -> Floats:
    doublings = np.rint(np.nan_to_num(values) / LN_2)
    return np.ldexp(polyval(values - doublings * LN_2, EXP_SERIES), doublings.astype(np.int32))


def log(values: Floats) -> Floats:
    """For positive values."""
    halves, doublings = np.frexp(values)
    ratio = (2 * halves - 1) / (2 * halves + 1)
    return (doublings - 1) * LN_2 + 2 * ratio * polyval(ratio * ratio, ATANH_SERIES)


def _grid_step(at_most: float) -> float:
    """A power of two, so that last-bit differences in `at_most` give the same grid."""
    return math.ldexp(0.5, math.frexp(at_most)[1])


def error_step(error: float) -> float:
    """A grid for estimates of a standardised target: far finer than their error, far coarser than the processor's."""
    return _grid_step(max(ERROR_SHARE * error, FINEST_STEP))


def snap(values: Floats, step: float) -> Floats:
    return np.rint(values / step) * step


def with_exact_distances(points: Floats, farthest: Floats | None = None) -> Floats:
    """Rounded just enough that distances involve no rounding, so equally near neighbours tie on every processor.

    Sets of points share a grid if they are given the same `farthest` points.
    """
    farthest = points if farthest is None else farthest
    return snap(points, _grid_step(EXACT_PRODUCT_SHARE * float(np.sqrt((farthest * farthest).sum(axis=1).max()))))
