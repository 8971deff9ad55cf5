"""Run before a server starts: gives an empty store the demos, and starts the demo's sweep and the Wine study."""

import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from coverlens.dashboard.cli.output import progress_bar
from coverlens.engine.building.pipeline import DEMO, DEMO_FORECASTS, WINE
from coverlens.engine.core.errors import CoverlensError
from coverlens.engine.jobs.queue import Jobs
from coverlens.engine.store import Store
from coverlens.engine.store.jobs import sweep_job_id


def prepare(store: Store) -> None:
    # The first may be all that an interrupted start left. If the second was deleted, it stays so.
    if all(entry.name == DEMO_FORECASTS and not store.runs.knows(DEMO) for entry in store.runs.entries()):
        from coverlens.engine.building.demo import make_demo
        from coverlens.engine.building.demo_forecasts import make_demo_forecasts

        print("Building the simulated demos. This happens once.", file=sys.stderr)
        # In a process of its own, since the two together need more memory than a small host has.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(make_demo_forecasts, Store(store.home)).result()
        with progress_bar() as progress:
            make_demo(store, progress)
    jobs = Jobs(store)
    if WINE not in store.studies:
        jobs.submit("wine", {}, WINE)
    for entry in store.runs.entries():
        if entry.name == DEMO and entry.facts.get("simulated") and entry.id not in store.sweeps:
            jobs.submit("sweep", {"run": entry.id}, sweep_job_id(entry.id))


if __name__ == "__main__":
    try:
        prepare(Store())
    except CoverlensError as error:
        print(f"Serving what the store already holds. {error}", file=sys.stderr)
