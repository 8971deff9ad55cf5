"""The means of many figures under many groupings, from few passes over the rows."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from coverlens.engine.audit.selection import Partition
from coverlens.engine.core.arrays import Floats

ROWS_A_CELL = 8


def group_means(figures: Sequence[Floats], partitions: Sequence[Partition]) -> Iterator[Floats]:
    """For each partition, figures × groups. Rows are summed once, in the cells where several partitions cross."""
    count = len(figures[0])
    for crossed in _crossings(partitions, count // ROWS_A_CELL):
        shape, cells = [len(each.n) for each in crossed], np.zeros(count, dtype=np.intp)
        for each in crossed:
            if each.codes is not None:
                cells *= len(each.n)
                cells += each.codes
        sums = np.array([np.bincount(cells, values, math.prod(shape)) for values in figures])
        for at, each in enumerate(crossed):
            around = sums.reshape(len(figures), math.prod(shape[:at]), shape[at], math.prod(shape[at + 1 :]))
            yield around.sum(axis=(1, 3)) / each.n.clip(1)


def _crossings(partitions: Sequence[Partition], most_cells: int) -> list[list[Partition]]:
    found: list[list[Partition]] = []
    for each in partitions:
        if not found or math.prod(len(other.n) for other in [*found[-1], each]) > most_cells:
            found.append([])
        found[-1].append(each)
    return found
