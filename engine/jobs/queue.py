"""Submitting jobs. Each waits its turn in a process of its own."""

import fcntl
import secrets
import shutil
import subprocess
import sys
import threading
import time
from typing import Any

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_WAITING_JOBS
from coverlens.engine.store import Store
from coverlens.engine.store.files import locked, writing
from coverlens.engine.store.jobs import Job, JobFolders, JobKind


class Jobs(JobFolders):
    def __init__(self, store: Store) -> None:
        super().__init__(store.home)

    def submit(self, kind: JobKind, settings: dict[str, Any], job_id: str | None = None, form: str = "") -> str:
        """A job with a fixed id is not started again while it is active."""
        job_id = job_id or secrets.token_hex(8)
        place = self.folder / job_id
        with writing(self._home), locked(self.folder / "submit.lock"):
            active = [job.id for job in self.active()]
            if job_id in active:
                return job_id
            if len(active) >= MAX_WAITING_JOBS:
                raise InputError(f"{MAX_WAITING_JOBS} jobs are waiting already. Try again when one has finished.")
            shutil.rmtree(place, ignore_errors=True)
            place.mkdir()
            with (place / "alive").open("w") as alive:
                fcntl.flock(alive, fcntl.LOCK_EX)
                self.save(Job(job_id, kind, settings, time.time(), form))
                self._start(job_id, alive.fileno())
        return job_id

    def _start(self, job_id: str, alive: int) -> None:
        command = [sys.executable, "-P", "-m", "coverlens.engine.jobs.worker", str(self._home), job_id, str(alive)]
        # Not a session of its own, which Linux would give half of the processors however nice it is.
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[alive], process_group=0)
        threading.Thread(target=process.wait, daemon=True).start()
