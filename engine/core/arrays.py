"""Names for the kinds of array that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Rows = Ints | slice
EVERY = slice(None)


def code_counts(codes: Ints, size: int) -> Ints:
    """As `np.bincount`, which widens each code first. Bytes are counted in pairs, which halves that."""
    if codes.dtype != np.uint8 or len(codes) < 200_000 or not codes.flags.c_contiguous:
        return np.bincount(codes, minlength=size)
    even = len(codes) // 2 * 2
    pairs = np.zeros(1 << 16, dtype=np.int64)
    # In parts, so that the wide copy stays small.
    for part in np.array_split(codes[:even].view(np.uint16), even // 1_000_000 + 1):
        pairs += np.bincount(part, minlength=1 << 16)
    square = pairs.reshape(256, 256)
    counts = square.sum(axis=0) + square.sum(axis=1) + np.bincount(codes[even:], minlength=256)
    return np.pad(counts, (0, max(0, size - 256)))[:size]


def members(codes: Ints, count: int) -> list[Ints]:
    """The positions that have each code."""
    return np.split(np.argsort(codes, kind="stable"), np.bincount(codes, minlength=count).cumsum()[:-1])
