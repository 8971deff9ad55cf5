"""What people have decided and noted about runs. Each entry is a file of its own, which is never changed."""

import secrets
from collections.abc import Container
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from coverlens.engine.core.errors import StoreError
from coverlens.engine.core.spec import ReviewKind
from coverlens.engine.store.files import sync, write_json, writing


class Review(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ReviewKind
    reviewer: str
    signed_on: bool
    """Whether the name came from single sign-on. Otherwise it was typed."""
    at: datetime
    text: str
    run: str
    names: list[str]
    run_created: str
    link: str
    figures: dict[str, Any]
    """The view's settings, verdict, headline and overall figures, as they stood."""
    finding: dict[str, Any] | None = None
    until: date | None = None

    @property
    def is_in_force(self) -> bool:
        return self.until is not None and datetime.now(UTC).date() <= self.until

    @property
    def signature(self) -> str:
        return self.reviewer if self.signed_on else f"{self.reviewer} (typed name)"


class Reviews:
    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / "reviews"

    def add(self, review: Review) -> None:
        name = f"{review.at:%Y%m%dT%H%M%S%f}-{review.kind}-{review.run}-{secrets.token_hex(4)}.json"
        with writing(self._home):
            self._folder.mkdir(exist_ok=True)
            write_json(self._folder / name, review.model_dump(mode="json"))
            sync(self._folder)

    def of_run(self, run_id: str) -> list[Review]:
        """Oldest first."""
        return [_read(path) for path in sorted(self._folder.glob(f"*-*-{run_id}-*.json"))]

    def decisions(self, run_ids: Container[str]) -> list[Review]:
        """The approvals and rejections of these runs, oldest first."""
        paths = sorted([*self._folder.glob("*-approve-*.json"), *self._folder.glob("*-reject-*.json")])
        return [_read(path) for path in paths if path.stem.split("-")[2] in run_ids]

    def acceptances(self) -> list[Review]:
        """Of every run, oldest first."""
        return [_read(path) for path in sorted(self._folder.glob("*-accept-*.json"))]

    def forget(self, stored: set[str], names: set[str], run_id: str) -> None:
        """Removes a deleted run's entries, but no acceptance while the runs that are left carry its name."""
        for path in self._folder.glob("*-*-*-*.json"):
            _, kind, owner, _ = path.stem.split("-", 3)
            if owner not in stored and (owner == run_id or kind == "accept") and not _lives_on(path, kind, names):
                path.unlink(missing_ok=True)


def _lives_on(path: Path, kind: str, names: set[str]) -> bool:
    try:
        return kind == "accept" and not names.isdisjoint(_read(path).names)
    except StoreError:
        return False


def _read(path: Path) -> Review:
    try:
        return Review.model_validate_json(path.read_bytes())
    except (OSError, ValueError) as error:
        raise StoreError(f"The review {path.name} is damaged. Restore it from a backup, or remove it.") from error
