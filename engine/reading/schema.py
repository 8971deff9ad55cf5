"""What was decided while a table was read. It is stored with the run, so that later rows are read the same way."""

from typing import Any, Literal, Self

import polars as pl
from pydantic import BaseModel

from coverlens.engine.core.spec import ColumnKind, DateOrder, Layout, Reading
from coverlens.engine.core.table import Table


class ColumnSchema(BaseModel):
    kind: ColumnKind = "ignored"
    form: Literal["text", "number", "time of day", "date"] = "text"
    """How its cells are written. A category of codes is written as numbers."""
    decimal: Literal[".", ","] | None = None
    date_order: DateOrder | None = None
    unit: str = ""
    affixes: list[tuple[str, str, int]] = []
    """The text before and after its numbers, and how many rows have each. It settles the unit, and what 5k means."""
    bare_fractions: bool = False
    """Whether 0.15 among percentages is 15%."""
    na_is_label: bool = False
    labels: list[str] = []
    """A category's spellings."""


class Step(BaseModel):
    """One step of a horizon that is worked out from each forecast's two dates."""

    time: str
    origin: str
    length: float
    """In microseconds, or in the time's own numbers."""
    on_weekdays: bool = False


class ForecastSchema(BaseModel):
    layout: Layout
    actual: str | None = None
    level: float | None = None
    """That of bounds whose names state none."""
    quantiles: ColumnSchema = ColumnSchema(kind="number", form="number")
    step: Step | None = None
    series: list[str] = []
    is_keyed: bool = False
    """Whether the stored model, dates, horizon and series tell every forecast apart."""
    model: str | None = None
    """If set, the forecasts of other models are passed over."""


class Schema(BaseModel):
    reading: Reading
    """Without the filter, which chose rows and did not read them."""
    columns: dict[str, ColumnSchema]
    forecasts: ForecastSchema | None = None

    @classmethod
    def of(cls, table: Table, settings: dict[str, Any], learned: dict[str, ColumnSchema]) -> Self:
        """A column of which nothing was `learned` is described by its values."""
        reading = Reading.parse(
            {key: settings[key] for key in Reading.model_fields.keys() & settings.keys() - {"filter"}}
        )
        return cls(
            reading=reading, columns={name: learned.get(name) or _of_values(table, name) for name in table.kinds}
        )


def _of_values(table: Table, name: str) -> ColumnSchema:
    kind, values = table.kinds[name], table.columns[name]
    if values.dtype != pl.String:
        return ColumnSchema(kind=kind, form="date" if values.dtype == pl.Datetime else "number")
    labels = values.drop_nulls().unique().sort().to_list() if kind == "category" else []
    return ColumnSchema(kind=kind, labels=labels, na_is_label="NA" in labels)
