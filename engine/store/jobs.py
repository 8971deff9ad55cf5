"""What the store keeps of each job. All state is on disk, so any web worker can answer for any job.

A job's process holds a lock on its `alive` file from before it starts until it dies, however it dies.
"""

import fcntl
import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from coverlens.engine.core.errors import NotFoundError
from coverlens.engine.store.files import has_expired, remove, write_json, writing

type JobKind = Literal["run", "import", "study", "mend", "add", "sweep", "wine"]
type State = Literal["queued", "running", "done", "failed", "cancelled"]
JOB_ID = re.compile(r"[a-z0-9-]{1,40}")
STOP_SECONDS = 10
KILLED = (
    "The job's process ended before it could finish. It was probably killed for lack of memory, by a restart, "
    "or by a full disk. Start it again: finished folds are kept."
)


@dataclass(frozen=True)
class Job:
    id: str
    kind: JobKind
    settings: dict[str, Any]
    submitted: float
    form: str = ""
    """The query of the page that started it, to go back to."""
    state: State = "queued"
    stage: str = "Starting"
    done: int = 0
    total: int = 1
    result: str | None = None
    error: str | None = None
    existed: bool = False
    """Whether the store had the result already."""
    displaced: str | None = None
    """The public run whose link by name this job ended."""

    said: Sequence[str] = ()
    """What an added batch did."""

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def in_background(self) -> bool:
        """Nobody is waiting on a sweep, so sweeps queue apart and never hold up an audit."""
        return self.kind in ("sweep", "wine")


class JobFolders:
    def __init__(self, home: Path) -> None:
        self._home, self.folder = home, home / "jobs"

    def get(self, job_id: str) -> Job:
        if (job := self.find(job_id)) is None:
            raise NotFoundError(f"There is no job “{job_id}”. Jobs are forgotten after a day, or with their run.")
        return job

    def find(self, job_id: str) -> Job | None:
        if not JOB_ID.fullmatch(job_id):
            return None
        place = self.folder / job_id
        try:
            alive = _is_locked(place / "alive")  # first: a job that ends in between has written its last status
            status = json.loads((place / "status.json").read_bytes())
            if Job(**status).active and not alive:
                status |= {"state": "cancelled"} if self.is_cancelled(job_id) else {"state": "failed", "error": KILLED}
            job = Job(**status)
            return job if job.active or not has_expired(place) else None
        except OSError, ValueError, TypeError:
            return None

    def all(self) -> list[Job]:
        """Oldest first."""
        found = (self.find(place.name) for place in self.folder.glob("*/"))
        return sorted(filter(None, found), key=lambda job: (job.submitted, job.id))

    def active(self) -> list[Job]:
        return [job for job in self.all() if job.active]

    def cancel(self, job_id: str) -> None:
        if self.get(job_id).active:
            with writing(self._home):
                (self.folder / job_id / "cancel").touch()

    def is_cancelled(self, job_id: str) -> bool:
        return (self.folder / job_id / "cancel").exists() or not (self.folder / job_id).exists()

    def save(self, job: Job) -> None:
        write_json(self.folder / job.id / "status.json", vars(job), durable=False)

    def remove(self, job_id: str) -> None:
        """Stops it first, so that it writes nothing afterwards."""
        deadline = time.monotonic() + STOP_SECONDS
        while (job := self.find(job_id)) and job.active and time.monotonic() < deadline:
            with suppress(FileNotFoundError):
                (self.folder / job_id / "cancel").touch()
            time.sleep(0.05)
        remove(self.folder / job_id)

    def expire(self) -> None:
        for alive in self.folder.glob("*/alive"):
            if has_expired(alive.parent) and self.find(alive.parent.name) is None:
                remove(alive.parent)


def _is_locked(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def sweep_job_id(run_id: str) -> str:
    return f"sweep-{run_id}"
