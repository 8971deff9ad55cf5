"""Finds a spec's data files, and works out the id of what it would make."""

import stat
import sys
from contextlib import redirect_stdout
from pathlib import Path

from engine.errors import InputError
from engine.identity import Inputs, deciding_settings, file_hash, record_id
from engine.limits import MAX_UNPACKED_BYTES
from engine.spec import Source


def gather_inputs(spec: Source) -> Inputs:
    paths = [_locate(source) for source in (spec.data, getattr(spec, "test", None)) if source]
    for path in paths:
        _check_before_hashing(path)
    hashes = list(map(file_hash, paths))
    return Inputs(record_id(type(spec), deciding_settings(spec), hashes), paths, hashes)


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
            "or download the file and pass --data FILE."
        ) from None
