"""Exact CV+ bounds (Barber, Candès, Ramdas and Tibshirani, 2021) without the n × m matrix."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.intervals.ranks import conformal_rank

CELLS_PER_BLOCK = 120_000  # keeps one block's working arrays in the processor's cache


def cv_plus_bounds(scores: Floats, folds: Ints, lower: Floats, upper: Floats, level: float) -> tuple[Floats, Floats]:
    """`lower` and `upper` hold each fold's predictions for the new rows: folds × rows."""
    from_top = len(scores) + 1 - conformal_rank(len(scores), level)
    largest = np.full((len(lower), from_top + 1), -np.inf)
    for fold, row in enumerate(largest):
        top = np.sort(scores[folds == fold])[::-1][:from_top]
        row[: len(top)] = top

    def block(start: int) -> Floats:
        rows = slice(start, start + size)
        return _select(largest, np.hstack([-lower[:, rows], upper[:, rows]]), from_top).reshape(2, -1)

    size = max(1, CELLS_PER_BLOCK // (2 * len(lower)))
    starts = range(0, max(1, lower.shape[1]), size)
    with ThreadPoolExecutor(2) as pool:
        bounds = np.concatenate(list(pool.map(block, starts) if len(starts) > 1 else map(block, starts)), axis=1)
    return -bounds[0], bounds[1]


def _select(largest: Floats, shifts: Floats, rank: int) -> Floats:
    """For each column of `shifts`, the rank-th largest of all `largest[fold] + shifts[fold]`.

    Look `step` places ahead in each of the K descending lists. In the list whose value there is largest, those
    places all rank within K × (step − 1) + 1, ahead of the answer, so they are passed over. The rank still to go
    is the same for every row, and falls by a K-th each round.
    """
    fold_count, row_count = shifts.shape
    flat = largest.ravel()
    heads = np.repeat(np.arange(fold_count) * largest.shape[1], row_count).reshape(shifts.shape)
    # Several times faster than argmax down a short axis.
    marks = np.arange(fold_count, dtype=np.uint8)[:, None]
    rows = np.arange(row_count)
    while rank > 1:
        step = (rank - 2) // fold_count + 1
        ahead = flat[step - 1 :].take(heads)
        ahead += shifts
        leader = ((ahead == ahead.max(axis=0)) * marks).max(axis=0)
        heads.ravel()[leader.astype(np.intp) * row_count + rows] += step
        rank -= step
    return (flat.take(heads) + shifts).max(axis=0)
