"""Ways to part rows, none of which parts a cluster."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import NONE

type Pair = tuple[Ints, Ints]
"""The rows to learn from, and the rows to judge."""


def fold_pairs(folds: Ints) -> Iterator[Pair]:
    return ((np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds))


@dataclass(frozen=True)
class Shuffled:
    """As `train_test_split` and a shuffled `KFold` part the rows, or the clusters where there are any."""

    count: int
    clusters: Ints | None
    seed: int

    def hold_out(self, share: float) -> Pair:
        """Training rows in shuffled order, and held-out rows in file order."""
        units, order = self._shuffled_units()
        rows = np.argsort(np.argsort(order)[units], kind="stable")
        ends = np.cumsum(np.bincount(units)[order])
        cut = ends[max(0, min(int(np.searchsorted(ends, np.ceil(share * self.count))), len(order) - 2))]
        return rows[cut:], np.sort(rows[:cut])

    def folds(self, k: int) -> Ints:
        """Each row's fold."""
        units, order = self._shuffled_units()
        if len(order) < k:
            what = "rows" if self.clusters is None else "separate entities or distinct rows"
            raise InputError(f"{k} folds need at least {k} {what} to train on, and there are {len(order)}.")
        fold_of_unit = np.empty(len(order), dtype=np.int64)
        for fold, members in enumerate(np.array_split(order, k)):
            fold_of_unit[members] = fold
        return fold_of_unit[units]

    def split(self, k: int) -> Iterator[Pair]:
        return fold_pairs(self.folds(k))

    def _shuffled_units(self) -> tuple[Ints, Ints]:
        units = np.arange(self.count) if self.clusters is None else np.unique(self.clusters, return_inverse=True)[1]
        return units, np.random.RandomState(self.seed).permutation(int(units.max(initial=-1)) + 1)


@dataclass(frozen=True)
class Forward(Shuffled):
    moments: Ints
    """Each row's rank in time, or −1."""

    def hold_out(self, share: float) -> Pair:
        """Cut between two dates, as near the share as they allow. Undated rows train."""
        later = np.cumsum(np.bincount(self.moments[self.moments >= 0])[::-1])[::-1][1:]
        if not len(later):
            mend = setting("time", NONE)
            raise InputError(f"The rows all have the same time, so there are no later ones to hold out. Use {mend}.")
        is_late = self.moments > np.abs(np.log(later / (share * self.count))).round(9).argmin()
        return np.flatnonzero(~is_late), np.flatnonzero(is_late)

    def folds(self, k: int) -> Ints:
        """From the earliest dates to the latest. Dates too few to cut evenly give shuffled folds."""
        rows = np.bincount(self.moments + 1)
        folds = ((np.cumsum(rows) - rows / 2) * k // self.count).astype(np.int64)[self.moments + 1]
        return folds if np.bincount(folds, minlength=k).min() >= self.count / k / 3 else super().folds(k)


@dataclass(frozen=True)
class Stratified(Shuffled):
    classes: Ints

    def hold_out(self, share: float) -> Pair:
        """The share of each class, as nearly as clusters allow. A class of one row has the same chance as any."""
        units, order = self._shuffled_units()
        firsts = np.unique(units, return_index=True)[1]
        order = order[np.argsort(self.classes[firsts][order], kind="stable")]
        sizes = np.bincount(units)[order]
        owed = share * np.cumsum(sizes) + np.random.RandomState(self.seed).uniform(-0.5, 0.5)
        is_held, taken = np.zeros(len(order), dtype=bool), 0
        for unit, size, due in zip(order.tolist(), sizes.tolist(), owed.tolist(), strict=True):
            if taken + size / 2 <= due:
                is_held[unit], taken = True, taken + size
        if not 0 < taken < self.count:
            return super().hold_out(share)
        return np.flatnonzero(~is_held[units]), np.flatnonzero(is_held[units])

    def folds(self, k: int) -> Ints:
        """As `StratifiedKFold` cuts the first row of each cluster."""
        from sklearn.model_selection import StratifiedKFold

        _, firsts, units = np.unique(self._shuffled_units()[0], return_index=True, return_inverse=True)
        if np.bincount(self.classes[firsts]).max() < k:
            return super().folds(k)
        folds, cutter = np.empty(len(firsts), dtype=np.int64), StratifiedKFold(k, shuffle=True, random_state=self.seed)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # the page explains a class under k rows
            for fold, (_, own) in enumerate(cutter.split(firsts, self.classes[firsts])):
                folds[own] = fold
        return folds[units]
