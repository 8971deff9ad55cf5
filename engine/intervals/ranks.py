"""Conformal ranks in exact arithmetic: in floats, floor((1 - 0.9) * 200) is 19."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import TooFewRowsError
from coverlens.engine.core.text import level_text


@lru_cache(maxsize=64)
def miss_rate(level: float) -> float:
    """α, without the rounding error of `1 - level`."""
    return float(1 - Fraction(str(level)))


def rows_needed(level: float) -> int:
    exact = Fraction(str(level))
    return math.ceil(exact / (1 - exact))


def conformal_rank(count: int, level: float) -> int:
    """⌈level × (count + 1)⌉, counting from 1."""
    rank = math.ceil(Fraction(str(level)) * (count + 1))
    if rank > count:
        raise TooFewRowsError(
            f"A {level_text(level)} level needs at least {rows_needed(level):,} calibration rows, "
            f"and there are {count:,}. Choose a lower level, or bring more rows."
        )
    return rank


def conformal_quantile(scores: Floats, level: float) -> float:
    position = conformal_rank(len(scores), level) - 1
    return float(np.partition(scores, position)[position])
