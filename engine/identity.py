"""Ids and cache keys: a hash of everything that decides the numbers."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.models.sources import code_behind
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
    """Changes with the libraries, and when the user edits or upgrades an estimator or what it imports."""
    sources, libraries = code_behind(estimators)
    return digest(REVISION, versions(), libraries, [file_hash(source) for source in sources])


def record_id(kind: type[Source], settings: dict[str, Any], data_hashes: list[str]) -> str:
    """Of a spec's `deciding_settings`. The order of keys decides nothing, except that columns are derived in turn."""
    estimators = [each.get("estimator") for each in (settings, *settings.get("candidates", []))]
    ordered = settings | {"derive": list(settings["derive"].items())}
    ordered |= {key: sorted(settings[key]) for key in ("drop", "missing")}
    return digest(kind.__name__, json.dumps(ordered, sort_keys=True), data_hashes, model_identity(estimators))[:12]
