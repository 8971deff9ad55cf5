"""Lays a run's batches, pick and mend over its root record, when it is made and whenever it is opened."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from coverlens.engine.building.assembly import finish_draft
from coverlens.engine.core.identity import versions
from coverlens.engine.core.progress import Progress
from coverlens.engine.runs.backtest import Backtest
from coverlens.engine.runs.batches import Extended
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.mended_rows import MendedRows
from coverlens.engine.store.layers import Judged, Stack
from coverlens.engine.store.record import Draft, Record, StoredRecord

if TYPE_CHECKING:
    from coverlens.engine.store.cache import Cache

MEND_FILES = "mend.json", "margins.json", "set-aside.parquet"


def layered(
    root: Record,
    own: Record,
    stack: Stack,
    cache: Cache | None,
    model: str | None = None,
    level: float | None = None,
    later: tuple[pl.DataFrame, ...] = (),
) -> Record:
    """`model` and `level` pick otherwise from a backtest, which leaves the stored results behind."""
    record: Record = Extended(root, own, stack.batches, later) if stack.batches else root
    if stack.model and stack.level:
        model, level = (None, None) if stack.is_mended else (model, level)
        record = picked = Backtest(Run(record)).picked(model or stack.model, level, stack.level)
        if (picked.model, picked.level) != (stack.model, stack.level):
            return record
    return Judged(MendedRows(record, own, cache) if stack.is_mended else record, own)


def finish_stack(
    draft: Draft,
    parent: Run,
    stored: StoredRecord,
    stack: Stack,
    progress: Progress,
    suspects: Sequence[Any] = (),
    later: tuple[pl.DataFrame, ...] = (),
) -> dict[str, Any]:
    """For a run that is made from another. It shares whichever of the parent's files it still needs."""
    draft.base = stored.base or stored
    shared = [f"{batch.frame}.parquet" for batch in stack.batches] + [*MEND_FILES] * stack.is_mended
    own = {*draft.frames, *draft.documents}
    draft.inherited = {name: stored for name in shared if name in stored.checksums and Path(name).stem not in own}
    created = datetime.now(UTC).isoformat(timespec="seconds")
    draft.documents["about"] = {"created": created, "versions": versions(), "parent": parent.id, "is_judged": True}
    whole = layered(parent.root.record, draft, stack, None, later=later)
    draft.documents |= {"about": whole.document("about"), "stack": stack.model_dump(mode="json")}
    return finish_draft(draft, progress, whole, suspects)
