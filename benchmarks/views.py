"""Every page and API view under a filter that was never asked for before, through the real callback."""

import itertools
import json
import statistics
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
from flask.testing import FlaskClient

from benchmarks.measuring import COVERLENS, Line, duration, process, scratch_store, timed
from coverlens.engine.building.demo import simulate_market
from coverlens.engine.runs.run import Run
from coverlens.engine.store import Store
from tests.simulated_classes import COLUMNS, pets, stated
from tests.support import (
    ALL_PAGE_NAMES,
    LINEAR,
    bring,
    callback_body,
    client_for,
    days,
    fit,
    forecasts,
    page_tree,
    select,
    write,
)

BY = ["Brand", "Fuel type", "Production year"]
BROWSER = {"Accept-Encoding": "gzip, deflate, br, zstd"}
fresh = itertools.count(150_001)


def market_run(store: Store, audited: int, **settings: object) -> Run:
    """Simulated cars. The model is cheap, as it has no bearing on how long a view takes."""
    training = min(4 * audited, 200_000)
    frame = simulate_market(training + audited)
    test = write(frame[training:], store.home.parent, "test.parquet")
    return fit(
        store, frame[:training], **{"target": "Price", "by": BY, "estimator": LINEAR, "test": str(test)} | settings
    )


def ask(client: FlaskClient, href: str) -> tuple[float, int]:
    """Seconds, and bytes before compression."""
    started = time.perf_counter()
    if href.startswith("/api"):
        send = partial(client.get, href)
    else:
        send = partial(client.post, "/_dash-update-component", json=callback_body(href))
    assert send(headers=BROWSER).status_code == 200
    seconds, plain = time.perf_counter() - started, send().data
    assert b"See all runs" not in plain, href
    return seconds, len(plain)


def new_filter() -> str:
    """Keeps about three quarters of the rows."""
    return f"max.Mileage+(km)={next(fresh)}"


def bare_group_by(run: Run) -> float:
    outcomes = select(run).outcomes
    rows = pl.DataFrame(
        {
            "brand": run.column("Brand")[run.held_out],
            "covered": outcomes.side == 0,
            "width": outcomes.measures["size"],
        }
    )
    return timed(lambda: rows.group_by("brand").agg(pl.len(), pl.col("covered", "width").mean()), 21)


def in_menu(client: FlaskClient, run_id: str) -> list[str]:
    shown = json.dumps(page_tree(client, f"/runs/{run_id}")[0])
    found = [name for name in ALL_PAGE_NAMES if f"/{run_id}/{name}" in shown]
    assert "subgroups" in found
    return ["overview", *found]


def page_times(client: FlaskClient, run_id: str, times: int = 3) -> dict[str, float]:
    return {
        name: statistics.median(ask(client, f"/runs/{run_id}/{name}?{new_filter()}")[0] for _ in range(times))
        for name in in_menu(client, run_id)
    }


def each_page(run: Run, client: FlaskClient, bare: float) -> Iterator[Line]:
    allowed = 5 * bare + 0.03
    for name in in_menu(client, run.id):
        hrefs = f"/runs/{run.id}/{name}", f"/api/runs/{run.id}/{name}.json"
        ask(client, hrefs[0])
        samples = [[ask(client, f"{href}?{new_filter()}") for _ in range(9)] for href in hrefs]
        page, api = (statistics.median(seconds for seconds, _ in sample) for sample in samples)
        size = max(size for sample in samples for _, size in sample)
        yield Line(
            f"{name}, {run.about.rows_audited:,} rows",
            f"page {duration(page)}, API {duration(api)}",
            f"group-by {duration(bare)}",
            f"{size / 1000:.0f} kB",
            f"{duration(allowed)}, 100 kB",
            max(page, api) <= allowed and size <= 100_000,
        )


def first_views(store: Store, run: Run, client: FlaskClient, allowed: float) -> Iterator[Line]:
    # In other processes, as jobs do it, and by other columns than the calibrations, which would share their cache.
    mends = [
        json.loads(process([COVERLENS, "mend", run.id, "--by", name, "--json"], store).output)
        for name in ("Body", "Gearbox", "Seller")
    ]
    for what, views in (
        ("A new level", [f"{run.id}?level={level}&" for level in (0.8, 0.85, 0.95)]),
        ("A new method", [f"{run.id}?method={method}&" for method in ("pooled", "split-cqr", "split-residual")]),
        ("Calibration by a column", [f"{run.id}?calibrate={name}&" for name in BY]),
        ("A new mend", [f"{mend['run']}?" for mend in mends]),
    ):
        first = statistics.median(ask(client, f"/runs/{view}{new_filter()}")[0] for view in views)
        what = f"{what}, {run.about.rows_audited:,} rows"
        yield Line(what, duration(first), "", "", duration(allowed), first <= allowed)


def other_kinds(audited: int) -> Iterator[Line]:
    random = np.random.default_rng(0)
    cars = simulate_market(audited).select(*BY, "Mileage (km)")
    dated = forecasts(random, random.normal(size=audited), day=days(random.integers(0, 365, audited)))
    of_classes = {"actual": "pet", "probability": COLUMNS, "lower": None, "upper": None}
    for what, frame, settings in (("Dated intervals", dated, {}), ("Probabilities", stated(pets(audited)), of_classes)):
        with scratch_store() as store:
            run = bring(store, cars.hstack(frame), by=BY, **settings)
            times, allowed = page_times(client_for(store), run.id, 7), 5 * bare_group_by(run) + 0.03
        slowest, within = max(times, key=times.__getitem__), sum(each <= allowed for each in times.values())
        yield Line(
            f"{what}, {audited:,} rows",
            f"slowest page {duration(times[slowest])} ({slowest})",
            "",
            f"{within} of {len(times)} pages in time",
            duration(allowed),
            within == len(times),
        )


def measure() -> Iterator[Line]:
    for audited in (4_000, 1_000_000):
        with scratch_store() as store:
            run, client = market_run(store, audited), client_for(store)
            bare = bare_group_by(run)
            yield from each_page(run, client, bare)
            yield from first_views(store, run, client, max(0.06, 20 * bare))
            report = timed(partial(client.get, f"/api/runs/{run.id}/report.html?{new_filter()}"))
            yield Line(f"The report, {audited:,} rows", duration(report))
        yield from other_kinds(audited)
