"""The store: immutable records, their labels, and a cache that may be deleted at any time."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from engine.environment import Environment
from engine.store.shelf import Shelf

if TYPE_CHECKING:
    from engine.store.cache import Cache


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or Environment.read().home).absolute()
        self.runs = Shelf(self.home, "runs", "run")
        self.studies = Shelf(self.home, "studies", "study")
        self.sweeps = Shelf(self.home, "sweeps", "k sweep")

    @cached_property
    def cache(self) -> "Cache":
        from engine.store.cache import Cache

        return Cache(self.home / "cache")

    def delete_run(self, run_id: str) -> None:
        self.runs.delete(run_id)
        self.sweeps.delete(run_id)
