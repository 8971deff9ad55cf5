"""A record's label: what it is called and who may see it. Unlike the record, it can change."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError

from coverlens.engine.core.errors import InputError, StoreError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import find_column
from coverlens.engine.core.spec import Labels
from coverlens.engine.store.record import StoredRecord

DEMO_FILE = "simulated-used-cars.csv"
Name = Annotated[str, Field(min_length=1)]


class Label(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: Name = ""
    other_names: tuple[Name, ...] = ()
    public: StrictBool = False
    public_names: tuple[Name, ...] = ()
    """Those of its names that signed-out visitors may see and use."""
    public_rows: StrictBool = False
    updated: str = ""
    """When it was made, or last took a name from another record, in ISO form. It orders listings."""

    @property
    def names(self) -> tuple[str, ...]:
        return _distinct([self.name, *self.other_names])

    def as_newest(self) -> Self:
        return self.model_copy(update={"updated": datetime.now(UTC).isoformat()})

    def for_visitors(self) -> Self:
        return self._named(self.public_names, self.public_names)

    def with_name(self, name: str, public: bool) -> Self:
        return self._named([*self.names, name], [*self.public_names, name] if public else self.public_names)

    def changed(self, changes: Labels, name: str) -> Self:
        """A new name replaces `name`, and going public publishes that name alone."""
        public = self.public if changes.public is None else changes.public
        check_public_rows(public, changes.public_rows)
        rows = public and (self.public_rows if changes.public_rows is None else changes.public_rows)
        new = changes.name or name
        names = [new if each == name else each for each in (self.name, *self.other_names)]
        published = [*self.public_names, new] if changes.public or name in self.public_names else self.public_names
        return self.model_copy(update={"public": public, "public_rows": rows})._named(names, published)

    def _named(self, names: Iterable[str], published: Iterable[str]) -> Self:
        kept = _distinct(names)
        shown = tuple(name for name in _distinct(published) if self.public and name in kept)
        return self.model_copy(update={"name": kept[0] if kept else "", "other_names": kept[1:], "public_names": shown})


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def public_columns(about: Mapping[str, Any]) -> list[str]:
    """Those that visitors see when they do not get the rows. Format 1 stored dropped columns too."""
    asked_for = [name.removesuffix(" (year)").removesuffix(" (month)") for name in about["audited"]]
    dropped = {find_column(name, about["columns"]) for name in about["settings"]["drop"]}
    dropped -= {*asked_for, about["calibrate"], about["target"]}
    return [name for name, kind in about["columns"].items() if kind != "ignored" and name not in dropped]


def check_public_rows(public: bool | None, public_rows: bool | None) -> None:
    if public_rows and not public:
        raise InputError(
            f"Rows can be public only if the run is, so {setting('public_rows')} needs {setting('public')}."
        )


def read_label(path: Path, record: StoredRecord | None) -> Label:
    """A key that is lost or damaged takes its default, so the record stays reachable by id, and private."""
    try:
        keys: dict[str, Any] = dict(json.loads(path.read_bytes()))
    except OSError, ValueError, TypeError:
        keys = {}
    if keys.get("public") is not True:
        keys |= {"public_names": [], "public_rows": False}
    elif keys.keys() <= {"name", "public", "updated"}:  # as format 1 wrote it
        keys |= {"public_names": [keys.get("name")], "public_rows": _is_first_demo(record)}
    try:
        return Label.model_validate(keys)
    except ValidationError as error:
        damaged = {problem["loc"][0] for problem in error.errors()}
        return Label.model_validate({key: value for key, value in keys.items() if key not in damaged})


def _is_first_demo(record: StoredRecord | None) -> bool:
    """Format 1 had no `public_rows`. The demo is known by its file, since any run can be named “demo”."""
    if record is None or record.format > 1 or not record.facts.get("simulated"):
        return False
    try:
        return [file["name"] for file in record.document("about")["files"]] == [DEMO_FILE]
    except StoreError, KeyError:
        return False
