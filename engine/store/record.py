"""A record: a folder of Parquet and JSON that never changes. docs/format.md describes it."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store.files import parquet_bytes, sync, write_json
from coverlens.engine.store.listed import checked_facts

if TYPE_CHECKING:
    import polars as pl

FORMAT = 2
MANIFEST = "manifest.json"
BASE = "base"


class Record(Protocol):
    """Stored, or still in memory. Equal records give equal numbers, which equal ids in two stores need not."""

    @property
    def id(self) -> str: ...

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame: ...

    def document(self, name: str) -> Any: ...

    def blob(self, name: str) -> bytes: ...


@dataclass(eq=False)
class Draft:
    id: str
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    documents: dict[str, Any] = field(default_factory=dict)
    blobs: dict[str, bytes] = field(default_factory=dict)
    base: StoredRecord | None = None
    """The root record, whose rows it shares."""
    inherited: dict[str, StoredRecord] = field(default_factory=dict)
    """Files that it shares with its parent."""

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        if parent := self.inherited.get(f"{name}.parquet"):
            return parent.frame(name, column)
        return self.frames[name] if column is None else self.frames[name].to_series(column).to_frame()

    def document(self, name: str) -> Any:
        return parent.document(name) if (parent := self.inherited.get(f"{name}.json")) else self.documents[name]

    def blob(self, name: str) -> bytes:
        return self.blobs[name]

    def write(self, folder: Path, facts: dict[str, Any]) -> None:
        for name, frame in self.frames.items():
            (folder / f"{name}.parquet").write_bytes(parquet_bytes(frame))
            sync(folder / f"{name}.parquet")
        for name, blob in self.blobs.items():
            (folder / name).write_bytes(blob)
            sync(folder / name)
        for name, content in self.documents.items():
            write_json(folder / f"{name}.json", content)
        files = {path.name: _checksum(path, path.stat().st_mtime_ns) for path in sorted(folder.iterdir())}
        for name, parent in self.inherited.items():
            _share(str(parent.folder / name), str(folder / name))
            files[name] = parent.checksums[name]
        manifest = {"format": FORMAT, "card": facts, "crc32": files}
        if self.base:
            sync(shutil.copytree(self.base.folder, folder / BASE / self.base.id, copy_function=_share))
            manifest[BASE] = self.base.id
        write_json(folder / MANIFEST, manifest)
        sync(folder)


class StoredRecord:
    def __init__(self, folder: Path, noun: str) -> None:
        self.id, self.folder, self._noun = folder.name, folder, noun
        with self._reading(MANIFEST):
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if type(manifest["format"]) is not int or manifest["format"] < 1:
                raise ValueError("format")
            if manifest["format"] > FORMAT:
                raise StoreError(
                    f"The {noun} {self.id} is in format {manifest['format']}, from a newer Coverlens; "
                    f"this one reads up to format {FORMAT}. Upgrade Coverlens to open it."
                )
            self.format: int = manifest["format"]
            self.facts: dict[str, Any] = checked_facts(manifest["card"], noun, self.format)
            """The few facts that a listing shows."""
            self.checksums: dict[str, int] = dict(manifest["crc32"])
            self.base = StoredRecord(folder / BASE / Path(manifest[BASE]).name, noun) if BASE in manifest else None

    def __hash__(self) -> int:
        return hash(self.id)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, StoredRecord) and (other.checksums, other.folder) == (self.checksums, self.folder)

    def verify(self) -> None:
        for name in self.checksums:
            self._verified(name)
        if self.base:
            self.base.verify()

    def frame(self, name: str, column: int | None = None) -> pl.DataFrame:
        import polars as pl

        path = self._verified(f"{name}.parquet")
        return pl.read_parquet(path, columns=None if column is None else [column], glob=False)

    def document(self, name: str) -> Any:
        return json.loads(self._verified(f"{name}.json").read_bytes())

    def blob(self, name: str) -> bytes:
        return self._verified(name).read_bytes()

    def _verified(self, name: str) -> Path:
        path = self.folder / name
        with self._reading(name):
            if _checksum(path, path.stat().st_mtime_ns) != self.checksums[name]:
                raise ValueError(name)
        return path

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = f"cannot be read ({error.strerror})" if isinstance(error, OSError) else "is corrupt"
            raise StoreError(
                f"The {self._noun} {self.id} is damaged: its file {name} {cause}. "
                "Restore it from a backup, or delete it and make it again."
            ) from error


def _share(source: str, target: str) -> None:
    """A hard link takes no space, and outlasts the deletion of the other name."""
    try:
        os.link(source, target)
    except OSError:  # not every file system has them
        sync(Path(shutil.copyfile(source, target)))


@lru_cache(maxsize=4096)
def _checksum(path: Path, modified: int) -> int:
    """Parquet does not notice a flipped bit. `modified` makes a changed file be read again."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
