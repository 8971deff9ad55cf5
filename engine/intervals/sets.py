"""Each row's set of classes. A true class is its place among the classes, and a tie between the first two is 0.5."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Mask, Rows

NEVER = 1.0
"""The excess of a class that nothing is known of."""
SEPARATOR = "|"
EXCESS, CHANCE = "excess:", "chance:"
type Companions = dict[str, dict[str, float]]
"""For each label of a set, and "" for an empty one: how often a class that such a set lacked was the true one."""


def at_truth(matrix: Floats, actual: Floats) -> tuple[Floats, Floats]:
    """Each row's entry of a classes × rows matrix. The two differ only for a tie."""
    rows, first = np.arange(len(actual)), actual.astype(np.intp)
    found = matrix[first, rows]
    return found, found if (first == actual).all() else matrix[np.ceil(actual).astype(np.intp), rows]


@dataclass(frozen=True)
class Sets:
    classes: tuple[str, ...]
    excess: Floats
    """Classes × rows: how far each class is from being in the set, which it is at 0 or less. NaN for no answer."""
    chances: Floats | None = None
    """Classes × rows, if there are probabilities behind the sets."""
    only_grow: bool = False

    @classmethod
    def of_frame(cls, frame: pl.DataFrame, classes: Sequence[str]) -> Self:
        stored = [name.removeprefix(EXCESS) for name in frame.columns if name.startswith(EXCESS)]
        labels, columns = tuple(dict.fromkeys([*classes, *stored])), frame.to_dict()

        def matrix(prefix: str, absent: float, dtype: type) -> Floats:
            found: Floats = np.full((len(labels), frame.height), absent, dtype)
            for row, label in zip(found, labels, strict=True):
                if prefix + label in columns:
                    row[:] = columns[prefix + label].fill_null(absent).to_numpy()
            return found

        chances = matrix(CHANCE, 0, np.float64) if CHANCE + stored[0] in columns else None
        return cls(labels, matrix(EXCESS, NEVER, np.float32), chances)

    def frame(self) -> pl.DataFrame:
        parts = {EXCESS: self.excess} | ({} if self.chances is None else {CHANCE: self.chances})
        return pl.DataFrame(
            {
                prefix + label: row
                for prefix, matrix in parts.items()
                for label, row in zip(self.classes, matrix, strict=True)
            }
        )

    def __len__(self) -> int:
        return self.excess.shape[1]

    @property
    def members(self) -> Mask:
        return self.excess <= 0

    def take(self, rows: Rows) -> Self:
        chances = None if self.chances is None else self.chances[:, rows]
        return replace(self, excess=self.excess[:, rows], chances=chances)

    def followed_by(self, more: Self) -> Self:
        chances = None if self.chances is None or more.chances is None else np.hstack([self.chances, more.chances])
        return replace(self, excess=np.hstack([self.excess, more.excess]), chances=chances)

    def written(self) -> dict[str, pl.Series]:
        """Such as cat|dog, or a JSON list if a label has the separator. Null where a row has no answer."""
        members = self.members
        packed = np.ascontiguousarray(np.packbits(members, axis=0).T)
        _, firsts, kinds = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        lists = ([self.classes[code] for code in np.flatnonzero(members[:, row])] for row in firsts)
        is_plain = not any(SEPARATOR in label for label in self.classes)
        texts = [SEPARATOR.join(own) if is_plain else json.dumps(own, ensure_ascii=False) for own in lists]
        column = pl.Series(texts, dtype=pl.String).gather(kinds)
        return {"set": column.set(pl.Series(np.isnan(self.excess[0])), None)}

    def covers(self, actual: Floats) -> Mask:
        return np.minimum(*at_truth(self.excess, actual)) <= 0

    def beyond(self, actual: Floats, least_width: float | None = None) -> Floats:
        """As for an interval that has only an upper bound."""
        return np.array([np.full(len(actual), -np.inf), np.minimum(*at_truth(self.excess, actual))])

    def moved(self, shifts: Floats, least_width: float | None, floor: float | None) -> Self:
        return self.widened(shifts[1])

    def widened(self, margins: Floats) -> Self:
        """By one for each row, or for each class of each row."""
        return replace(self, excess=(self.excess - (margins.clip(0) if self.only_grow else margins)).astype(np.float32))

    def companions(self, actual: Floats) -> Companions:
        present, lacking = self._with_empty(), ~self.members
        missed = lacking & (np.arange(len(self.classes))[:, None] == actual)
        rates = (present @ missed.T) / (present @ lacking.T + 1)
        return {
            label: {self.classes[code]: round(float(own[code]), 6) for code in np.flatnonzero(own)}
            for label, own in zip((*self.classes, ""), rates, strict=True)
        }

    def ranked(self, companions: Companions) -> Self:
        """Finished sets do not say which class would come next, so that is the one most often missed beside theirs."""
        rates = np.array(
            [[companions.get(label, {}).get(each, 0) for label in (*self.classes, "")] for each in self.classes]
        )
        present = self._with_empty()
        excess = np.where(self.members, 0, NEVER - (rates @ present / present.sum(axis=0)).round(9))
        return replace(self, excess=excess.astype(np.float32), only_grow=True)

    def _with_empty(self) -> Floats:
        return np.vstack([self.members, ~self.members.any(axis=0)]).astype(float)
