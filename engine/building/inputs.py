"""Finds a spec's data files, and works out the id of what it would make."""

import json
import re
import stat
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.identity import digest, file_hash
from coverlens.engine.core.limits import MAX_UNPACKED_BYTES
from coverlens.engine.core.spec import DataSpec, ImportSpec, Labels
from coverlens.engine.fitting.models.code import model_identity

if TYPE_CHECKING:
    from coverlens.engine.fitting.models.given import GivenModel

PLACE_KEYS = {"data", "more_data", "test", "truth", "scheduler"}
HUB_FOLDERS = "model-output", "data-processed"
HUB_FILE = re.compile(r"\d{4}-\d\d-\d\d-(.+)")
TABLE_FILE = re.compile(r"(?P<stem>[^.].*?)\.(csv|tsv|parquet|feather|arrow|xlsx?|jsonl)(\.(gz|zip|zst|bz2|xz))?", re.I)


@dataclass(frozen=True)
class Inputs:
    record_id: str
    paths: list[Path]
    hashes: list[str]
    given: GivenModel | None = None
    models: list[str | None] = field(default_factory=list)
    """For each data file of an import, the model that its name or its folder gives. A truth file comes after them."""


def deciding_settings(spec: DataSpec) -> dict[str, Any]:
    return spec.model_dump(mode="json", exclude={*Labels.model_fields, *PLACE_KEYS})


def record_id(kind: type[DataSpec], settings: dict[str, Any], data_hashes: list[str]) -> str:
    """Of a spec's `deciding_settings`. The order of keys decides nothing, except that columns are derived in turn."""
    estimators = [each.get("estimator") for each in (settings, *settings.get("candidates", []))]
    ordered = settings | {"derive": list(settings["derive"].items())}
    ordered |= {key: sorted(settings[key]) for key in ("drop", "missing")}
    return digest(kind.__name__, json.dumps(ordered, sort_keys=True), data_hashes, model_identity(estimators))[:12]


def gather_inputs(spec: DataSpec, given: GivenModel | None = None) -> Inputs:
    models: list[str | None] = []
    paths = [_locate(source) for source in (spec.data, getattr(spec, "test", None)) if source]
    if isinstance(spec, ImportSpec):
        truth = [_locate(spec.truth)] if spec.truth else []
        found = _forecast_files([*paths, *map(_locate, spec.more_data)], truth)
        paths, models = [*found, *truth], list(found.values())
    for path in paths:
        _check_before_hashing(path)
    hashes = list(map(file_hash, paths))
    deciding = [*hashes, given.fingerprint] if given else hashes
    if isinstance(spec, ImportSpec):
        deciding = [*deciding, json.dumps([bool(spec.truth), spec.is_backtest and models])]
    return Inputs(record_id(type(spec), deciding_settings(spec), deciding), paths, hashes, given, models)


def data_path(source: str) -> Path:
    _check_before_hashing(path := _locate(source))
    return path


def model_in_name(path: Path) -> str | None:
    """As the hubs name their files."""
    return found[1] if (found := HUB_FILE.fullmatch(stem_of(path))) else None


def stem_of(path: Path) -> str:
    return found["stem"] if (found := TABLE_FILE.fullmatch(path.name)) else path.stem


def _forecast_files(sources: list[Path], truth: list[Path]) -> dict[Path, str | None]:
    found: dict[Path, str | None] = {}
    for source in sources:
        if not source.is_dir():
            found[source] = None
            continue
        folder = next((source / name for name in HUB_FOLDERS if (source / name).is_dir()), source)
        inside = [
            path for path in sorted([*folder.glob("*"), *folder.glob("[!.]*/*")]) if TABLE_FILE.fullmatch(path.name)
        ]
        if not (inside := [path for path in inside if path.resolve() not in map(Path.resolve, truth)]):
            raise InputError(f"The folder {source} holds no table, such as a CSV file. Give the path of a data file.")
        found |= {path: path.parent.name.rpartition("=")[2] if path.parent != folder else None for path in inside}
    return {
        path: model or model_in_name(path) or (stem_of(path) if len(found) > 1 else None)
        for path, model in found.items()
    }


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
