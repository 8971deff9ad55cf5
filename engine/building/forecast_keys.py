"""Which forecast each row of a backtest is: its dates, its horizon and its series."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.building.units import recognise
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import NONE, column_key, find_column
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import ColumnKind, ImportSpec
from coverlens.engine.core.table import Table, by_position
from coverlens.engine.core.text import listed_names
from coverlens.engine.reading.forecasts import names
from coverlens.engine.reading.forecasts.counts import Counts, described
from coverlens.engine.reading.forecasts.files import Forecasts
from coverlens.engine.reading.forecasts.horizons import TARGET_DATE, horizons, step_of, target_dates
from coverlens.engine.reading.schema import Step

MOST_FOUND_KEYS = 3
MOST_REVISED = 0.1


@dataclass(frozen=True)
class Keys:
    time: str | None
    origin: str | None
    horizon: str | None
    series: list[str]
    step: Step | None
    are_sure: bool
    """Whether rows that share them all are one forecast, given twice."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [MODEL, self.time, self.origin, self.horizon, *self.series])))


def keyed(forecasts: Forecasts, spec: ImportSpec) -> tuple[Table, Keys]:
    """The table gains a horizon, or a date, if it follows from the other columns."""
    table, outcomes = forecasts.read.table, [*forecasts.quantiles, MODEL, forecasts.how.actual or MODEL]
    units = recognise(table, outcomes, forecasts.time, forecasts.origin, spec.group)
    time, origin, horizon = units.time, units.origin, forecasts.horizon and table.resolve(forecasts.horizon)
    if (
        origin
        and horizon
        and time in (None, origin)
        and column_key(spec.time or "") != NONE
        and (table.kinds[origin], table.kinds[horizon]) == ("date", "number")
    ):
        dates = target_dates(table.columns, origin, horizon, spec.horizon_days)
        table, time = _with(table, TARGET_DATE, dates, "date", origin, horizon), TARGET_DATE
    step = step_of(table.columns, time, origin) if time and origin and time != origin else None
    if step and not horizon:
        horizon = names.HORIZON
        table = _with(table, horizon, horizons(table.columns, step), "number", step.time, step.origin)
    unwanted = {*outcomes, time, origin, horizon, *(find_column(name, table.columns) for name in spec.drop)}
    free = [name for name in table.columns if name not in unwanted]
    series = [name for each in names.SERIES if (name := names.known([each], free))]
    series = list(dict.fromkeys(series or ([units.entity] if units.entity in free and time else [])))
    is_whole = not names.known(names.SERIES, spec.drop)
    are_sure = bool(time and is_whole and (origin or names.known(names.SERIES, free)))
    keys = Keys(time, origin, horizon, [*filter(None, series)], step, are_sure)
    return table, _completed(table, keys, free) if time or table.columns[MODEL].n_unique() > 1 else keys


def without_repeats(table: Table, keys: Sequence[str], actual: str, counts: Counts) -> Table:
    """Rows with the same keys are one forecast, each cell of which counts as it was given last.

    That also joins the quantiles of a forecast whose keys were spelt in two ways.
    """
    own = _frame(table, keys).hash_rows()
    if (is_last := own.is_last_distinct().to_numpy()).all():
        return table
    example = described({name: table.columns[name][int(is_last.argmin())] for name in keys})
    truths = pl.DataFrame({"key": own, "actual": table.columns[actual]}).drop_nulls()
    if truths.n_unique() > (1 + MOST_REVISED) * truths["key"].n_unique():
        raise InputError(
            f"Many rows have the same keys and different true values, such as {example}. Add the column that tells "
            f"their series apart, or name it with {setting('group')}."
        )
    counts.add("Merged {} into later ones with the same keys", int((~is_last).sum()), example)
    cells = _frame(table, list(table.columns)).with_columns(key=own).with_row_index()
    merged = cells.group_by("key").agg(pl.all().drop_nulls().last()).sort("index").drop("key", "index")
    return replace(table, columns=dict(zip(table.columns, merged, strict=True)))


def _completed(table: Table, keys: Keys, free: list[str]) -> Keys:
    """With the fewest further columns that tell its rows apart."""
    labels = [name for name in free if table.columns[name].dtype in (pl.String, pl.Int64)]
    labels = [name for name in labels if table.kinds[name] != "ignored" or not keys.time]
    found, distinct = keys, _frame(table, keys.names).n_unique()
    for _ in range(MOST_FOUND_KEYS):
        if distinct == table.height or not labels:
            break
        gains = {name: _frame(table, [*found.names, name]).n_unique() for name in labels if name not in found.series}
        best = max(gains, key=lambda name: (gains[name], -table.columns[name].n_unique()), default=None)
        if best is None or gains[best] == distinct:
            break
        found, distinct = replace(found, series=[*found.series, best]), gains[best]
    return found if keys.are_sure or distinct == table.height else keys


def _frame(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    return by_position(table.columns[name] for name in columns)


def _with(table: Table, name: str, values: pl.Series, kind: ColumnKind, *sources: str) -> Table:
    note = f"Worked out “{name}” from {listed_names(sources)}."
    return Table(table.columns | {name: values}, table.kinds | {name: kind}, [*table.notes, note])
