"""Where a record is written before it appears, and the locks that say who is working on it."""

import os
import shutil
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from coverlens.engine.store.files import has_expired, locked, writing


class Staging:
    def __init__(self, home: Path, folder: str) -> None:
        self._home, self._folder = home, home / "staging" / folder

    def place(self, record_id: str) -> Path:
        return self._folder / record_id

    @contextmanager
    def claim(self, record_id: str) -> Iterator[None]:
        """Waits for any other process that is making this record. A file lock dies with its holder."""
        with ExitStack() as stack:
            with writing(self._home):
                stack.enter_context(locked(self._lock(record_id)))
                self._lock(record_id).touch()
            yield

    def leftovers(self) -> Iterator[str]:
        """The ids whose folders a killed process left here. Each is claimed until the next is asked for."""
        for place in self._folder.glob("*/"):
            yield from self._if_free(place.name)

    def abandoned(self, finished: Container[str]) -> Iterator[str]:
        """The ids that were last worked on over a day ago, and never finished or have been deleted."""
        for name in os.listdir(self._folder) if self._folder.is_dir() else []:  # noqa: PTH208
            record_id = name.removesuffix(".lock")
            if record_id != name and record_id not in finished and has_expired(self._folder / name):
                yield from self._if_free(record_id)

    def clear(self, record_id: str) -> None:
        """Call with the id claimed."""
        shutil.rmtree(self.place(record_id), ignore_errors=True)
        self._lock(record_id).unlink(missing_ok=True)

    def clear_if_free(self, record_id: str) -> None:
        for free in self._if_free(record_id):
            self.clear(free)

    def _if_free(self, record_id: str) -> Iterator[str]:
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._lock(record_id), wait=False))
            except TimeoutError:
                return
            yield record_id

    def _lock(self, record_id: str) -> Path:
        return self._folder / f"{record_id}.lock"
