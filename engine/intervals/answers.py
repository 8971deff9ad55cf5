"""A model answers with intervals or with sets. Both offer the same operations, so the engine seldom asks which."""

from collections.abc import Sequence
from typing import Any, Protocol

import polars as pl

from coverlens.engine.core.arrays import Floats, Mask, Rows
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.sets import Sets


class Answers(Protocol):
    def __len__(self) -> int: ...

    def take(self, rows: Rows) -> Answers: ...

    def followed_by(self, more: Any) -> Answers: ...

    def frame(self) -> pl.DataFrame:
        """As they are stored."""

    def written(self) -> dict[str, pl.Series]:
        """As users get them."""

    def covers(self, actual: Floats) -> Mask: ...

    def beyond(self, actual: Floats, least_width: float | None = None) -> Floats:
        """(lower, upper) × rows: by how much each answer would have to move to cover its true value."""

    def moved(self, shifts: Floats, least_width: float | None, floor: float | None) -> Answers: ...


def answers_in(frame: pl.DataFrame, classes: Sequence[str]) -> Answers:
    return Sets.of_frame(frame, classes) if classes else Bounds(*(column.to_numpy() for column in frame))
