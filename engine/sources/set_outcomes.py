"""The outcomes of prediction sets, and of the probabilities behind them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.words import SETS
from coverlens.engine.intervals.sets import Sets, at_truth
from coverlens.engine.sources.outcomes import ABOVE, BELOW, COVERED, Outcomes

MISS_COST = 2
SMALLEST_CHANCE = np.finfo(float).eps  # or one impossible event would make the log loss infinite


@dataclass(frozen=True)
class SetOutcomes(Outcomes):
    sets: Sets
    truths: pl.Series
    level: float

    words = SETS
    # The smallest sets that keep the promise give way where the model is unsure, however true its probabilities.
    judged_rankings = ()
    score_is_proper = False

    @classmethod
    def of(cls, actual: Floats, truths: pl.Series, sets: Sets, level: float) -> Self:
        size, covered = sets.members.sum(axis=0, dtype=np.uint16), sets.covers(actual)
        side = np.where(covered, np.uint8(COVERED), np.where(size == 0, np.uint8(BELOW), np.uint8(ABOVE)))
        measures = {"size": size.astype(float), "loss": size + np.where(covered, 0.0, MISS_COST)}
        if (chances := sets.chances) is not None:
            both = at_truth(chances, actual)
            squares = np.einsum("ij,ij->j", chances, chances) - sum(both) + np.where(actual % 1, 0.5, 1)
            measures |= {
                "confidence": chances.max(axis=0),
                "likeliest": chances.argmax(axis=0).astype(np.uint16),
                # With two classes it is customary to count only one.
                "brier": squares / (2 if len(sets.classes) == 2 else 1),
                "log_loss": -np.log(np.clip(both, SMALLEST_CHANCE, 1)).mean(axis=0),
            }
        return cls(actual, side, pl.DataFrame(measures), None, (True, True), sets, truths, level)

    def scores(self, baseline: Floats) -> tuple[Floats, Floats]:
        """The fixed set holds the commonest classes, and the last of them just often enough to keep the level."""
        shares = np.bincount(baseline.astype(np.intp), minlength=len(self.sets.classes)) / len(baseline)
        order, held = np.argsort(-shares, kind="stable"), np.empty(len(shares))
        held[order] = ((self.level - shares[order].cumsum() + shares[order]) / shares[order].clip(1e-12)).clip(0, 1)
        return self.measures["loss"].to_numpy(), held.sum() + MISS_COST * (1 - held[self.actual.astype(np.intp)])

    def leans(self) -> Floats:
        return self.sets.beyond(self.actual)[1]

    def figures(self) -> dict[str, pl.Expr]:
        return {
            "mean_size": pl.mean("size"),
            "median_size": pl.median("size"),
            "set_score": pl.mean("loss"),
            "empty_share": (pl.col("size") == 0).mean(),
            "single_share": (pl.col("size") == 1).mean(),
            **{key: pl.mean(key) for key in ("brier", "log_loss") if key in self.measures},
        }

    def rankings(self) -> tuple[str, ...]:
        return tuple(kind for kind in ("confidence", "size") if kind in self.measures)

    def ranking(self, kind: str, measures: pl.DataFrame) -> Floats:
        return measures[kind].to_numpy()

    def column(self, name: str, rows: Ints | slice) -> pl.Series:
        """A miss is 1, and a covered row 0."""
        if name == "set":
            return self.sets.take(rows).written()["set"]
        if name == "miss":
            return pl.Series(self.side[rows] != COVERED).cast(pl.Int64)
        return self.truths[rows] if name == "actual" else self.measures["size"][rows].cast(pl.Int64)

    def badness(self, rows: Ints | slice) -> pl.Series:
        """Among the misses, the true class that was thought least likely."""
        loss = self.measures["log_loss" if "log_loss" in self.measures else "size"][rows]
        return self.column("miss", rows) * (1 + loss)

    def defects(self, rows: Ints | slice) -> dict[str, int]:
        return {}
