"""All of a backtest's forecasts, and one model at one level as a run like any import."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints, Mask, members
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import find_column
from coverlens.engine.core.quantiles import MEDIAN, MODEL, ends_of, levels_among, quantile_in, quantile_name
from coverlens.engine.core.table import by_position
from coverlens.engine.core.text import level_text, listed
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.intervals.weighted_score import score_parts
from coverlens.engine.runs import columns
from coverlens.engine.runs.batches import waiting_rows
from coverlens.engine.runs.precision import at_shared_precision
from coverlens.engine.runs.run import Run
from coverlens.engine.store.layers import Layer


@dataclass(frozen=True)
class Backtest:
    run: Run
    """It has a row for each forecast of each model that has a true value."""

    def rows_of(self, model: str) -> Ints:
        return self._members()[model]

    @memoized
    def quantiles(self) -> dict[float, Floats]:
        """NaN where a forecast lacks one."""
        return dict(sorted((quantile_in(each.name), each.to_numpy()) for each in self.run.record.frame("quantiles")))

    @memoized
    def levels(self) -> dict[str, list[float]]:
        """Those of each model that has any."""
        given = {level: self.answered(level) for level in levels_among(self.quantiles())}
        found = {model: [at for at in given if given[at][rows].any()] for model, rows in self._members().items()}
        return {model: levels for model, levels in found.items() if levels}

    def answered(self, level: float) -> Mask:
        lower, upper = (self.quantiles()[end] for end in ends_of(level))
        return ~(np.isnan(lower) | np.isnan(upper))

    def bounds(self, level: float, rows: Ints | slice) -> Bounds:
        ends = (self.quantiles()[end][rows] for end in ends_of(level))
        lower, upper = at_shared_precision(self.run.actual()[rows], *ends)
        return Bounds(lower, upper, lower > upper)

    @memoized
    def parts(self, levels: tuple[float, ...], with_median: bool) -> Floats:
        """Those of each row's weighted interval score, over the levels that it has."""
        quantiles = self.quantiles()
        intervals = {level: (quantiles[ends_of(level)[0]], quantiles[ends_of(level)[1]]) for level in levels}
        return score_parts(self.run.actual(), intervals, quantiles.get(MEDIAN) if with_median else None)

    def own_parts(self) -> Floats:
        return self.parts(tuple(levels_among(self.quantiles())), True)

    @memoized
    def forecasts(self) -> Ints:
        """For each row, a number that it shares with the other models' forecasts of the same thing."""
        about = self.run.about
        names = [name for name in (about.time, about.horizon or about.origin, *about.series) if name in about.columns]
        keys = by_position(self.run.column(str(name)) for name in [MODEL, *names])
        # Rows that the keys do not tell apart are paired in their order.
        keys = keys.with_columns(pl.int_range(pl.len()).over(keys.columns).alias("0"))
        return keys.with_row_index().select(pl.first("index").over(keys.columns)).to_series().to_numpy()

    def picked(self, model: str, level: float | None, usual_level: float) -> Picked:
        """With no level, at the usual one or the nearest that the model has."""
        models = self.levels()
        if (name := find_column(model, models)) is None:
            raise InputError(f"There is no model “{model}”. Choose {listed(list(models), 'or', 12)}.")
        nearest = min(models[name], key=lambda each: abs(each - (level or usual_level)))
        if level is not None and abs(nearest - level) > 1e-9:
            levels = listed([level_text(each) for each in models[name]], "or", 12)
            raise InputError(f"{name} has no intervals at the level {level:g}. Choose {levels}.")
        return Picked(self.run.record, name, nearest)

    @memoized
    def _members(self) -> dict[str, Ints]:
        models = columns.levels(self.run, MODEL)
        return dict(zip(models.labels, members(models.codes, len(models.labels)), strict=True))


@dataclass(frozen=True)
class Picked(Layer):
    model: str
    level: float

    @cached_property
    def backtest(self) -> Backtest:
        return Backtest(Run(self.inner))

    @memoized
    def rows(self) -> tuple[Ints, Ints]:
        """Among the backtest's: those with both bounds, and all with these first."""
        own = self.backtest.rows_of(self.model)
        answered = self.backtest.answered(self.level)[own]
        return own[answered], np.concatenate([own[answered], own[~answered]])

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        (answered, rows), whole = self.rows(), self.backtest.run
        if name == "rows":
            names = list(self._about()["columns"])
            return pl.DataFrame({each: self._column(each) for each in (names if column is None else [names[column]])})
        if name == "bounds":
            return self.backtest.bounds(self.level, answered).frame()
        if name == "waiting":
            return self.inner.frame(name).filter(waiting_rows(whole)[MODEL] == self.model)
        outcomes = self.inner.frame("outcomes")[rows]
        return outcomes.with_columns(pl.col(kind).rank("dense") - 1 for kind in ("cluster", "copy") if kind in outcomes)

    def document(self, name: str) -> Any:
        if name != "schema":
            return self._about() if name == "about" else self.inner.document(name)
        schema = self.inner.document(name)
        ends = dict.fromkeys(self._ends(), schema["forecasts"]["quantiles"])
        return schema | {"columns": schema["columns"] | ends, "forecasts": schema["forecasts"] | {"model": self.model}}

    def _ends(self) -> dict[str, float]:
        return {quantile_name(end): end for end in ends_of(self.level)}

    def _column(self, name: str) -> pl.Series:
        if name in self._ends():
            return pl.Series(self.backtest.quantiles()[self._ends()[name]][self.rows()[1]], nan_to_null=True)
        return self.backtest.run.column(name).gather(self.rows()[1])

    @memoized
    def _about(self) -> dict[str, Any]:
        whole, (answered, rows) = self.backtest.run, self.rows()
        about, ends = whole.about, list(self._ends())
        waiting = int((waiting_rows(whole)[MODEL] == self.model).sum()) if about.rows_waiting else 0
        kinds = {name: kind for name, kind in about.columns.items() if name != MODEL} | dict.fromkeys(ends, "number")
        return about.model_dump(mode="json") | {
            "settings": about.settings | {"lower": ends[0], "upper": ends[1], "level": self.level},
            "model": self.model,
            "level": self.level,
            "is_judged": False,
            "columns": kinds,
            "rows_read": len(rows) + waiting,
            "rows_used": len(rows),
            "rows_audited": len(answered),
            "rows_waiting": waiting,
            "target_mean": float(whole.actual()[rows].mean()),
        }
