"""What fitted and imported runs have in common: their record, and the results stored with it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.summary import summarise
from coverlens.engine.audit.view import make_view
from coverlens.engine.audit.weak_spots import search
from coverlens.engine.building.inputs import Inputs, deciding_settings
from coverlens.engine.building.units import UnitColumns
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.identity import versions
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import DataSpec
from coverlens.engine.core.table import Table
from coverlens.engine.fitting.clusters import Clusters
from coverlens.engine.reading.classes import actual_values
from coverlens.engine.reading.schema import ColumnSchema, Schema
from coverlens.engine.runs.run import About, Run
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store.listed import listed_verdict
from coverlens.engine.store.record import Draft, Record


def provenance(spec: DataSpec, inputs: Inputs) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "files": [{"name": path.name, "sha256": sha} for path, sha in zip(inputs.paths, inputs.hashes, strict=True)],
        "versions": versions(),
        "settings": deciding_settings(spec),
        "simulated": spec.simulated,
        "seed": spec.seed,
    }


def target_values(table: Table, name: str) -> Floats:
    return actual_values(table.columns[name], ())


def unit_frame(table: Table, units: UnitColumns, clusters: Clusters) -> dict[str, pl.Series]:
    ids = {"cluster": clusters.ids, "copy": clusters.copies}
    return {kind: pl.Series(rows, dtype=pl.UInt32) for kind, rows in ids.items() if rows is not None} | units.codes(
        table
    )


def start_draft(
    record_id: str,
    about: About,
    table: Table,
    file_rows: Ints,
    units: dict[str, pl.Series],
    order: Ints | None,
    learned: dict[str, ColumnSchema],
) -> Draft:
    """`order` takes the table's rows to the run's, unless they are in it already."""
    places = file_rows.astype(np.uint32, copy=False)
    outcomes = pl.DataFrame(
        {"row": places, "actual": actual_values(table.columns[about.target], about.classes)} | units
    )
    frames = {"rows": pl.DataFrame({name: table.columns[name] for name in about.columns}), "outcomes": outcomes}
    ordered = frames if order is None else {name: frame[order] for name, frame in frames.items()}
    schema = Schema.of(replace(table, kinds=about.columns), about.settings, learned)
    return Draft(record_id, ordered, {"about": about.model_dump(mode="json"), "schema": schema.model_dump(mode="json")})


def finish_draft(
    draft: Draft, progress: Progress, whole: Record | None = None, suspects: Sequence[Any] = ()
) -> dict[str, Any]:
    """Adds the run's own suspects and summary. Returns the facts that listings show.

    `whole` is the draft under its layers, and `suspects` are slices to test beside those that are found.
    """
    run = Run(whole or draft)
    progress("Searching for weak spots", 0, 1)
    draft.documents["suspects"] = [*suspects, *search(run, BoundsRule.own(run))]
    summary = draft.documents["summary"] = summarise(Selection(run, make_view(run))).to_json()
    return listed_verdict(summary) | run.about.model_dump(include={"created", "target", "simulated"})
