"""All records of one kind: finding, publishing, labelling and deleting them."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from coverlens.engine.core.errors import DeletedError, NotFoundError, StoreError
from coverlens.engine.core.spec import Labels
from coverlens.engine.store.entry import Entry, read_entry
from coverlens.engine.store.files import locked, sync, write_json, writing
from coverlens.engine.store.labels import Label
from coverlens.engine.store.names import Names, Pointer
from coverlens.engine.store.record import Draft, StoredRecord
from coverlens.engine.store.staging import Staging

ID_PATTERN = re.compile(r"[a-z0-9]{1,32}")
MOST_EARLIER_IDS = 5


class Shelf:
    def __init__(self, home: Path, folder: str, noun: str) -> None:
        self._home, self.noun = home, noun
        self._records = home / folder
        self._labels = home / "labels" / folder
        self._names = Names(home / "labels" / "names" / folder)
        self.staging = Staging(home, folder)

    def __contains__(self, record_id: object) -> bool:
        return (
            isinstance(record_id, str)
            and bool(ID_PATTERN.fullmatch(record_id))
            and (self._records / record_id).is_dir()
        )

    def entries(self, public_only: bool = False) -> list[Entry]:
        """Newest first. With `public_only`, as a signed-out visitor may see them."""
        names = os.listdir(self._records) if self._records.is_dir() else []  # noqa: PTH208
        found = [self._entry(name) for name in names if ID_PATTERN.fullmatch(name)]
        shown = [entry.for_visitors() for entry in found if entry.public] if public_only else found
        return sorted(shown, key=lambda entry: (entry.updated, entry.id), reverse=True)

    def find(self, reference: str, public_only: bool = False) -> Entry:
        """The record with this id, or the one that this name means. A name means the same record to everyone."""
        if reference in self and (not public_only or self._entry(reference).public):
            entry = self._entry(reference)
            return entry.for_visitors() if public_only else entry
        named = self.named(reference)
        if named and not public_only:
            return named
        if named and reference in named.label.public_names:
            return named.for_visitors()
        raise self._what_became_of(reference, public_only)

    def renamed(self, name: str, public_only: bool = False) -> Entry | None:
        """The record that last had this name, if it now has another."""
        with suppress(StoreError):
            pointer = self._names.get(name)
            if pointer and pointer.renamed and pointer.id and pointer.id in self:
                is_open = not public_only or (pointer.public and self._entry(pointer.id).public)
                return self.find(pointer.id, public_only) if is_open else None
        return None

    def named(self, name: str) -> Entry | None:
        """The record that this name means. None if that is unknown, for a fault that `find` explains."""
        with suppress(StoreError):
            pointer = self._pointer(name)
            if pointer and pointer.id and pointer.id in self and not pointer.renamed:
                return self._entry(pointer.id)
        return None

    def knows(self, name: str) -> bool:
        """Whether the name means or meant one of these records."""
        return self._names.has(name)

    def open(self, record_id: str) -> StoredRecord:
        record = StoredRecord(self._records / record_id, self.noun)
        record.verify()
        return record

    def publish(self, draft: Draft, facts: dict, label: Label | None = None) -> None:
        """Call with the id claimed. The record appears whole and labelled, by one rename, or not at all."""
        with writing(self._home):
            self.clear_leftovers()
            self._discard_staged(draft.id)
            try:
                (staged := self.staging.place(draft.id)).mkdir()
                draft.write(staged, facts)
                self._records.mkdir(exist_ok=True)
                with self._labelling():
                    if label:
                        self._write_label(draft.id, label.as_newest())
                    staged.rename(self._records / draft.id)
                    sync(self._records)
                    if label and label.name:
                        self._names.set(label.name, Pointer(draft.id))
            finally:
                self._discard_staged(draft.id)

    def add_name(self, record_id: str, name: str, public: bool) -> None:
        """Makes the name mean this record too. Visitors get it only if both it and the record are public."""
        entry, meant = self._entry(record_id), self.named(name)
        if meant and meant.id == record_id and entry.label.with_name(name, public) == entry.label:
            return  # asking a read-only store for what it holds is no error
        with self._changing(record_id) as before:
            self._give(name, record_id, before.with_name(name, public))

    def label(self, record_id: str, changes: Labels, called: str | None = None) -> None:
        """Changes whichever labels are given. `called` is the name to replace or publish: by default, the first."""
        with self._changing(record_id) as before:
            old = called if called in before.names else before.name
            label = before.changed(changes, old)
            if changes.name is None:
                self._write_label(record_id, label)
                return
            self._give(changes.name, record_id, label)
            if old != changes.name and (meant := self.named(old)) and meant.id == record_id:
                self._names.set(old, Pointer(record_id, renamed=True, public=old in before.public_names))

    def delete(self, record_id: str) -> None:
        if record_id not in self:
            return
        with self.staging.claim(record_id), suppress(NotFoundError), self._changing(record_id) as label:
            shutil.rmtree(self.staging.place(record_id), ignore_errors=True)
            (self._records / record_id).rename(self.staging.place(record_id))
            self._discard_staged(record_id)
            self._names.forget(record_id, label)

    def clear_leftovers(self) -> None:
        for record_id in self.staging.leftovers():
            self._discard_staged(record_id)

    def _discard_staged(self, record_id: str) -> None:
        """A staged record is one on its way in or out, so its label goes with it."""
        if (staged := self.staging.place(record_id)).exists():
            if record_id not in self:
                (self._labels / f"{record_id}.json").unlink(missing_ok=True)
            shutil.rmtree(staged)

    def _entry(self, record_id: str) -> Entry:
        return read_entry(self._records, self._labels, record_id, self.noun)

    def _pointer(self, name: str) -> Pointer | None:
        """Format 1 kept no pointers: there a name means the newest record that carries it."""
        return self._names.get(name) or next((Pointer(e.id) for e in self.entries() if name in e.names), None)

    def _what_became_of(self, name: str, public_only: bool) -> NotFoundError:
        """Visitors are told only of what was public, so a private record reads like one that never was."""
        earlier = [entry.id for entry in self.entries(public_only) if name in entry.names][:MOST_EARLIER_IDS]
        others = f" Others that had the name open by id: {', '.join(earlier)}." if earlier else ""
        pointer = None
        with suppress(*[StoreError] * public_only):
            pointer = self._pointer(name)
        if pointer and not public_only and pointer.id and pointer.id in self:
            new_name = self._entry(pointer.id).name
            return NotFoundError(f"The {self.noun} “{name}” was renamed “{new_name}” ({pointer.id}).{others}")
        if pointer and (not public_only or (pointer.public and pointer.id is None)):
            return DeletedError(f"The {self.noun} “{name}” was deleted.{others}")
        if earlier:
            return NotFoundError(f"“{name}” no longer leads to a public {self.noun}.{others}")
        return NotFoundError(f"There is no {self.noun} “{name}”. Check its spelling.")

    @contextmanager
    def _labelling(self) -> Iterator[None]:
        with writing(self._home), locked(self._home / "staging" / "labels.lock"):
            yield

    @contextmanager
    def _changing(self, record_id: str) -> Iterator[Label]:
        """Gives the label, after writing down what its names mean, so that the change cannot shift them."""
        with self._labelling():
            if record_id not in self:
                raise NotFoundError(f"The {self.noun} {record_id} has been deleted.")
            label = self._entry(record_id).label
            for name in label.names:
                if not self._names.has(name) and (pointer := self._pointer(name)):
                    self._names.set(name, pointer)
            yield label

    def _give(self, name: str, record_id: str, label: Label) -> None:
        """A record that takes a name from another is listed above it."""
        meant = self.named(name)
        self._write_label(record_id, label.as_newest() if meant and meant.id != record_id else label)
        self._names.set(name, Pointer(record_id))

    def _write_label(self, record_id: str, label: Label) -> None:
        self._labels.mkdir(parents=True, exist_ok=True)
        write_json(self._labels / f"{record_id}.json", label.model_dump())
