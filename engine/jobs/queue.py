"""Submitting, watching and cancelling jobs. All state is on disk, so any web worker can answer for any job.

A job's process holds a lock on its `alive` file from before it starts until it dies, however it dies.
"""

import fcntl
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from engine.errors import InputError, NotFoundError
from engine.limits import MAX_WAITING_JOBS
from engine.store import Store
from engine.store.files import remove_older_than, write_json, writing

Kind = Literal["run", "import", "sweep", "wine"]
State = Literal["queued", "running", "done", "failed", "cancelled"]
JOB_ID = re.compile(r"[a-z0-9-]{1,40}")
KEPT_SECONDS = 7 * 86_400
KILLED = (
    "The job's process ended before it could finish. It was probably killed for lack of memory, by a restart, "
    "or by a full disk. Start it again: finished folds are kept."
)


@dataclass(frozen=True)
class Job:
    id: str
    kind: Kind
    settings: dict[str, Any]
    submitted: float
    form: str = ""
    """The query of the page that started it, to go back to."""
    state: State = "queued"
    stage: str = "Waiting for its turn"
    done: int = 0
    total: int = 1
    result: str | None = None
    error: str | None = None

    @property
    def active(self) -> bool:
        return self.state in ("queued", "running")

    @property
    def in_background(self) -> bool:
        """Nobody is waiting on a sweep, so sweeps queue apart and never hold up an audit."""
        return self.kind in ("sweep", "wine")


class Jobs:
    def __init__(self, store: Store) -> None:
        self._home = store.home
        self.folder = store.home / "jobs"

    def submit(self, kind: Kind, settings: dict[str, Any], job_id: str | None = None, form: str = "") -> str:
        """A job with a fixed id is not started again while it is active."""
        job_id = job_id or secrets.token_hex(8)
        place = self.folder / job_id
        with writing(self._home):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "submit.lock"):
                active = [job.id for job in self.active()]
                if job_id in active:
                    return job_id
                if len(active) >= MAX_WAITING_JOBS:
                    raise InputError(f"{MAX_WAITING_JOBS} jobs are waiting already. Try again when one has finished.")
                remove_older_than(self.folder, KEPT_SECONDS)
                shutil.rmtree(place, ignore_errors=True)
                place.mkdir()
                with (place / "alive").open("w") as alive:
                    fcntl.flock(alive, fcntl.LOCK_EX)
                    self.save(Job(job_id, kind, settings, time.time(), form))
                    self._start(job_id, alive.fileno())
        return job_id

    def get(self, job_id: str) -> Job:
        if (job := self.find(job_id)) is None:
            raise NotFoundError(f"There is no job “{job_id}”. Jobs are forgotten after a week.")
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
            return Job(**status)
        except (OSError, ValueError, TypeError):
            return None

    def active(self) -> list[Job]:
        """Oldest first."""
        found = (self.find(place.name) for place in self.folder.glob("*/"))
        return sorted((job for job in found if job and job.active), key=lambda job: (job.submitted, job.id))

    def cancel(self, job_id: str) -> None:
        if self.get(job_id).active:
            with writing(self._home):
                (self.folder / job_id / "cancel").touch()

    def is_cancelled(self, job_id: str) -> bool:
        return (self.folder / job_id / "cancel").exists()

    def save(self, job: Job) -> None:
        write_json(self.folder / job.id / "status.json", vars(job), durable=False)

    def _start(self, job_id: str, alive: int) -> None:
        command = [sys.executable, "-P", "-m", "engine.jobs.worker", str(self._home), job_id, str(alive)]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[alive], start_new_session=True)
        threading.Thread(target=process.wait, daemon=True).start()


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
