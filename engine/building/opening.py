"""Opens a stored run in the current format, whichever it was written in."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store import Store
from coverlens.engine.store.derived import Derived
from coverlens.engine.store.entry import Entry
from coverlens.engine.store.listed import listed_verdict
from coverlens.engine.store.record import FORMAT, Record, StoredRecord

if TYPE_CHECKING:
    from coverlens.engine.runs.run import Run
    from coverlens.engine.store.cache import Cache


def open_record(store: Store, run_id: str) -> Record:
    return in_current_format(store.runs.open(run_id), lambda: store.cache_of(run_id))


def in_current_format(record: StoredRecord, cache: Callable[[], "Cache"]) -> Record:
    if record.format == FORMAT:
        return Derived(record, in_current_format(record.base, cache)) if record.base else record
    from coverlens.engine.building.upgrade import Upgraded

    return Upgraded(record, cache())


def open_run(store: Store, run_id: str) -> "Run":
    from coverlens.engine.runs.run import Run

    return Run(open_record(store, run_id), store.cache_of(run_id))


def listing(store: Store, entry: Entry) -> dict[str, Any]:
    """An older run's manifest holds a verdict by older rules, so it is judged again."""
    if entry.format < FORMAT:
        try:
            entry = replace(entry, facts=entry.facts | listed_verdict(open_record(store, entry.id).document("summary")))
        except StoreError as error:
            entry = replace(entry, facts={}, problem=str(error))
    return entry.listing()
