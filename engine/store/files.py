"""Writing so that a crash or a full disk leaves either the old content or the new."""

import io
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from engine.errors import StoreError

if TYPE_CHECKING:
    import polars as pl


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write to the store ({place.name}): {error.strerror or error}. Stored results are unchanged. "
            "Free some space, or point COVERLENS_HOME at a folder that can be written."
        ) from error


def parquet_bytes(frame: "pl.DataFrame") -> memoryview:
    """Polars reports a full disk as a fault in the Parquet, so Python does the writing."""
    frame.write_parquet(buffer := io.BytesIO(), compression="lz4")
    return buffer.getbuffer()


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_json(path: Path, content: Any, durable: bool = True) -> None:
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        draft.write_text(json.dumps(content, ensure_ascii=False, allow_nan=False, indent=1), encoding="utf-8")
        if durable:
            sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_older_than(folder: Path, seconds: float) -> None:
    for place in folder.glob("*/"):
        with suppress(OSError):
            if place.stat().st_mtime < time.time() - seconds:
                shutil.rmtree(place)
