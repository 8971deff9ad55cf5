"""What the fold models predicted: all that is needed to make intervals again."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints


class Predictions(NamedTuple):
    lower: Floats
    centre: Floats
    upper: Floats


@dataclass(frozen=True)
class Fits:
    actual: Floats
    """The training rows' targets."""
    folds: Ints
    out_of_fold: Predictions
    """For each training row, from the models that did not see its fold."""
    held_out: Predictions
    """Folds × held-out rows."""

    @property
    def fold_count(self) -> int:
        return len(self.held_out.lower)

    def to_frames(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        by_fold = {
            f"{name}_{fold}": values
            for name, matrix in self.held_out._asdict().items()
            for fold, values in enumerate(matrix)
        }
        return pl.DataFrame({"fold": self.folds.astype(np.uint8)} | self.out_of_fold._asdict()), pl.DataFrame(by_fold)

    @classmethod
    def from_frames(cls, actual: Floats, training: pl.DataFrame, held_out: pl.DataFrame) -> Fits:
        out_of_fold = Predictions(*(training[name].to_numpy() for name in Predictions._fields))
        by_fold = Predictions(*np.split(held_out.to_numpy(order="fortran").T, len(Predictions._fields)))
        return cls(actual, training["fold"].to_numpy(), out_of_fold, by_fold)
