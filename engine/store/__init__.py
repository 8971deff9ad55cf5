"""The store: immutable records, their labels, and work in progress that is kept for no longer than it is needed."""

import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from coverlens.engine.core.environment import Environment
from coverlens.engine.store.files import remove, writing
from coverlens.engine.store.jobs import Job, JobFolders, sweep_job_id
from coverlens.engine.store.reviews import Reviews
from coverlens.engine.store.shelf import Shelf
from coverlens.engine.store.uploads import Uploads

if TYPE_CHECKING:
    from coverlens.engine.store.cache import Cache

log = logging.getLogger("coverlens.store")


class Store:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or Environment.read().home).absolute()
        self.runs = Shelf(self.home, "runs", "run")
        self.studies = Shelf(self.home, "studies", "study")
        self.sweeps = Shelf(self.home, "sweeps", "k sweep")
        self.reviews = Reviews(self.home)
        self._jobs, self._uploads = JobFolders(self.home), Uploads(self.home)

    @cached_property
    def cache(self) -> Cache:
        """For what belongs to no run. What is computed from a run goes in `cache_of`, to be deleted with it."""
        from coverlens.engine.store.cache import Cache

        return Cache(self.home / "cache" / "owned")

    def cache_of(self, run_id: str, being_made: bool = False) -> Cache:
        from coverlens.engine.store.run_cache import RunCache

        return RunCache(run_id, self.cache, lambda: being_made or run_id in self.runs)

    def delete_run(self, run_id: str) -> None:
        """Also removes whatever was made for it or from it, unless another run shares that."""
        self.runs.delete(run_id)
        with writing(self.home):
            self._forget(run_id)
            left = self.runs.entries()
            self.reviews.forget({each.id for each in left}, {name for each in left for name in each.names}, run_id)
            self._drop_unowned_cache()
            self.runs.staging.clear_if_free(run_id)

    def delete(self, shelf: Shelf, record_id: str) -> None:
        if shelf is self.runs:
            self.delete_run(record_id)
            return
        shelf.delete(record_id)
        with writing(self.home):
            self._forget_jobs(record_id)

    def expire(self) -> None:
        """Removes uploads, ended jobs and unfinished runs' folds after a day. Safe at any time, and never raises."""
        for step in (self._expire_uploads, self._jobs.expire, self._expire_unfinished, self._drop_unowned_cache):
            try:
                step()
            except Exception as error:  # a read-only or damaged store must not stop the command that asked
                log.info("Cannot remove what has expired: %s", error)

    def _expire_uploads(self) -> None:
        self._uploads.expire(in_use=self._uploads_of(self._jobs.active()))

    def _expire_unfinished(self) -> None:
        for shelf in (self.runs, self.studies, self.sweeps):
            shelf.clear_leftovers()
            for record_id in shelf.staging.abandoned(shelf):
                if shelf is self.runs:
                    self._forget(record_id)
                shelf.staging.clear(record_id)

    def _forget(self, run_id: str) -> None:
        from coverlens.engine.store.run_cache import forget

        self._jobs.remove(sweep_job_id(run_id))
        self.sweeps.delete(run_id)
        self.sweeps.staging.clear_if_free(run_id)
        self._forget_jobs(run_id)
        forget(self.cache, run_id, stored=self.runs)

    def _forget_jobs(self, record_id: str) -> None:
        jobs = self._jobs.all()
        needed = self._uploads_of(
            [job for job in jobs if job.active or job.result in self.runs or job.result in self.studies]
        )
        spare = self._uploads_of([job for job in jobs if job.result == record_id]) - needed
        for upload_id in spare:
            self._uploads.remove(upload_id)
        for job in jobs:
            if job.result == record_id or self._uploads_of([job]) & spare:
                self._jobs.remove(job.id)

    def _uploads_of(self, jobs: Collection[Job]) -> set[str]:
        """By folder name, since servers may mount one store at different paths."""
        return {Path(path).parent.name for job in jobs for key in ("data", "truth") if (path := job.settings.get(key))}

    def _drop_unowned_cache(self) -> None:
        """Format 1 did not note whose each entry was, so its cache could never forget a run."""
        folder = self.home / "cache"
        if (folder / "cache.db").exists():
            for path in [*folder.glob("[0-9a-f][0-9a-f]"), *folder.glob("cache.db-*"), folder / "cache.db"]:
                remove(path)
