"""Fifty viewers for a minute on loopback, through the page callback with varied filters, while a job runs."""

import random
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.measuring import Line, duration, scratch_store
from coverlens.engine.building.demo import make_demo
from coverlens.engine.jobs.queue import Jobs
from tests.support import PAGE_NAMES, callback_body, fetch, server

VIEWERS = 50
SECONDS = 60
PUBLIC_PAGES = [name for name in PAGE_NAMES if name != "review"]  # which needs a sign-in


def view(url: str, seed: int, pause: float) -> list[float | None]:
    """One viewer's waits; None for an error."""
    pick, waits, deadline = random.Random(seed), [], time.monotonic() + SECONDS
    time.sleep(pick.uniform(0, pause))
    while time.monotonic() < deadline:
        query = f"min.Production+year={pick.randint(2000, 2020)}&max.Mileage+(km)={pick.randint(50_000, 400_000)}"
        query += pick.choice(["", "&in.Fuel+type=Petrol", "&level=0.8", "&method=pooled", "&by=Seller"])
        href, started = f"/runs/demo/{pick.choice(PUBLIC_PAGES)}?{query}", time.monotonic()
        try:
            failed = b"See all runs" in fetch(f"{url}/_dash-update-component", callback_body(href))
        except OSError:
            failed = True
        waits.append(None if failed else time.monotonic() - started)
        time.sleep(pick.uniform(0, 2 * pause))
    return waits


def measure() -> Iterator[Line]:
    for what, pause, least_rate in (("Reading for 3 s between clicks", 3, 0), ("With no pause at all", 0, 70)):
        with scratch_store() as store:
            make_demo(store)
            with server(store.home, COVERLENS_LOG_LEVEL="WARNING") as site, ThreadPoolExecutor(VIEWERS) as pool:
                viewers = [pool.submit(view, site.url, seed, pause) for seed in range(VIEWERS)]
                memory = []
                for _ in range(3):
                    time.sleep(SECONDS / 3)
                    workers = psutil.Process(site.pid).children()
                    memory.append(sum(worker.memory_info().rss for worker in workers) / 1e6)
                job_ran_throughout = bool(Jobs(store).active())
                waits = [wait for viewer in viewers for wait in viewer.result()]
        cuts, errors = statistics.quantiles(filter(None, waits), n=20), waits.count(None)
        ours = f"p50 {duration(cuts[9])}, p95 {duration(cuts[18])}, {len(waits) / SECONDS:.0f} pages a second"
        result = f"{errors} errors; workers at 20, 40, 60 s: {', '.join(f'{size:.0f}' for size in memory)} MB"
        is_sound = job_ran_throughout and not errors and memory[-1] < 1.1 * memory[0]
        target = "no errors, flat memory" + f", {least_rate} a second" * bool(least_rate)
        yield Line(what, ours, "", result, target, is_sound and len(waits) >= least_rate * SECONDS)
