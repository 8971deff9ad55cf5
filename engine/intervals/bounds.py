"""Each row's interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Mask, Rows


@dataclass(frozen=True)
class Bounds:
    lower: Floats
    upper: Floats
    repaired: Mask
    """Where the lower bound came out above the upper."""

    def __len__(self) -> int:
        return len(self.lower)

    def take(self, rows: Rows) -> Bounds:
        return Bounds(self.lower[rows], self.upper[rows], self.repaired[rows])

    def followed_by(self, more: Self) -> Bounds:
        return Bounds(*map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True)))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(vars(self))

    def written(self) -> dict[str, pl.Series]:
        """Null where a row has no interval."""
        return {end: pl.Series(np.asarray(getattr(self, end)), nan_to_null=True) for end in ("lower", "upper")}

    def covers(self, actual: Floats) -> Mask:
        return (self.lower <= actual) & (actual <= self.upper)

    def beyond(self, actual: Floats, least_width: float | None = None) -> Floats:
        """(lower, upper) × rows: how far each true value lies outside that bound."""
        return np.array([self.lower - actual, actual - self.upper]) / self._unit(least_width)

    def moved(self, shifts: Floats, least_width: float | None, floor: float | None) -> Bounds:
        """Outwards, in the unit of `beyond`."""
        scale = self._unit(least_width)
        with np.errstate(invalid="ignore"):
            ends = np.array([self.lower - shifts[0] * scale, self.upper + shifts[1] * scale])
            crossed = ends[0] > ends[1]
            ends[:, crossed] = ends[:, crossed].mean(axis=0)
        lower, upper = ends if floor is None else np.where(np.isfinite(ends), ends.clip(floor), ends)
        return Bounds(lower, upper, crossed)

    def _unit(self, least_width: float | None) -> Floats | float:
        if least_width is None:
            return 1.0
        with np.errstate(invalid="ignore"):
            width = self.upper - self.lower
        return np.where(np.isfinite(width), width.clip(least_width), least_width)
