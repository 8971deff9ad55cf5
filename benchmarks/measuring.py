"""Timing tools, and the line that each measurement becomes."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed

from coverlens.engine.store import Store
from tests.support import BIN, ROOT, environment

REPETITIONS = 200
PYTHON = sys.executable
COVERLENS = BIN / "coverlens"


@dataclass(frozen=True)
class Line:
    what: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""
    met: bool | None = None

    def markdown(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[None if self.met is None else bool(self.met)]
        return f"| {self.what} | {self.ours} | {self.against} | {self.result} | {self.target} | {verdict} |"


@dataclass(frozen=True)
class Usage:
    seconds: float
    megabytes: float
    output: str
    processor_seconds: float


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{0 if seconds >= 0.01 else 1}f} ms"


def timed(work: Callable[[], object], repeats: int = 1) -> float:
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def repeat(work: Callable[..., object], *arguments: object, times: int = REPETITIONS) -> list:
    """Once for each seed, on all cores."""
    return Parallel(n_jobs=-1)(delayed(work)(seed, *arguments) for seed in range(times))


def process(command: list[object], store: Store | None = None) -> Usage:
    """Wall time, peak memory and processor time of a whole process."""
    # A child inherits its parent's peak at the fork, so a small launcher stands in between.
    launcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(time.perf_counter() - started, used.ru_maxrss, used.ru_utime + used.ru_stime)"
    )
    variables = environment(store.home) if store else os.environ
    done = subprocess.run(
        [PYTHON, "-c", launcher, *map(str, command)],
        env=variables,
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    output, _, usage = done.stdout.rstrip().rpartition("\n")
    seconds, kilobytes, processor_seconds = map(float, usage.split())
    return Usage(seconds, kilobytes / 1000, output, processor_seconds)


@contextmanager
def scratch_store() -> Iterator[Store]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # A server's background job may still be writing when this ends.
        yield Store(Path(folder) / "store")


def data_folder() -> Path:
    return Path(os.environ["COVERLENS_TEST_DATA"]).absolute()
