"""Which record each name means. Many can carry a name; its pointer picks one, and outlasts that one's deletion."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from coverlens.engine.core.errors import StoreError
from coverlens.engine.store.files import write_json


@dataclass(frozen=True)
class Pointer:
    id: str | None
    """None once the record is deleted."""
    renamed: bool = False
    """Whether the record has since given the name up."""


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

    def forget(self, record_id: str, still_carried: Iterable[str]) -> None:
        """A pointer is kept only while it stops its name from falling back to an older record."""
        needed = set(map(self._path, still_carried))
        for path in self._folder.glob("*.json"):
            with suppress(ValueError, TypeError, KeyError):
                meant = _read(path).id
                if meant in (record_id, None) and path not in needed:
                    path.unlink()
                elif meant == record_id:
                    write_json(path, asdict(Pointer(None)))

    def _path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:32]}.json"


def _read(path: Path) -> Pointer:
    keys = json.loads(path.read_bytes())
    return Pointer(None if keys["id"] is None else str(keys["id"]), keys["renamed"] is True)
