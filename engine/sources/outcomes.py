"""How each row turned out, in the terms that every query understands: covered, size and score."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.words import Words

COVERED, BELOW, ABOVE = 0, 1, 2
"""A set that is empty misses as BELOW, and one that holds only other classes as ABOVE."""


@dataclass(frozen=True)
class Outcomes(ABC):
    actual: Floats
    side: Ints
    """COVERED, BELOW or ABOVE."""
    measures: pl.DataFrame
    """Each row's `size`, and whatever `figures` needs; null where the row is unbounded."""
    unbounded: Mask | None
    """Where the answer rules nothing out, if it does so anywhere."""
    ends: tuple[bool, bool]
    """Whether a miss can lie below, and above."""

    words: ClassVar[Words]
    judged_rankings: ClassVar[tuple[str, ...]]
    """The kinds of decile that get a verdict."""
    score_is_proper: ClassVar[bool]
    """Whether the score is best at the promised level, so that it alone can rank two runs."""

    @property
    def covered(self) -> Mask:
        return self.side == COVERED

    def marks(self) -> dict[str, Callable[[], Mask]]:
        """The values of a filter on the outcome."""
        unbounded = np.zeros(len(self.side), dtype=bool) if self.unbounded is None else self.unbounded
        return {
            "covered": lambda: self.covered,
            self.words.sides[0]: lambda: self.side == BELOW,
            self.words.sides[1]: lambda: self.side == ABOVE,
            "bounded": lambda: ~unbounded,
            "unbounded": lambda: unbounded,
        }

    @abstractmethod
    def scores(self, baseline: Floats) -> tuple[Floats, Floats]:
        """Each row's score, and that of one fixed answer learned from these true values. NaN where unbounded."""

    @abstractmethod
    def leans(self) -> Floats:
        """How far each true value lies to one side of its answer, on a bounded scale. 0 if that means nothing."""

    @abstractmethod
    def figures(self) -> dict[str, pl.Expr]:
        """What to report of a group's `measures`."""

    @abstractmethod
    def rankings(self) -> tuple[str, ...]:
        """The kinds of decile that its answers can be cut into."""

    @abstractmethod
    def ranking(self, kind: str, measures: pl.DataFrame) -> Floats:
        """What these rows' deciles of this kind go by. NaN where unbounded."""

    @abstractmethod
    def column(self, name: str, rows: Ints | slice) -> pl.Series:
        """For tables of rows: `actual`, the answer's own columns, its size, and `miss`."""

    def badness(self, rows: Ints | slice) -> pl.Series:
        """What puts the worst miss first."""
        return self.column("miss", rows).abs()

    @abstractmethod
    def defects(self, rows: Ints | slice) -> dict[str, int]:
        """Counts of malformed answers."""
