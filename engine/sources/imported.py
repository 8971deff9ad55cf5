"""Bounds that were made elsewhere, and are audited as given."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.sources.source import BoundsRule, Source


class Imported(Source):
    methods = ("imported",)
    limitation = (
        "needs the fold models' predictions, and these intervals were imported ready-made, at {level}. "
        "Import other bounds as a run of their own, or audit the training table."
    )
    repair = "Their bounds were put in order."

    def unanswered(self) -> tuple[slice, int]:
        about = self.run.about
        return slice(about.rows_audited, None), about.rows_used - len(self.run.actual())

    @memoized
    def confirming(self) -> Mask:
        """The later dates or, without them, a random half that parts no cluster."""
        if (later := self._later_half()) is not None:
            return later
        run, clusters = self.run, self.run.units("cluster")
        half = np.random.default_rng(run.about.seed).permutation(len(run.actual())) % 2 == 0
        return (half if clusters is None else half[clusters])[run.held_out]

    def bound_columns(self) -> dict[str, str]:
        return {end: self.run.about.settings[end] for end in ("lower", "upper")}

    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        rows = np.flatnonzero(~self.confirming())
        return rows, self.outcomes(rule, False).covered[rows]

    def baseline(self) -> Floats:
        return self.run.actual()[self.run.held_out]

    def words(self) -> dict[str, str]:
        return {
            "audited": "",
            "searched": f"{'a random' if self._later_half() is None else 'the earlier'} half of the rows",
        }

    @memoized
    def _later_half(self) -> Mask | None:
        if (moments := self.run.units("time")) is None:
            return None
        own = moments[self.run.held_out]
        later = own > np.quantile(own, 0.5, method="lower")
        return later if later.mean() > 0.25 else None
