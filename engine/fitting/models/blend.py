"""Weights for several estimates of one target."""

import numpy as np
from scipy.optimize import nnls

from coverlens.engine.core.arrays import Floats
from coverlens.engine.fitting.models.portable import snap

ROUNDS = 5
# The pull towards equal weights, in rows. Members that agree would otherwise get other weights in every fold.
PRIOR_ROWS = 10
WEIGHT_STEP = 2.0**-20


def blend_weights(members: Floats, target: Floats) -> Floats:
    """None is negative. A row counts for less the larger its error is, so that a few do not decide."""
    count = members.shape[1]
    weights = snap(nnls(members, target)[0], WEIGHT_STEP)
    for _ in range(ROUNDS):
        errors = np.abs(target - blended(members, weights))
        trust = 1 / np.sqrt(errors + errors.mean() / 2 + np.finfo(float).eps)
        pull = np.sqrt(PRIOR_ROWS * np.square(errors * trust).mean())
        system = np.vstack([members * trust[:, None], pull * np.eye(count)])
        weights = snap(nnls(system, np.append(target * trust, np.full(count, pull / count)))[0], WEIGHT_STEP)
    return weights


def blended(members: Floats, weights: Floats) -> Floats:
    """Not a matrix product, whose last bit depends on the processor and on the number of rows."""
    return (members * weights).sum(axis=1)


def blend_error(members: Floats, target: Floats) -> float:
    """The root mean square error of the best blend."""
    return float(np.sqrt(np.square(target - blended(members, snap(nnls(members, target)[0], WEIGHT_STEP))).mean()))
