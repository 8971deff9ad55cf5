"""One model of a backtest, at one of its levels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from coverlens.engine.core.arrays import Ints, Mask
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.table import Table
from coverlens.engine.reading.forecasts.shaping import QUANTILE_COLUMN
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.runs.backtest import Picked
from coverlens.engine.sources.imported import Imported
from coverlens.engine.sources.outcomes import Outcomes
from coverlens.engine.sources.source import Ability, BoundsRule


class Backtested(Imported):
    def offers(self, ability: Ability) -> bool:
        return ability in ("levels", "models", "predictions")

    @property
    def picked(self) -> Picked:
        return next(layer for layer in self.run.layers() if isinstance(layer, Picked))

    def levels(self) -> list[float]:
        return self.picked.backtest.levels()[self.picked.model]

    def models(self) -> list[str]:
        return list(self.picked.backtest.levels())

    def chosen(self) -> dict[str, Any]:
        return {
            "model": self.picked.model if self.models()[1:] else None,
            "level": self.picked.level if self.levels()[1:] else None,
        }

    @memoized
    def outcomes(self, rule: BoundsRule, out_of_fold: bool) -> Outcomes:
        assert rule.level == self.picked.level, "another level is another pick"
        outcomes = super().outcomes(rule, False)
        scores = self.picked.backtest.own_parts()[:, self.picked.rows()[0]].sum(axis=0)
        return replace(outcomes, measures=outcomes.measures.with_columns(wis=pl.Series(scores, nan_to_null=True)))

    def covered_by_level(self, rule: BoundsRule, levels: Sequence[float], rows: Ints) -> dict[float, Mask]:
        backtest, rows = self.picked.backtest, self.picked.rows()[0][rows]
        whole = [level for level in self.levels() if backtest.answered(level)[rows].all()]
        return {level: backtest.bounds(level, rows).covers(backtest.run.actual()[rows]) for level in whole}

    def batch(self, new: LaterRows, trusted: frozenset[str]) -> dict[str, pl.DataFrame]:
        return {"quantiles": quantile_frame(new.table)}


def quantile_frame(table: Table) -> pl.DataFrame:
    own = {name: values for name, values in table.columns.items() if QUANTILE_COLUMN.fullmatch(name)}
    return pl.DataFrame(own).cast(pl.Float64)
