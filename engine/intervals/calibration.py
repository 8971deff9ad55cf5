"""On which scores an answer is calibrated: all, or those of its own group."""

from dataclasses import dataclass

import numpy as np

from coverlens.engine.core.arrays import Ints, members
from coverlens.engine.intervals.ranks import rows_needed


@dataclass(frozen=True)
class Calibration:
    level: float
    method: str
    floor: float | None = None
    training_groups: Ints | None = None
    held_out_groups: Ints | None = None
    by_class: bool = False
    """The training groups are the true classes, and each class of a new row is set against its own."""

    @property
    def group_count(self) -> int:
        both = self.training_groups, self.held_out_groups
        return max((int(groups.max(initial=0)) for groups in both if groups is not None), default=0) + 1


def pools(known: Ints, size: int, level: float) -> tuple[Ints, list[Ints]]:
    """Each group's pool, and each pool's calibration rows. Groups too small for the level share one."""
    counts, needed = np.bincount(known, minlength=size), rows_needed(level)
    small = counts < needed
    pool_of_group = np.where(small, size, np.arange(size)).astype(np.uint16)
    rows = members(pool_of_group[known], size + 1)
    if counts[small].sum() < needed and not small.all():  # still too few, so it borrows the next smallest group's
        rows[size] = np.append(rows[size], rows[np.where(small, np.inf, counts).argmin()])
    return pool_of_group, rows
