"""Finds a spec's data files, and works out the id of what it would make."""

import json
import stat
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.identity import digest, file_hash
from coverlens.engine.core.limits import MAX_UNPACKED_BYTES
from coverlens.engine.core.spec import DataSpec, Labels
from coverlens.engine.fitting.models.code import model_identity

if TYPE_CHECKING:
    from coverlens.engine.fitting.models.given import GivenModel

PLACE_KEYS = {"data", "test", "scheduler"}


@dataclass(frozen=True)
class Inputs:
    record_id: str
    paths: list[Path]
    hashes: list[str]
    given: "GivenModel | None" = None


def deciding_settings(spec: DataSpec) -> dict[str, Any]:
    return spec.model_dump(mode="json", exclude={*Labels.model_fields, *PLACE_KEYS})


def record_id(kind: type[DataSpec], settings: dict[str, Any], data_hashes: list[str]) -> str:
    """Of a spec's `deciding_settings`. The order of keys decides nothing, except that columns are derived in turn."""
    estimators = [each.get("estimator") for each in (settings, *settings.get("candidates", []))]
    ordered = settings | {"derive": list(settings["derive"].items())}
    ordered |= {key: sorted(settings[key]) for key in ("drop", "missing")}
    return digest(kind.__name__, json.dumps(ordered, sort_keys=True), data_hashes, model_identity(estimators))[:12]


def gather_inputs(spec: DataSpec, given: "GivenModel | None" = None) -> Inputs:
    paths = [_locate(source) for source in (spec.data, getattr(spec, "test", None)) if source]
    for path in paths:
        _check_before_hashing(path)
    hashes = list(map(file_hash, paths))
    deciding = [*hashes, given.fingerprint] if given else hashes
    return Inputs(record_id(type(spec), deciding_settings(spec), deciding), paths, hashes, given)


def _check_before_hashing(path: Path) -> None:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Give the path of a data file.") from None
    if not stat.S_ISREG(status.st_mode):  # hashing would drain a pipe, and never finish with a device
        what = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
        raise InputError(f"Cannot read {path}: it is {what}. Give the path of a data file.")
    if status.st_size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path.name} has {status.st_size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}. "
            "Save a smaller part of it."
        )


def _locate(source: str) -> Path:
    """A path, or `kaggle:OWNER/DATASET/FILE`."""
    if not source.startswith("kaggle:"):
        return Path(source)
    try:
        with redirect_stdout(sys.stderr):  # its log goes to whatever is stdout when it is imported
            import kagglehub

            owner, dataset, file = source.removeprefix("kaggle:").split("/", 2)
            return Path(kagglehub.dataset_download(f"{owner}/{dataset}", path=file))
    except Exception as error:
        raise InputError(
            f"Cannot fetch {source} ({error}). Install Coverlens with its “kaggle” extra, "
            f"or download the file and name it with {setting('data')}."
        ) from None
