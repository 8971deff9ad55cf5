"""Recognises the columns by which rows may fail together: a table's time, a forecast's origin, and its entities."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import listed, listed_names
from coverlens.engine.reading.usefulness import name_words, names_a_key
from coverlens.engine.runs.grouping import MAX_GROUPS, MAX_WHOLE_VALUES

SAMPLE_ROWS = 100_000
# Dates that describe the thing in the row, or a record of it, and not when the row happened.
_NOT_A_TIME = re.compile(
    r"\b(dob|born|built|build|made|due|hired?|join\w*|since|sign ?up|expir\w*|updated?|modified)\b"
    r"|birth|geburt|geboren|naissance|nacimiento|produc(ed|tion)|manufact|construct|founded|regist|warranty|model year"
)
_TIME_NAMES = {"date", "ds", "time", "datetime", "date time", "timestamp", "target date", "target end date"}
_STEP_NAMES = {"ds", "t", "time", "step", "timestep", "time step", "time idx", "period", "day", "week"}
_ORIGIN = re.compile(r"\b(cut ?off|origin|timezero|as ?of|issued?|init\w*|(forecast|reference|run) (date|time))\b")
_ENTITY_WORDS = {
    "account", "athlete", "client", "customer", "device", "driver", "employee", "entity", "farm", "firm", "hospital",
    "household", "item", "location", "machine", "member", "meter", "outlet", "participant", "patient", "person",
    "player", "school", "sensor", "series", "shop", "site", "sku", "station", "store", "student", "subject", "ticker",
    "user", "vehicle",
}  # fmt: skip
_LABEL_WORDS = {"name", "no", "nr", "number", "code", "key", "#"}
FEWEST_STEPS = 32  # fewer may be the days of a month
LARGEST_DATE_SHARE = 0.6
MOST_HORIZONS = 400
FEWEST_NAMED_ENTITIES, FEWEST_ENTITIES = 5, 20
FEWEST_REPEATS = 1.5
GROUP_ROWS = 20


@dataclass(frozen=True)
class UnitColumns:
    time: str | None
    origin: str | None
    entity: str | None
    entity_is_group: bool
    """Whether the entities are few and large enough to audit one by one. Those that the user names never are."""

    @property
    def names(self) -> dict[str, Any]:
        return {"time": self.time, "origin": self.origin, "entity": self.entity}

    def auditable(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self.entity_is_group or name != self.entity]

    def searchable(self, names: Sequence[str]) -> list[str]:
        """A short run of dates is no weak spot, since a shock makes one by luck."""
        return [name for name in self.auditable(names) if name not in (self.time, self.origin)]

    def codes(self, table: Table) -> dict[str, pl.Series]:
        """Each row's place among the dates, the origins and the entities. Null where it has none."""
        return {key: table.columns[name].rank("dense") - 1 for key, name in self.names.items() if name}

    def notes(self, table: Table) -> list[str]:
        roles = {self.time: "the time", self.origin: "each forecast's origin"}
        if self.entity:
            roles[self.entity] = f"naming {table.columns[self.entity].drop_nulls().n_unique():,} entities"
        taken = [f"“{name}” as {role}" for name, role in roles.items() if name]
        notes = [f"Took {listed(taken)}. Rows that share one weigh less, as far as they are seen to fail together."]
        dates = [name for name, kind in table.kinds.items() if kind == "date"]
        undated = [f"Did not take {listed_names(dates)} to say when the rows happened."]
        return notes * bool(taken) + undated * bool(dates and not self.time)


def recognise(
    table: Table, outcomes: Sequence[str], time: str | None, origin: str | None, group: str | None
) -> UnitColumns:
    """A setting names its column, or says `none`. Without one, any column but the `outcomes` may be taken."""
    sample = {name: column.head(SAMPLE_ROWS) for name, column in table.columns.items() if name not in outcomes}
    dates = [name for name, column in sample.items() if column.dtype == pl.Datetime]
    if origin is None and (time is None or _ordered(table, time)):
        origin = _origin(sample, dates, _ordered(table, time))
    origin = _ordered(table, origin)
    if time is None:
        time = _time(table, [name for name in sample if name != origin]) or (origin if origin in dates else None)
    time = _ordered(table, time)
    clocks = [table.columns[name].head(SAMPLE_ROWS) for name in (time, origin) if name]
    others = {name: column for name, column in sample.items() if name not in (time, origin)}
    entity = table.resolve_or_none(group) if group else _entity(table, others, clocks)
    return UnitColumns(time, origin, entity, bool(entity and not group and _are_groups(table.columns[entity])))


