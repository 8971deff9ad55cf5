"""One job's process: waits its turn, does the work, and says how it ended."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from coverlens.engine.building import pipeline
from coverlens.engine.core.environment import Environment
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.core.flags import worded_for
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.spec import AddSpec, ImportSpec, MendSpec, RunSpec, StudySpec
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store import Store
from coverlens.engine.store.jobs import Job

POLL_SECONDS = 0.2
log = logging.getLogger("coverlens.jobs")


def work(store: Store, job_id: str) -> None:
    jobs = Jobs(store)
    job = jobs.get(job_id)
    threading.Thread(target=_stop_when_told, args=(jobs, job), daemon=True).start()
    os.nice(15 if job.in_background else 5)  # pages come first
    while [other.id for other in jobs.active() if other.in_background == job.in_background][:1] != [job.id]:
        with suppress(OSError):
            jobs.save(replace(job, stage="Waiting for its turn"))
        time.sleep(POLL_SECONDS)

    def progress(stage: str, done: int, total: int) -> None:
        with suppress(OSError):
            jobs.save(replace(job, state="running", stage=stage, done=done, total=total))

    progress("Starting", 0, 1)
    try:
        with worded_for("form"):
            ended = replace(_perform(job, store, progress), state="done")
    except CoverlensError as error:
        ended = replace(job, state="failed", error=str(error))
    except BaseException as error:  # a panic in Polars is no Exception, nor is an estimator's sys.exit
        log.exception("job=%s crashed", job.id)
        ended = replace(
            job, state="failed", error=f"An unexpected {type(error).__name__}; the server's log has details."
        )
    log.info("job=%s kind=%s state=%s %s", job.id, job.kind, ended.state, ended.result or ended.error)
    jobs.save(ended)


def _perform(job: Job, store: Store, progress: Progress) -> Job:
    scheduler = Environment.read().scheduler
    match job.kind:
        case "run":
            made = pipeline.make(RunSpec.parse(job.settings | {"scheduler": scheduler}), store, progress)
        case "import":
            made = pipeline.make(ImportSpec.parse(job.settings), store, progress)
        case "study":
            made = pipeline.make(StudySpec.parse(job.settings | {"scheduler": scheduler}), store, progress)
        case "mend":
            spec = MendSpec.parse({key: value for key, value in job.settings.items() if key != "run"})
            made = pipeline.make_mend(spec, job.settings["run"], store, progress)
        case "add":
            from coverlens.engine.building.adding import add_batch

            batch = AddSpec.parse({key: job.settings[key] for key in ("data", "key")})
            made = add_batch(batch, job.settings["run"], store, progress, job.settings["name"])
        case "sweep":
            made = pipeline.Made(pipeline.make_sweep(job.settings["run"], store, progress, scheduler))
        case "wine":
            made = pipeline.Made(pipeline.make_wine_study(store, progress))
    return replace(job, result=made.id, existed=made.existed, displaced=made.displaced, said=made.said)


def _stop_when_told(jobs: Jobs, job: Job) -> None:
    """An audit outlives the server that started it. Background work does not: it resumes at the next start."""
    server = Environment.read().server_pid if job.in_background else 0
    while not jobs.is_cancelled(job.id) and (not server or _exists(server)):
        time.sleep(POLL_SECONDS)
    os.killpg(os.getpgrp(), signal.SIGKILL)  # this job's own group: itself and its fitting processes


def _exists(process_id: int) -> bool:
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s %(message)s")
    os.set_inheritable(int(sys.argv[3]), False)  # or a fitting process would keep a dead job looking alive
    work(Store(Path(sys.argv[1])), sys.argv[2])
