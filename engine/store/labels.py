"""A record's label: what it is called and who may see it. Unlike the record, it can change."""

import json
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from engine.errors import InputError, StoreError
from engine.store.record import StoredRecord

DEMO_FILE = "simulated-used-cars.csv"


class Label(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, defer_build=True)

    name: str = ""
    public: bool = False
    public_rows: bool = False
    updated: str = ""


def check_public_rows(public: bool | None, public_rows: bool | None) -> None:
    if public_rows and not public:
        raise InputError("Rows can be public only if the run is. Add --public, or leave out --public-rows.")


def read_label(path: Path, record: StoredRecord | None) -> Label:
    """A key that is lost or damaged takes its default, so the record stays reachable by id, and private."""
    try:
        keys: dict[str, Any] = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        keys = {}
    keys["public_rows"] = keys.get("public") is True and keys.get("public_rows", _is_first_demo(record))
    try:
        return Label.model_validate(keys)
    except ValidationError as error:
        damaged = {problem["loc"][0] for problem in error.errors()}
        return Label.model_validate({key: value for key, value in keys.items() if key not in damaged})


def _is_first_demo(record: StoredRecord | None) -> bool:
    """Format 1 had no `public_rows`. The demo is known by its file, since any run can be named “demo”."""
    if record is None or record.format > 1 or not record.card.get("simulated"):
        return False
    try:
        return [file["name"] for file in record.document("about")["files"]] == [DEMO_FILE]
    except StoreError:
        return False
