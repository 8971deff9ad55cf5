"""Ids and cache keys: a hash of everything that decides the numbers."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from coverlens.engine.core.errors import InputError

REVISION = 4
"""Raise this with any change that gives other numbers for the same data and settings."""


def digest(*parts: Any) -> str:
    hasher = hashlib.sha256()
    for part in parts:
        if hasattr(part, "tobytes"):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(part.data if part.flags.c_contiguous else part.tobytes())
        else:
            hasher.update(json.dumps(part, default=repr).encode())
    return hasher.hexdigest()


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a data file.") from None


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("coverlens", "scikit-learn", "numpy", "scipy", "polars")}
