"""Which record each name means. Many can carry a name; its pointer picks one, and outlasts that one's deletion."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store.files import write_json
from coverlens.engine.store.labels import Label


@dataclass(frozen=True)
class Pointer:
    id: str | None
    """None once the record is deleted."""
    renamed: bool = False
    """Whether the record has since given the name up."""
    public: bool = False
    """Whether visitors could follow it until it was given up or deleted, and so may learn what became of it."""


class Names:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, name: str) -> Pointer | None:
        try:
            return _read(self._path(name))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise StoreError(
                f"The store's record of the name “{name}” is damaged. "
                "Use an id, or give the name again with “coverlens label ID --name NAME”."
            ) from error

    def has(self, name: str) -> bool:
        return self._path(name).exists()

    def set(self, name: str, pointer: Pointer) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_json(self._path(name), asdict(pointer))

    def forget(self, record_id: str, label: Label) -> None:
        """Its id and its names then say that it was deleted. Their files hold neither."""
        published = set(map(self._path, label.public_names))
        for path in self._folder.glob("*.json"):
            with suppress(ValueError, TypeError, KeyError):
                if (pointer := _read(path)).id == record_id:
                    write_json(
                        path, asdict(Pointer(None, public=label.public and (pointer.public or path in published)))
                    )
        if not self.has(record_id):
            self.set(record_id, Pointer(None, public=label.public))

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:32]}.json"


def _read(path: Path) -> Pointer:
    keys = json.loads(path.read_bytes())
    return Pointer(None if keys["id"] is None else str(keys["id"]), keys["renamed"] is True, keys.get("public") is True)
