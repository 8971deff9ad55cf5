"""Exact CV+ sets (Romano, Sesia and Candès, 2020) from the fold models' probabilities, without the n × m matrix."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import EVERY, Floats, Ints, Mask, Rows
from coverlens.engine.intervals.calibration import Calibration, pools
from coverlens.engine.intervals.ranks import conformal_quantile, conformal_rank, miss_rate
from coverlens.engine.intervals.sets import NEVER, Sets, at_truth

CELLS_PER_BLOCK = 100_000


def conformity(chances: Floats, method: str) -> Floats:
    """Classes × rows. `lac` is one minus a class's probability, and `aps` the sum of those above it."""
    if method == "lac":
        return 1 - chances
    order = np.argsort(-chances, axis=0, kind="stable")
    ranked = np.take_along_axis(chances, order, axis=0)
    above, scores = np.zeros_like(ranked), np.empty_like(ranked)
    above[1:] = np.where(ranked[1:] < ranked[:-1], ranked[:-1].cumsum(axis=0), 0)
    np.put_along_axis(scores, order, np.maximum.accumulate(above, axis=0), axis=0)
    return scores


@dataclass(frozen=True)
class ClassFits:
    classes: tuple[str, ...]
    actual: Floats
    """The training rows' classes."""
    folds: Ints
    out_of_fold: Floats
    """Classes × training rows, from the models that did not see each row's fold."""
    held_out: Floats
    """Classes × folds × held-out rows."""

    @property
    def fold_count(self) -> int:
        return self.held_out.shape[1]

    def to_frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        own = {str(code): row for code, row in enumerate(self.out_of_fold)}
        by_fold = {f"{code}_{fold}": row for code, rows in enumerate(self.held_out) for fold, row in enumerate(rows)}
        return pl.DataFrame({"fold": self.folds.astype(np.uint8)} | own), pl.DataFrame(by_fold)

    @classmethod
    def from_frames(
        cls, classes: Sequence[str], actual: Floats, training: pl.DataFrame, held_out: pl.DataFrame
    ) -> Self:
        """Classes that only later batches have get no chance."""
        own = training.drop("fold").to_numpy(order="fortran").T
        by_fold = held_out.to_numpy(order="fortran").T.reshape(len(own), held_out.width // len(own), held_out.height)
        if later := len(classes) - len(own):
            own, by_fold = np.pad(own, ((0, later), (0, 0))), np.pad(by_fold, ((0, later), (0, 0), (0, 0)))
        return cls(tuple(classes), actual, training["fold"].to_numpy(), own, by_fold)

    def predicting(self, predicted: Floats) -> Self:
        """With other rows in place of the held-out ones."""
        return replace(self, held_out=predicted)

    def answers(self, how: Calibration, rows: Rows = EVERY) -> Sets:
        """For the held-out rows."""
        chances = self.held_out[:, :, rows]
        ranks = _Ranks(self, self._scores(how.method), EVERY, self.folds, how)
        excess = ranks.excess(chances, None if how.held_out_groups is None else how.held_out_groups[rows])
        return Sets(self.classes, excess, chances.mean(axis=1))

    def training_answers(self, how: Calibration, forward: bool = False) -> tuple[Sets, Floats]:
        """Sets for the training rows, each calibrated on the other folds' scores, and each row's q̂.

        If `forward`, only on those of earlier folds, and the first fold on the second.
        """
        scores, as_one = self._scores(how.method), np.zeros(len(self.folds), dtype=np.uint8)
        excess, q_hat = np.empty(self.out_of_fold.shape, dtype=np.float32), np.empty(len(scores))
        for fold in range(int(self.folds.max()) + 1):
            own = np.flatnonzero(self.folds == fold)
            known = (self.folds < fold if fold else self.folds == 1) if forward else self.folds != fold
            ranks = _Ranks(self, scores, np.flatnonzero(known), as_one, how)
            groups = None if how.training_groups is None else how.training_groups[own]
            excess[:, own] = ranks.excess(self.out_of_fold[:, None, own], groups)
            q_hat[own] = ranks.q_hat(groups)
        return Sets(self.classes, excess, self.out_of_fold), q_hat

    def _scores(self, method: str) -> Floats:
        return np.concatenate(
            [
                np.minimum(*at_truth(conformity(self.out_of_fold[:, rows], method), self.actual[rows]))
                for rows in _blocks(*self.out_of_fold.shape)
            ]
        )


class _Ranks:
    """The calibration scores of each pool, sorted fold by fold. A new score's rank is then a search in each."""

    def __init__(self, fits: ClassFits, scores: Floats, rows: Rows, folds: Ints, how: Calibration) -> None:
        scores, folds, self._how = scores[rows], folds[rows], how
        conformal_rank(len(scores), how.level)  # says so if they are too few
        groups = None if how.training_groups is None else how.training_groups[rows]
        size = len(fits.classes) if how.by_class else how.group_count
        self._pool_of: Ints | None
        members: Sequence[Rows]
        self._pool_of, members = (None, [EVERY]) if groups is None else pools(groups, size, how.level)
        self._sorted = [
            [np.sort(scores[own][folds[own] == fold]) for fold in range(int(folds.max()) + 1)] for own in members
        ]
        self._unknown = ~fits.out_of_fold.any(axis=1)

    def excess(self, chances: Floats, groups: Ints | None) -> Floats:
        """α less each class's conformal p-value. `chances` is classes × folds × rows."""
        count, fold_count, rows = chances.shape
        excess = np.empty((count, rows), dtype=np.float32)
        # A class whose p-value is exactly α stays out.
        alpha = np.nextafter(miss_rate(self._how.level), 1)

        def block(own: slice) -> None:
            scores = np.stack([conformity(chances[:, fold, own], self._how.method) for fold in range(fold_count)])
            p_values = np.empty(scores.shape[1:])
            for pool, cells in self._cells(groups, own):
                lists = self._sorted[pool]
                total = sum(map(len, lists))
                under = sum(np.searchsorted(known, new[cells]) for known, new in zip(lists, scores, strict=False))
                p_values[cells] = (total + 1 - under) / (total + 1)
            excess[:, own] = alpha - p_values

        blocks = _blocks(count, rows)
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(block, blocks) if blocks[1:] else map(block, blocks))
        excess[self._unknown] = NEVER
        excess[:, np.isnan(chances[0, 0])] = np.nan
        return excess

    def q_hat(self, groups: Ints | None) -> Floats:
        of_pool = np.array(
            [
                conformal_quantile(np.concatenate(own), self._how.level) if any(map(len, own)) else 1
                for own in self._sorted
            ]
        )
        return of_pool if groups is None or self._pool_of is None else of_pool[self._pool_of[groups]]

    def _cells(self, groups: Ints | None, rows: slice) -> list[tuple[int, tuple[Mask | slice, ...]]]:
        """Each pool, with its part of a classes × rows matrix."""
        if self._pool_of is None:
            return [(0, (EVERY,))]
        if self._how.by_class or groups is None:
            return [(pool, (self._pool_of == pool,)) for pool in np.unique(self._pool_of).tolist()]
        own = self._pool_of[groups[rows]]
        return [(pool, (EVERY, own == pool)) for pool in np.unique(own).tolist()]


def _blocks(classes: int, rows: int) -> list[slice]:
    size = max(1, CELLS_PER_BLOCK // classes)
    return [slice(start, start + size) for start in range(0, max(1, rows), size)]
