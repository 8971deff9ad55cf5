"""Ids and cache keys: a hash of everything that decides the numbers."""

import hashlib
import importlib.util
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.models.estimators import search_working_directory
from engine.spec import Labels, Source

REVISION = 2
"""Raise this with any change that gives other numbers for the same data and settings."""

PLACE_KEYS = {"data", "test", "scheduler"}


@dataclass(frozen=True)
class Inputs:
    record_id: str
    paths: list[Path]
    hashes: list[str]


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


def deciding_settings(spec: Source) -> dict[str, Any]:
    return spec.model_dump(mode="json", exclude={*Labels.model_fields, *PLACE_KEYS})


def model_identity(estimators: Iterable[str | None]) -> str:
    """Changes with the libraries, and when the user edits or upgrades an estimator's package."""
    search_working_directory()
    sources: list[Path] = []
    for package in sorted({path.replace(":", ".").split(".")[0] for path in estimators if path} - {"sklearn", ""}):
        if found := importlib.util.find_spec(package):
            folders = found.submodule_search_locations or []
            sources += sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
            sources += [Path(str(found.origin))] if found.has_location else []
    return digest(REVISION, versions(), [file_hash(source) for source in sources])


def record_id(spec: Source, data_hashes: list[str], estimators: Iterable[str | None]) -> str:
    return digest(type(spec).__name__, deciding_settings(spec), data_hashes, model_identity(estimators))[:12]
