"""A record as listings see it: its label and its facts, without opening its files."""

import os
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store.labels import Label, read_label
from coverlens.engine.store.record import FORMAT, MANIFEST, StoredRecord

LISTED_KEYS = (
    "created", "target", "level", "method", "verdict", "overall_verdict", "label", "tone", "n", "coverage", "simulated",
)  # fmt: skip


@dataclass(frozen=True)
class Entry:
    id: str
    label: Label
    facts: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None
    format: int = FORMAT

    @property
    def name(self) -> str:
        return self.label.name or self.id

    @property
    def names(self) -> tuple[str, ...]:
        return self.label.names

    @property
    def public(self) -> bool:
        return self.label.public

    @property
    def public_rows(self) -> bool:
        """Whether signed-out visitors get its rows as well as its figures."""
        return self.label.public_rows

    @property
    def updated(self) -> str:
        return self.label.updated or self.facts.get("created", "")

    def for_visitors(self) -> Entry:
        """With only the names that were published."""
        return self if self.names == self.label.public_names else replace(self, label=self.label.for_visitors())

    def labels(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "names": list(self.names or [self.id]),
            "public": self.public,
            "public_rows": self.public_rows,
        }

    def listing(self) -> dict[str, Any]:
        facts = {key: self.facts.get(key) for key in LISTED_KEYS}
        return {"run": self.id} | self.labels() | facts | {"problem": self.problem}


def read_entry(records: Path, labels: Path, record_id: str, noun: str) -> Entry:
    """A record that cannot be read has its problem in place of its facts."""
    stamps = _stamp(f"{records}/{record_id}/{MANIFEST}"), _stamp(f"{labels}/{record_id}.json")
    return _read_entry(records, labels, record_id, noun, stamps)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a listing does this twice for every record, and Path is slow)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=20_000)
def _read_entry(records: Path, labels: Path, record_id: str, noun: str, stamps: object) -> Entry:
    path = labels / f"{record_id}.json"
    try:
        record = StoredRecord(records / record_id, noun)
    except StoreError as error:
        return Entry(record_id, read_label(path, None), problem=str(error))
    return Entry(record_id, read_label(path, record), record.facts, format=record.format)
