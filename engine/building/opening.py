"""Opens a stored run in the current format, whichever it was written in."""

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store import Store
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.layers import Stack
from coverlens.engine.store.listed import listed_verdict
from coverlens.engine.store.record import FORMAT, Record, StoredRecord

if TYPE_CHECKING:
    from coverlens.engine.runs.run import Run


def open_record(store: Store, run_id: str, model: str | None = None, level: float | None = None) -> Record:
    """`model` and `level` pick from a backtest, and mean nothing to any other run."""
    stored = store.runs.open(run_id)
    root: Record = stored.base or stored
    if (stored.base or stored).format < FORMAT:
        from coverlens.engine.building.upgrade import Upgraded

        root = Upgraded(root, store.cache_of(run_id))
    if (stack := stack_of(stored)) == Stack():
        return root
    from coverlens.engine.building.stacking import layered

    return layered(root, stored, stack, store.cache_of(run_id), model, level)


def stack_of(stored: StoredRecord) -> Stack:
    return _stack(stored) if "stack.json" in stored.checksums else Stack()


@lru_cache(maxsize=64)
def _stack(stored: StoredRecord) -> Stack:
    return Stack.model_validate(stored.document("stack"))


def stored_summary(store: Store, run_id: str) -> dict[str, Any]:
    stored = store.runs.open(run_id)
    return (stored if stored.format == FORMAT else open_record(store, run_id)).document("summary")


def open_run(store: Store, run_id: str, model: str | None = None, level: float | None = None) -> Run:
    from coverlens.engine.runs.run import Run

    return Run(open_record(store, run_id, model, level), store.cache_of(run_id))


def listing(store: Store, entry: Entry) -> dict[str, Any]:
    """An older run's manifest holds a verdict by older rules, so it is judged again."""
    if entry.format < FORMAT:
        try:
            entry = replace(entry, facts=entry.facts | listed_verdict(stored_summary(store, entry.id)))
        except StoreError as error:
            entry = replace(entry, facts={}, problem=str(error))
    return entry.listing()
