"""Files that were dropped on the New audit page, kept for a day so that an audit can be tried again."""

import re
import secrets
from collections.abc import Container
from pathlib import Path
from typing import IO

from coverlens.engine.core.errors import InputError, NotFoundError
from coverlens.engine.core.limits import MAX_UPLOAD_BYTES
from coverlens.engine.store.files import has_expired, remove, writing

UPLOAD_ID = re.compile(r"[0-9a-f]{24}")
TOO_LARGE = (
    f"The file is larger than the upload limit of {MAX_UPLOAD_BYTES / 1e9:g} GB. "
    "Save it as Parquet, or audit it with the command line."
)


class Uploads:
    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / "uploads"

    def save(self, name: str, content: IO[bytes]) -> str:
        """The name is kept, made harmless, because it shows in the run's provenance."""
        upload_id = secrets.token_hex(12)
        harmless = re.sub(r"[^\w .()-]", "_", name).encode()[-150:].decode(errors="ignore").lstrip(". ") or "upload"
        try:
            with writing(self._home):
                (self._folder / upload_id).mkdir(parents=True, mode=0o700)
                with (self._folder / upload_id / harmless).open("wb") as file:
                    while block := content.read(1 << 20):
                        if file.tell() + len(block) > MAX_UPLOAD_BYTES:
                            raise InputError(TOO_LARGE)
                        file.write(block)
        except BaseException:
            self.remove(upload_id)
            raise
        return upload_id

    def path(self, upload_id: str) -> Path:
        if UPLOAD_ID.fullmatch(upload_id) and not has_expired(self._folder / upload_id):
            for path in (self._folder / upload_id).glob("*"):
                return path
        raise NotFoundError(
            "That upload is no longer here: it is kept for a day, or until its run is deleted. Drop the file again."
        )

    def remove(self, upload_id: str) -> None:
        if UPLOAD_ID.fullmatch(upload_id):
            remove(self._folder / upload_id)

    def expire(self, in_use: Container[str]) -> None:
        for place in self._folder.glob("*/"):
            if has_expired(place) and place.name not in in_use:
                self.remove(place.name)
