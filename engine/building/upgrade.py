"""A run of format 1, seen as format 2. Its record is never changed: what is new is worked out from its columns."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from engine.audit.selection import Selection
from engine.audit.summary import summarise
from engine.audit.view import Rule, make_view
from engine.audit.weak_spots import search
from engine.building.imported import import_roles
from engine.building.units import recognise
from engine.identity import REVISION, digest
from engine.intervals.methods import Bounds
from engine.memo import memoized
from engine.run import Run
from engine.spec import ImportSpec
from engine.store.cache import Cache
from engine.store.record import Record
from engine.table import NONE, Table

# The first release chose these notes' subjects by rules that the upgrade applies again.
OUTDATED_NOTES = (
    "Not searched, for",
    "Audited by",
    "Rows that share a value of",
    "repeat another row",
    "repeats another",
)


@dataclass(frozen=True)
class Upgraded:
    stored: Record
    cache: Cache

    @property
    def id(self) -> str:
        return self.stored.id

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        return _described(Run(self.stored))[1] if name == "outcomes" else self.stored.frame(name, column)

    def document(self, name: str) -> Any:
        run = Run(self, self.cache)
        makers = {
            "about": lambda: _described(Run(self.stored))[0],
            "suspects": lambda: search(run, Rule.own(run)),
            "summary": lambda: summarise(Selection(run, make_view(run))),
        }
        return self.cache.document(digest(REVISION, "upgraded", self.id, name), makers[name])


@memoized
def _described(old: Run) -> tuple[dict[str, Any], pl.DataFrame]:
    """`about.json` and `outcomes.parquet`."""
    about, outcomes = old.about, old.record.frame("outcomes")
    table = Table(dict(zip(about.columns, old.record.frame("rows"), strict=True)), about.columns)
    fields, units = _imported(old, table) if old.imported else _fitted(old, table, outcomes)
    return about.model_dump(mode="json") | fields, outcomes.select("row", "actual").with_columns(**units)


def _imported(old: Run, table: Table) -> tuple[dict[str, Any], dict[str, pl.Series]]:
    spec = ImportSpec.parse(old.about.settings | {"data": ""})
    bounds = Bounds(*(column.to_numpy() for column in old.record.frame("bounds")))
    found = import_roles(table, [spec.actual, spec.lower, spec.upper], bounds, spec)
    kept = [note for note in old.about.notes if not any(words in note for words in OUTDATED_NOTES)]
    return found.about | {"columns": old.about.columns, "notes": [*kept, *found.notes]}, found.units


def _fitted(old: Run, table: Table, outcomes: pl.DataFrame) -> tuple[dict[str, Any], dict[str, pl.Series]]:
    about, group = old.about, old.about.settings["group"]
    units = recognise(table, about.outcome_columns, None, NONE, group)
    codes = units.codes(table)
    if "cluster" in outcomes:  # with a group, these join the copies to the entities
        codes |= {"cluster": outcomes["cluster"], "entity" if group else "copy": outcomes["cluster"]}
    fields = units.names | {"searched": units.searchable(about.searched), "notes": about.notes + units.notes(table)}
    if units.time and len(about.files) == 1:
        fields["split"] = (
            f"The rows were split at random although “{units.time}” dates them, which can flatter coverage. "
            "Run the file again to audit its latest dates."
        )
    return fields, codes
