"""The disk cache. It holds only what can be computed again, so any fault in it is just a miss."""

import io
import json
import logging
import shutil
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import diskcache

if TYPE_CHECKING:
    import numpy as np

SIZE_LIMIT = 2_000_000_000
log = logging.getLogger(__name__)


class _BytesOnly(diskcache.Disk):
    """diskcache unpickles whatever its database calls a pickle (CVE-2025-69872). This never does."""

    def get(self, key: Any, raw: bool) -> Any:
        return key

    def fetch(self, mode: int, filename: str, value: Any, read: bool) -> Any:
        return None if mode == diskcache.core.MODE_PICKLE else super().fetch(mode, filename, value, read)


class Cache:
    def __init__(self, folder: Path, size_limit: int = SIZE_LIMIT) -> None:
        self._folder, self._size_limit = folder, size_limit
        self._opened: diskcache.Cache | None = None

    def get(self, key: str) -> bytes | None:
        with self._forgiving():
            stored = self._disk().get(key)
            if isinstance(stored, bytes) and stored[:4] == _checksum(stored[4:]):
                return stored[4:]
        return None

    def set(self, key: str, value: bytes) -> None:
        with self._forgiving():
            whole = _checksum(value) + value
            # diskcache writes bytes to a file line by line, and a stream in large pieces.
            is_large = len(whole) > 1 << 20
            self._disk().set(key, io.BytesIO(whole) if is_large else whole, read=is_large)

    def count(self, key: str, step: int, expire: float) -> int:
        """Adds to a counter that all processes share. 0 if the cache cannot be used."""
        with self._forgiving():
            self._disk().add(key, 0, expire=expire)
            return int(self._disk().incr(key, step))
        return 0

    def erase(self, choose: Callable[[list[str]], Iterable[str]]) -> None:
        """Removes the keys that `choose` picks from all, leaving no trace. If that fails, the whole cache goes."""
        if not self._folder.exists():
            return
        with self._forgiving():
            disk = self._disk()
            with disk.transact(retry=True):
                for key in choose([key for key in disk if isinstance(key, str)]):
                    disk.delete(key)
            disk.check(fix=True, retry=True)  # rewrites the database, and removes the files of killed writers
            return
        shutil.rmtree(self._folder, ignore_errors=True)

    def get_array(self, key: str) -> np.ndarray | None:
        import numpy as np

        stored = self.get(key)
        return None if stored is None else np.load(io.BytesIO(stored), allow_pickle=False)

    def set_array(self, key: str, array: np.ndarray) -> None:
        import numpy as np

        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        self.set(key, buffer.getvalue())

    def array(self, key: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        if (array := self.get_array(key)) is None:
            self.set_array(key, array := compute())
        return array

    def document[Document](self, key: str, compute: Callable[[], Document]) -> Document:
        if (stored := self.get(key)) is None:
            self.set(key, stored := json.dumps(compute(), default=lambda number: number.item()).encode())
        return json.loads(stored)

    def _disk(self) -> diskcache.Cache:
        if self._opened is None or not (self._folder / diskcache.core.DBNAME).exists():
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._opened = diskcache.Cache(
                self._folder,
                timeout=1,
                disk=_BytesOnly,
                size_limit=self._size_limit,
                eviction_policy="least-recently-used",
                # A write-ahead log and a mapped file need shared memory, which machines that share a store lack.
                sqlite_journal_mode="truncate",
                sqlite_mmap_size=0,
                sqlite_synchronous=0,  # what a power cut damages is rebuilt
            )
        return self._opened

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, diskcache.Timeout) as error:
            log.info("Working without the cache: %s", error)
            self._opened = None
            if type(error) is sqlite3.DatabaseError:  # corrupt, as opposed to busy, full or read-only
                shutil.rmtree(self._folder, ignore_errors=True)


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(4)
