"""Bounds that were made elsewhere, and are audited as given."""

from typing import ClassVar

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import level_text
from coverlens.engine.intervals.answers import Answers
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.precision import at_shared_precision
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.source import Ability, BoundsRule, Source


class Imported(Source):
    methods: ClassVar[tuple[str, ...]] = ("imported",)
    repair = "Their bounds were put in order."

    def offers(self, ability: Ability) -> bool:
        return ability == "predictions"

    def limitation(self, ability: Ability) -> str:
        if ability == "models":
            return "needs a backtest, and this run has one pair of bounds."
        return (
            f"needs the fold models' predictions, and these intervals were imported ready-made, at "
            f"{level_text(self.run.about.level)}. Mend them, import other bounds, or audit the training table."
        )

    def needs(self, rule: BoundsRule) -> list[str]:
        return list(dict.fromkeys(self.bound_columns().values()))

    def answer(self, rule: BoundsRule, new: LaterRows, trusted: frozenset[str]) -> Answers:
        return brought(new, self.bound_columns())

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        bounds, actual = brought(new, self.bound_columns()), new.table.columns[self.run.about.target]
        lower, upper = at_shared_precision(actual.cast(pl.Float64).to_numpy(), bounds.lower, bounds.upper)
        return {"bounds": Bounds(lower, upper, lower > upper).frame()}

    def unanswered(self) -> tuple[slice, int]:
        about = self.run.about
        return slice(about.rows_audited, None), about.rows_used - len(self.run.actual())

    @memoized
    def confirming(self) -> Mask:
        return later_half(self.run)[self.run.held_out]

    def bound_columns(self) -> dict[str, str]:
        return {end: self.run.about.settings[end] for end in ("lower", "upper")}

    def searched(self, rule: BoundsRule) -> tuple[Ints, Mask]:
        rows = np.flatnonzero(~self.confirming())
        return rows, self.outcomes(rule, False).covered[rows]

    def baseline(self) -> Floats:
        return self.run.actual()[self.run.held_out]

    def row_names(self) -> dict[str, str]:
        return {
            "audited": "",
            "searched": f"{'a random' if later_dates(self.run) is None else 'the earlier'} half of the rows",
        }


class Points(Imported):
    """Point predictions: intervals of no width, until they are mended."""

    caveat = "These are point predictions, which have no intervals yet. Mend them to get some."

    def offers(self, ability: Ability) -> bool:
        return False

    def limitation(self, ability: Ability) -> str:
        return "needs intervals, and these are point predictions. Mend them first."


def brought(new: LaterRows, names: dict[str, str]) -> Bounds:
    """The bounds that later rows come with. One alone is no interval."""
    ends = np.array([new.table.columns[names[end]].cast(pl.Float64).to_numpy() for end in ("lower", "upper")])
    lower, upper = np.where(np.isnan(ends).any(axis=0), np.nan, ends)
    return Bounds(lower, upper, lower > upper)


def later_half(run: Run) -> Mask:
    """For each of the run's rows: the later dates or, without them, a random half that parts no cluster."""
    if (later := later_dates(run)) is not None:
        return later
    half = np.random.default_rng(run.about.seed).permutation(len(run.actual())) % 2 == 0
    return half if (clusters := run.units("cluster")) is None else half[clusters]


@memoized
def later_dates(run: Run) -> Mask | None:
    if (moments := run.units("time")) is None:
        return None
    later = moments > np.quantile(moments[run.held_out], 0.5, method="lower")
    return later if later[run.held_out].mean() > 0.25 else None
