"""Every page and API view under a filter that was never asked for before, through the real callback."""

import itertools
import statistics
import time
from collections.abc import Iterator
from functools import partial

import polars as pl
from flask.testing import FlaskClient

from benchmarks.measuring import Line, duration, scratch_store, timed
from coverlens.engine.building.demo import simulate_market
from coverlens.engine.runs.run import Run
from coverlens.engine.store import Store
from tests.support import LINEAR, PAGE_NAMES, callback_body, client_for, fit, select, write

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


def measure() -> Iterator[Line]:
    for audited in (4_000, 1_000_000):
        with scratch_store() as store:
            run, client = market_run(store, audited), client_for(store)
            bare = bare_group_by(run)
            allowed = 5 * bare + 0.03
            for name in PAGE_NAMES:
                hrefs = f"/runs/{run.id}/{name}", f"/api/runs/{run.id}/{name}.json"
                ask(client, hrefs[0])
                samples = [[ask(client, f"{href}?{new_filter()}") for _ in range(9)] for href in hrefs]
                page, api = (statistics.median(seconds for seconds, _ in sample) for sample in samples)
                size = max(size for sample in samples for _, size in sample)
                ours = f"page {duration(page)}, API {duration(api)}"
                yield Line(
                    f"{name}, {audited:,} rows",
                    ours,
                    f"group-by {duration(bare)}",
                    f"{size / 1000:.0f} kB",
                    f"{duration(allowed)}, 100 kB",
                    max(page, api) <= allowed and size <= 100_000,
                )
            for what, query in (
                ("A new level", "level=0.8"),
                ("A new method", "method=pooled"),
                ("Calibration by brand", "calibrate=Brand"),
            ):
                first, again = (ask(client, f"/runs/{run.id}?{query}&{new_filter()}")[0] for _ in range(2))
                yield Line(f"{what} on the Overview, {audited:,} rows", f"{duration(first)}, then {duration(again)}")
            report = timed(partial(client.get, f"/api/runs/{run.id}/report.html?{new_filter()}"))
            yield Line(f"The report, {audited:,} rows", duration(report))
