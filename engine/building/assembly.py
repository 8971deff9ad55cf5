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
from engine.identity import Inputs, deciding_settings, versions
from engine.intervals.methods import Bounds
from engine.progress import Progress
from engine.run import About, Run
from engine.spec import Source
from engine.store.record import Draft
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


def start_draft(record_id: str, about: About, table: Table, file_rows: Ints, clusters: Ints | None) -> Draft:
    """`table` and the arrays are in the run's order: held-out rows, then training rows."""
    outcomes = {"row": file_rows.astype(np.uint32), "actual": target_values(table, about.target)}
    if clusters is not None:
        outcomes["cluster"] = clusters.astype(np.uint32)
    frames = {"rows": pl.DataFrame(table.columns), "outcomes": pl.DataFrame(outcomes)}
    return Draft(record_id, frames, {"about": about.model_dump(mode="json")})


def finish_draft(draft: Draft, bounds: Bounds, progress: Progress) -> dict[str, Any]:
    """Adds the run's own bounds, suspects and summary. Returns its card."""
    run = Run(draft)
    draft.frames["bounds"] = pl.DataFrame(vars(bounds))
    progress("Searching for weak spots", 0, 1)
    draft.documents["suspects"] = search(run, Rule.own(run))
    summary = draft.documents["summary"] = summarise(Selection(run, make_view(run)))
    return {
        **{key: summary[key] for key in ("level", "method", "verdict")},
        **{key: summary["overall"][key] for key in ("n", "coverage")},
        "overall_verdict": summary["overall"]["verdict"],
        **run.about.model_dump(include={"created", "target", "simulated"}),
    }
