"""What fitted and imported runs have in common: their record, and the results stored with it."""

from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints
from engine.audit.selection import Selection
from engine.audit.summary import summarise
from engine.audit.view import Rule, make_view
from engine.audit.weak_spots import search
from engine.building.units import UnitColumns
from engine.identity import Inputs, deciding_settings, versions
from engine.intervals.methods import Bounds
from engine.progress import Progress
from engine.run import About, Run
from engine.spec import Source
from engine.splitting import Clusters
from engine.store.record import Draft
from engine.store.shelf import verdict_card
from engine.table import Table


def provenance(spec: Source, inputs: Inputs) -> dict[str, Any]:
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "files": [{"name": path.name, "sha256": sha} for path, sha in zip(inputs.paths, inputs.hashes, strict=True)],
        "versions": versions(),
        "settings": deciding_settings(spec),
        "simulated": spec.simulated,
        "seed": spec.seed,
    }


def target_values(table: Table, name: str) -> Floats:
    return table.columns[name].cast(pl.Float64).to_numpy()


def unit_frame(table: Table, units: UnitColumns, clusters: Clusters) -> dict[str, pl.Series]:
    ids = {"cluster": clusters.ids, "copy": clusters.copies}
    return {kind: pl.Series(rows, dtype=pl.UInt32) for kind, rows in ids.items() if rows is not None} | units.codes(
        table
    )


def start_draft(
    record_id: str, about: About, table: Table, file_rows: Ints, units: dict[str, pl.Series], order: Ints | None
) -> Draft:
    """`order` takes the table's rows to the run's, unless they are in it already."""
    outcomes = pl.DataFrame({"row": file_rows.astype(np.uint32), "actual": target_values(table, about.target)} | units)
    frames = {"rows": pl.DataFrame({name: table.columns[name] for name in about.columns}), "outcomes": outcomes}
    ordered = frames if order is None else {name: frame[order] for name, frame in frames.items()}
    return Draft(record_id, ordered, {"about": about.model_dump(mode="json")})


def finish_draft(draft: Draft, bounds: Bounds, progress: Progress) -> dict[str, Any]:
    """Adds the run's own bounds, suspects and summary. Returns its card."""
    run = Run(draft)
    draft.frames["bounds"] = pl.DataFrame(vars(bounds))
    progress("Searching for weak spots", 0, 1)
    draft.documents["suspects"] = search(run, Rule.own(run))
    summary = draft.documents["summary"] = summarise(Selection(run, make_view(run)))
    return verdict_card(summary) | run.about.model_dump(include={"created", "target", "simulated"})