def _are_groups(entities: pl.Series) -> bool:
    most = MAX_GROUPS if entities.dtype == pl.String else MAX_WHOLE_VALUES
    return entities.n_unique() <= min(most, len(entities) / GROUP_ROWS)


def _ordered(table: Table, setting: str | None) -> str | None:
    name = table.resolve_or_none(setting)
    if name and table.columns[name].dtype == pl.String:
        example = table.columns[name].drop_nulls().first()
        raise InputError(f"“{name}” holds labels, such as “{example!s}”. Name a column of dates or numbers, or “none”.")
    return name


def _words(name: str) -> str:
    return " ".join(name_words(name))


def _time(table: Table, names: Sequence[str]) -> str | None:
    """Of several dates, a plainly named one, or else the latest: a sale follows a listing."""
    found = [name for name in names if _tells_time(name, table.columns[name])]

    def rank(name: str) -> tuple[bool, bool, float]:
        column = table.columns[name]
        return column.dtype == pl.Datetime, _words(name) in _TIME_NAMES, float(column.to_physical().median())  # type: ignore[arg-type]

    return max(found, key=rank, default=None)


def _tells_time(name: str, column: pl.Series) -> bool:
    words = _words(name)
    if column.dtype == pl.Int64 and words in _STEP_NAMES:
        rises = (column.head(SAMPLE_ROWS).diff().drop_nulls() >= 0).to_numpy()
        is_time = words == "ds" or (column.n_unique() >= FEWEST_STEPS and rises.mean() >= 0.9)
    else:
        is_time = column.dtype == pl.Datetime and not _NOT_A_TIME.search(words)
    if not is_time:
        return False
    spread = column.gather_every(len(column) // SAMPLE_ROWS + 1)
    return bool(spread.unique_counts().to_numpy().max() <= LARGEST_DATE_SHARE * len(spread))


def _origin(sample: dict[str, pl.Series], dates: Sequence[str], time: str | None) -> str | None:
    """By its name, or as a date that many rows share and that another follows at a few fixed distances."""
    for name, column in sample.items():
        is_step = column.dtype == pl.Int64 and _words(name) == "cutoff" and "ds" in sample
        if (is_step or name in dates) and name != time and _ORIGIN.search(_words(name)):
            return name
    shared = [name for name in dates if sample[name].n_unique() <= len(sample[name]) / 2]
    for early in shared:
        for late in shared:
            gaps = (sample[late] - sample[early]).drop_nulls().to_physical()
            if (
                early not in (late, time)
                and 1 < gaps.n_unique() <= min(MOST_HORIZONS, len(gaps) / 10)
                and (gaps >= 0).all()
            ):
                return early
    return None


def _entity(table: Table, sample: dict[str, pl.Series], clocks: list[pl.Series]) -> str | None:
    found = {}
    for name, column in sample.items():
        is_named = _names_an_entity(name) and column.dtype in (pl.String, pl.Int64)
        if is_named or (table.kinds[name] == "category" and (_are_serials(column) or _are_series(column, clocks))):
            values = table.columns[name].drop_nulls()
            count = values.n_unique()
            if (FEWEST_NAMED_ENTITIES if is_named else FEWEST_ENTITIES) <= count <= len(values) / FEWEST_REPEATS:
                found[name] = is_named, count
    return max(found, key=found.__getitem__, default=None)


def _names_an_entity(name: str) -> bool:
    words = [word for word in name_words(name) if word not in _LABEL_WORDS]
    return names_a_key(name) or (len(words) == 1 and words[0] in _ENTITY_WORDS)


def _are_serials(labels: pl.Series) -> bool:
    """Such as p1, p2 and p3: one text around different numbers."""

    def stems(part: pl.Series) -> int:
        return part.str.replace_all("[0-9]+", "0").drop_nulls().n_unique()

    return stems(labels.head(100)) <= 1 and stems(labels.unique()) == 1


def _are_series(labels: pl.Series, clocks: list[pl.Series]) -> bool:
    """Dates recur, but each label has each date once."""
    if not clocks:
        return False
    moments = pl.DataFrame({str(position): clock for position, clock in enumerate(clocks)})
    recur = moments.n_unique() <= len(labels) / FEWEST_NAMED_ENTITIES
    return bool(recur and np.isclose(moments.with_columns(label=labels).n_unique(), len(labels), rtol=0.01))
