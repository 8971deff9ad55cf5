"""The outcomes of intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.words import INTERVALS
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.ranks import miss_rate
from coverlens.engine.sources.outcomes import ABOVE, Outcomes

ONE_WIDTH = 1e-4


@dataclass(frozen=True)
class IntervalOutcomes(Outcomes):
    bounds: Bounds
    alpha: float

    words = INTERVALS
    judged_rankings = ("predicted", "width")
    score_is_proper = True

    @classmethod
    def of(cls, actual: Floats, bounds: Bounds, level: float) -> Self:
        """A bound that is infinite in every row makes a one-sided promise. Crossed bounds cover nothing."""
        lower, upper, alpha = bounds.lower, bounds.upper, miss_rate(level)
        with np.errstate(invalid="ignore"):
            losses = _pinball(lower - actual, alpha / 2), _pinball(actual - upper, alpha / 2)
            columns = (upper - lower).clip(0), lower, upper, *losses
        measures = pl.DataFrame(dict(zip(("size", "lower", "upper", "loss_lower", "loss_upper"), columns, strict=True)))
        ends, unbounded = (True, True), None
        if not (finite := np.isfinite(lower) & np.isfinite(upper)).all():
            measures = measures.select(pl.when(pl.Series(finite)).then(pl.all()).name.keep())
            no_lower, no_upper = np.isneginf(lower).all(), np.isposinf(upper).all()
            ends = (bool(not no_lower or no_upper), bool(not no_upper or no_lower))
            unbounded = (np.isinf(lower) & ends[0]) | (np.isinf(upper) & ends[1])
        return cls(actual, sides(actual, bounds), measures, unbounded, ends, bounds, alpha)

    def marks(self) -> dict[str, Callable[[], Mask]]:
        return super().marks() | {"not zero": lambda: self.actual != 0, "crossed": lambda: self.bounds.repaired}

    def scores(self, baseline: Floats) -> tuple[Floats, Floats]:
        tail = self.alpha / sum(self.ends)

        def score(lower: Floats, upper: Floats) -> Floats:
            total = np.zeros(len(self.actual))
            with np.errstate(invalid="ignore"):
                if self.ends[0]:
                    total += _pinball(lower - self.actual, tail)
                if self.ends[1]:
                    total += _pinball(self.actual - upper, tail)
            total /= tail
            return total if self.unbounded is None else np.where(self.unbounded, np.nan, total)

        return score(self.bounds.lower, self.bounds.upper), score(*np.quantile(baseline, [tail, 1 - tail]))

    def leans(self) -> Floats:
        lower, upper = self.bounds.lower, self.bounds.upper
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.nan_to_num((2 * self.actual - lower - upper) / abs(upper - lower)).clip(-2, 2)

    def figures(self) -> dict[str, pl.Expr]:
        return {
            "mean_width": pl.mean("size"),
            "median_width": pl.median("size"),
            "interval_score": (pl.mean("loss_lower") + pl.mean("loss_upper")) * (2 / self.alpha),
            **{f"pinball_{end}": pl.mean(f"loss_{end}") for end in ("lower", "upper")},
            **{f"mean_{end}": pl.mean(end) for end in ("lower", "upper")},
            **({"wis": pl.mean("wis")} if "wis" in self.measures else {}),
        }

    def rankings(self) -> tuple[str, ...]:
        return self.judged_rankings

    def ranking(self, kind: str, measures: pl.DataFrame) -> Floats:
        if kind == "predicted":
            middles = measures["lower"].to_numpy() + measures["upper"].to_numpy()
            return np.multiply(middles, 0.5, out=middles)
        # Equal widths differ in their last digits, by the rounding of their bounds.
        widths, least, most = measures["size"], *measures.select(low=pl.min("size"), high=pl.max("size")).row(0)
        if most is not None and most - least <= ONE_WIDTH * most:
            return (widths * 0 + most).to_numpy()
        return widths.cast(pl.Float32).to_numpy()

    def column(self, name: str, rows: Ints | slice) -> pl.Series:
        """A miss is the distance to the nearer bound: negative below the interval, positive above, 0 inside."""
        if name in ("actual", "lower", "upper"):
            return pl.Series(getattr(self if name == "actual" else self.bounds, name)[rows])
        actual, lower, upper = self.actual[rows], self.bounds.lower[rows], self.bounds.upper[rows]
        return pl.Series(upper - lower if name == "width" else actual - np.clip(actual, lower, upper))

    def defects(self, rows: Ints | slice) -> dict[str, int]:
        repaired = self.bounds.repaired[rows]
        crossed = repaired.any() and (self.bounds.lower[rows] > self.bounds.upper[rows]).sum()
        return {"repaired": int(repaired.sum()), "crossed": int(crossed)}


def sides(actual: Floats, bounds: Bounds) -> Ints:
    below = actual < bounds.lower
    return below.view(np.uint8) + ((actual > bounds.upper) > below).view(np.uint8) * np.uint8(ABOVE)


def _pinball(beyond: Floats, tail: float) -> Floats:
    """A bound's loss, given how far outside it the true value lies. That array is used up."""
    loss = np.maximum(beyond, 0)
    loss -= np.multiply(beyond, tail, out=beyond)
    return loss
