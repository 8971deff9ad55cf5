"""Opens a stored run in the current format, whichever it was written in."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from engine.errors import StoreError
from engine.store import Store
from engine.store.cards import verdict_card
from engine.store.record import FORMAT, Record
from engine.store.shelf import Entry

if TYPE_CHECKING:
    from engine.run import Run


def open_record(store: Store, run_id: str) -> Record:
    record = store.runs.open(run_id)
    if record.format == FORMAT:
        return record
    from engine.building.upgrade import Upgraded

    return Upgraded(record, store.cache_of(run_id))


def open_run(store: Store, run_id: str) -> "Run":
    from engine.run import Run

    return Run(open_record(store, run_id), store.cache_of(run_id))


def listing(store: Store, entry: Entry) -> dict[str, Any]:
    """An older run's card holds a verdict by older rules, so it is judged again."""
    if entry.format < FORMAT:
        try:
            entry = replace(entry, card=entry.card | verdict_card(open_record(store, entry.id).document("summary")))
        except StoreError as error:
            entry = replace(entry, card={}, problem=str(error))
    return entry.listing()
