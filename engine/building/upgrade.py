"""A run of format 1, seen as format 2. Its record is never changed: what is new is worked out from its columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.view import make_view
from coverlens.engine.audit.weak_spots import search
from coverlens.engine.building.imported import import_roles
from coverlens.engine.building.units import recognise
from coverlens.engine.core.identity import REVISION, digest
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import NONE
from coverlens.engine.core.spec import METHODS, ImportSpec
from coverlens.engine.core.table import Table
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.reading.schema import Schema
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.cache import Cache
from coverlens.engine.store.record import Record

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
        return _described(self.stored)[1] if name == "outcomes" else self.stored.frame(name, column)

    def blob(self, name: str) -> bytes:
        return self.stored.blob(name)

    def document(self, name: str) -> Any:
        run = Run(self, self.cache)
        makers = {
            "about": lambda: _described(self.stored)[0],
            "schema": lambda: _schema(run).model_dump(mode="json"),
            "suspects": lambda: search(run, BoundsRule.own(run)),
            "summary": lambda: summarise(Selection(run, make_view(run))).to_json(),
        }
        return self.cache.document(digest(REVISION, "upgraded", self.id, name), makers[name])


def _schema(run: Run) -> Schema:
    return Schema.of(Table(run.columns(run.about.columns.keys()), run.about.columns), run.about.settings, {})


@memoized
def _described(old: Record) -> tuple[dict[str, Any], pl.DataFrame]:
    """`about.json` and `outcomes.parquet`."""
    stored, outcomes = old.document("about"), old.frame("outcomes")
    source = "fitted" if stored["method"] in METHODS else "imported"
    about = About.model_validate(stored | {"source": source, "method": stored["method"] or "imported"})
    table = Table(dict(zip(about.columns, old.frame("rows"), strict=True)), about.columns)
    fields, units = (
        _fitted(about, table, outcomes) if source == "fitted" else _imported(about, table, old.frame("bounds"))
    )
    return about.model_dump(mode="json") | fields, outcomes.select("row", "actual").with_columns(**units)


def _imported(about: About, table: Table, stored: pl.DataFrame) -> tuple[dict[str, Any], dict[str, pl.Series]]:
    spec = ImportSpec.parse(about.settings | {"data": ""})
    bounds = Bounds(*(column.to_numpy() for column in stored))
    found = import_roles(table, table.take(np.arange(stored.height)), spec.ends, bounds, spec)
    kept = [note for note in about.notes if not any(words in note for words in OUTDATED_NOTES)]
    return found.about | {"columns": about.columns, "notes": [*kept, *found.notes]}, found.units


def _fitted(about: About, table: Table, outcomes: pl.DataFrame) -> tuple[dict[str, Any], dict[str, pl.Series]]:
    group = about.settings["group"]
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
