"""New rows' intervals through each interface, against MAPIE's CV+, and what storing the models costs."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression

from benchmarks.bounds import simulated
from benchmarks.measuring import COVERLENS, Line, duration, process, scratch_store, timed
from coverlens import Audit
from coverlens.engine.building.demo import simulate_market
from coverlens.engine.store import Store
from tests.support import LINEAR, client_for, fit, page_tree


def against_mapie(store: Store) -> Line:
    values, target, new = simulated(15_000, 4_000)
    peer = CrossConformalRegressor(LinearRegression(), 0.9, cv=5).fit_conformalize(values, target)
    frame, rows = pl.DataFrame(values).with_columns(sales=target), pl.DataFrame(new)
    test = store.home.parent / "test.parquet"
    rows.with_columns(sales=new.sum(axis=1)).write_parquet(test)
    audit = Audit(store, fit(store, frame, estimator=LINEAR, test=str(test), features=rows.columns).id)
    audit.predict(rows[:1])
    mine, theirs = timed(lambda: audit.predict(rows), 11), timed(lambda: peer.predict_interval(new), 3)
    speed = f"{theirs / mine:,.0f}× faster"
    return Line(
        "4,000 rows from 15,000, linear", duration(mine), f"MAPIE {duration(theirs)}", speed, "20×", theirs > 20 * mine
    )


def measure() -> Iterator[Line]:
    with scratch_store() as store, tempfile.TemporaryDirectory() as folder:
        yield against_mapie(store)
        cars, new = simulate_market(), simulate_market(1_000_000, seed=1).drop("Price")
        audit = Audit(store, fit(store, cars, target="Price").id).mend()
        loading = timed(lambda: audit.predict(new[0]))
        rows, client = iter(range(1, 100)), client_for(store)
        one = timed(lambda: audit.predict(new[next(rows)]), 21)
        yield Line(
            "One row in Python, default model, mended",
            duration(one),
            "",
            f"the first: {duration(loading)}",
            "100 ms",
            one < 0.1,
        )
        page = timed(lambda: page_tree(client, f"/runs/{audit.id}/try?is.Mileage+(km)={1000 * next(rows)}"), 21)
        api = timed(lambda: client.get(f"/api/runs/{audit.id}/try.json?is.Mileage+(km)={1000 * next(rows)}"), 21)
        yield Line("One row on Try it", f"page {duration(page)}, API {duration(api)}", "", "", "100 ms", page < 0.1)
        usages = []
        for count in (1, 100_000, 1_000_000):
            new.head(count).write_csv(source := Path(folder, "new.csv"))
            usages.append(process([COVERLENS, "predict", audit.id, source, "-o", Path(folder, "out.parquet")], store))
        alone, tenth, whole = (f"{duration(usage.seconds)}, {usage.megabytes:,.0f} MB" for usage in usages)
        yield Line("One row by command, cold", alone)
        growth = usages[2].megabytes / usages[1].megabytes
        yield Line(
            "1,000,000 CSV rows by command",
            whole,
            f"a tenth: {tenth}",
            f"{growth:.1f}× the memory",
            "bounded",
            growth < 2,
        )
