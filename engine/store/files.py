"""Writing so that a crash or a full disk leaves either the old content or the new."""

import errno
import io
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from coverlens.engine.core.errors import StoreError

if TYPE_CHECKING:
    import polars as pl

KEPT_SECONDS = 86_400


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        mend = "Free some space, or point COVERLENS_HOME at a folder that can be written."
        if error.errno in (errno.ENOSYS, errno.ENOLCK):
            mend = "Point COVERLENS_HOME at a file system that supports locks (flock)."
        raise StoreError(
            f"Cannot write to the store ({place.name}): {error.strerror or error}. Stored results are unchanged. {mend}"
        ) from error


def parquet_bytes(frame: pl.DataFrame) -> memoryview:
    """Polars reports a full disk as a fault in the Parquet, so Python does the writing."""
    frame.write_parquet(buffer := io.BytesIO(), compression="lz4")
    return buffer.getbuffer()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[IO[bytes]]:
    """A file that takes the place and the permissions of `path` once it is whole."""
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(path, draft)
            yield file
        if durable:
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: Any, durable: bool = True) -> None:
    with replacing(path, durable) as file:
        file.write(json.dumps(content, ensure_ascii=False, allow_nan=False, indent=1).encode())


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Raises TimeoutError if it may not wait. Never a soft lock, which can outlive a killed holder."""
    from filelock import FileLock

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path, blocking=wait, fallback_to_soft=False):
        yield


def has_expired(path: Path) -> bool:
    try:
        return path.stat().st_mtime < time.time() - KEPT_SECONDS
    except FileNotFoundError:
        return False


def remove(path: Path) -> None:
    """Another process may be removing it too."""
    while path.exists():
        with suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
