"""Runs the command line in a process of its own, forked from one that has done the slow imports and nothing else."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

from joblib.externals.loky import get_reusable_executor

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        "coverlens.dashboard.cli",
        "coverlens.dashboard.app",
        "coverlens.engine.building.fitted",
        "pandas",
        "skops.io",
        "scipy.stats",
    ]
)


def run_forked(arguments, variables, cwd):
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "out"), Path(folder, "err")
        child = FORKS.Process(target=_main, args=(arguments, variables, cwd or Path.cwd(), files))
        child.start()
        child.join(300)
        child.kill()
        return CompletedProcess(arguments, child.exitcode, *(file.read_text() for file in files))


def _main(arguments, variables, cwd, files):
    from coverlens.dashboard.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for descriptor, file in enumerate(files, start=1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.path[:0] = variables.get("PYTHONPATH", "").split(os.pathsep)
    sys.argv = ["coverlens", *arguments]
    try:
        main()
    finally:
        # An interpreter's exit would stop joblib's idle workers. A fork's waits for them.
        if multiprocessing.active_children():
            get_reusable_executor(reuse=True).shutdown()
