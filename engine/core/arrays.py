"""Names for the kinds of array that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Rows = Ints | slice
EVERY = slice(None)


def members(codes: Ints, count: int) -> list[Ints]:
    """The positions that have each code."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count).cumsum()[:-1])
