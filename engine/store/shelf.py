"""All records of one kind, with their labels: finding, publishing and deleting them."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import Any

from engine.errors import NotFoundError, StoreError
from engine.store.files import sync, write_json, writing
from engine.store.labels import Label, check_public_rows, read_label
from engine.store.record import FORMAT, MANIFEST, Draft, StoredRecord

ID_PATTERN = re.compile(r"[a-z0-9]{1,32}")
LISTED_KEYS = (
    "created", "target", "level", "method", "verdict", "overall_verdict", "label", "tone", "n", "coverage", "simulated",
)  # fmt: skip


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    public: bool
    updated: str
    """When it was last made or asked for again, in ISO form. A name means the entry updated last."""
    card: dict[str, Any]
    problem: str | None = None
    format: int = FORMAT
    public_rows: bool = False
    """Whether signed-out visitors get its rows as well as its figures."""

    def listing(self) -> dict[str, Any]:
        labels = {"run": self.id, "name": self.name, "public": self.public, "public_rows": self.public_rows}
        return labels | {key: self.card.get(key) for key in LISTED_KEYS} | {"problem": self.problem}


def verdict_card(summary: dict[str, Any]) -> dict[str, Any]:
    """What a listing shows of a run's summary."""
    overall = summary["overall"]
    figures = {"n": overall["n"], "coverage": overall["coverage"], "overall_verdict": overall["verdict"]}
    return {key: summary[key] for key in ("level", "method", "verdict", "label", "tone")} | figures


class Shelf:
    def __init__(self, home: Path, folder: str, noun: str) -> None:
        self._home, self.noun = home, noun
        self._records = home / folder
        self._labels = home / "labels" / folder
        self._staging = home / "staging" / folder

    def __contains__(self, record_id: str) -> bool:
        return bool(ID_PATTERN.fullmatch(record_id)) and (self._records / record_id).is_dir()

    def entries(self, public_only: bool = False) -> list[Entry]:
        """Newest first. A record that cannot be read is listed with its problem."""
        names = os.listdir(self._records) if self._records.is_dir() else []  # noqa: PTH208
        found = [self._entry(name) for name in names if ID_PATTERN.fullmatch(name)]
        return sorted((e for e in found if e.public or not public_only), key=lambda e: (e.updated, e.id), reverse=True)

    def find(self, reference: str, public_only: bool = False) -> Entry:
        """The record with this id, or the newest with this name."""
        by_id = [self._entry(reference)] if reference in self else []
        for entry in [e for e in by_id if e.public or not public_only] or self.entries(public_only):
            if reference in (entry.id, entry.name):
                return entry
        raise NotFoundError(f"There is no {self.noun} “{reference}”. It may have been deleted, or the link mistyped.")

    def open(self, record_id: str) -> StoredRecord:
        record = StoredRecord(self._records / record_id, self.noun)
        record.verify()
        return record

    @contextmanager
    def claim(self, record_id: str) -> Iterator[None]:
        """Waits for any other process that is making this record. A file lock dies with its holder."""
        from filelock import FileLock, Timeout

        lock = FileLock(self._staging / f"{record_id}.lock")
        with writing(self._home):
            self._staging.mkdir(parents=True, exist_ok=True)
            for leftover in filter(Path.is_dir, self._staging.iterdir()):
                with suppress(Timeout), FileLock(leftover.with_suffix(".lock"), blocking=False):
                    shutil.rmtree(leftover, ignore_errors=True)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def publish(self, draft: Draft, card: dict[str, Any]) -> None:
        """Call inside `claim`. The record appears whole, by one rename, or not at all."""
        staged = self._staging / draft.id
        shutil.rmtree(staged, ignore_errors=True)
        try:
            with writing(self._home):
                staged.mkdir()
                draft.write(staged, card)
                self._records.mkdir(exist_ok=True)
                staged.rename(self._records / draft.id)
                sync(self._records)
        finally:
            shutil.rmtree(staged, ignore_errors=True)

    def label(
        self,
        record_id: str,
        name: str | None,
        public: bool | None,
        default_name: str,
        as_newest: bool = True,
        public_rows: bool | None = None,
    ) -> None:
        """Changes whichever labels are given."""
        # A failed attempt's labels must not be inherited.
        before = self._entry(record_id) if record_id in self else Entry(record_id, default_name, False, "", {})
        public = before.public if public is None else public
        check_public_rows(public, public_rows)
        label = Label(
            name=name or before.name,
            public=public,
            public_rows=public and (before.public_rows if public_rows is None else public_rows),
            updated=datetime.now(UTC).isoformat() if as_newest else before.updated,
        )
        try:
            with writing(self._home):
                self._labels.mkdir(parents=True, exist_ok=True)
                write_json(self._labels / f"{record_id}.json", label.model_dump())
        except StoreError:  # asking a read-only store for what it holds is no error
            if (label.name, label.public, label.public_rows) != (before.name, before.public, before.public_rows):
                raise

    def delete(self, record_id: str) -> None:
        if record_id not in self:
            return
        with self.claim(record_id), writing(self._home), suppress(FileNotFoundError):
            shutil.rmtree((self._records / record_id).rename(self._staging / record_id))
            (self._labels / f"{record_id}.json").unlink()

    def _entry(self, record_id: str) -> Entry:
        stamps = _stamp(f"{self._records}/{record_id}/{MANIFEST}"), _stamp(f"{self._labels}/{record_id}.json")
        return _read_entry(self._records, self._labels, record_id, self.noun, stamps)


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a listing does this twice for every record, and Path is slow)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=20_000)
def _read_entry(records: Path, labels_folder: Path, record_id: str, noun: str, stamps: object) -> Entry:
    try:
        record, problem = StoredRecord(records / record_id, noun), None
    except StoreError as error:
        record, problem = None, str(error)
    label = read_label(labels_folder / f"{record_id}.json", record)
    card, version = (record.card, record.format) if record else ({}, FORMAT)
    return Entry(
        record_id, label.name or record_id, label.public, label.updated, card, problem, version, label.public_rows
    )
