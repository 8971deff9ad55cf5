"""Large and awkward simulated inputs, through the command line and then the pages."""

import json
import shutil
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.measuring import COVERLENS, PYTHON, Line, Usage, duration, process, scratch_store, timed
from benchmarks.views import BY, ask, bare_group_by, market_run, page_times
from coverlens.engine.audit.weak_spots import search
from coverlens.engine.building.demo import simulate_market
from coverlens.engine.sources.source import BoundsRule
from coverlens.engine.store import Store
from tests.support import client_for, open_run, wait_for, write

AUDITED = [word for name in BY for word in ("--by", name)]
FIT = ["run", "--target", "Price", *AUDITED]
IMPORT = ["import", "--actual", "Price", "--lower", "low", "--upper", "high", "--level", "0.9", *AUDITED]


def predictions(count: int) -> pl.DataFrame:
    centre = pl.col("Price") * pl.Series(np.random.default_rng(0).lognormal(0, 0.15, count))
    return simulate_market(count).with_columns(low=(centre * 0.78).round(), high=(centre * 1.28).round())


def audit(store: Store, frame: pl.DataFrame, words: list[str]) -> tuple[Usage, str]:
    usage = process([COVERLENS, *words, write(frame, store.home.parent, "data.csv"), "--json"], store)
    return usage, json.loads(usage.output)["run"]


def slowest_page(store: Store, run_id: str) -> str:
    times = page_times(client_for(store), run_id)
    name = max(times, key=times.__getitem__)
    return f"slowest page {duration(times[name])} ({name})"


def cost(usage: Usage) -> str:
    return f"{duration(usage.seconds)}, {usage.megabytes:,.0f} MB"


def widened(frame: pl.DataFrame, times: int) -> pl.DataFrame:
    """With further columns like its own, drawn afresh."""
    more = (
        simulate_market(frame.height, seed=100 + at).select(pl.all().name.suffix(f" {at}")) for at in range(2 * times)
    )
    return pl.concat([frame, *more], how="horizontal")[:, : times * frame.width]


def beside_polars(whole: Usage, store: Store) -> Iterator[Line]:
    bare = process([PYTHON, "-c", "import polars, sys; polars.read_csv(sys.argv[1])", store.home.parent / "data.csv"])
    for what, ours, theirs, shown, most in (
        ("time", whole.seconds, bare.seconds, duration, 5),
        ("processor time", whole.processor_seconds, bare.processor_seconds, duration, 5),
        ("memory", whole.megabytes, bare.megabytes, "{:,.0f} MB".format, 2),
    ):
        against, ratio = f"`polars.read_csv` {shown(theirs)}", ours / theirs
        yield Line(f"Its {what}", shown(ours), against, f"{ratio:.2f}×", f"{most}×", ratio <= most)


def wide_import(rows: int, narrow: Usage) -> Line:
    """As many cells as the narrow table of so many rows."""
    frame = widened(predictions(rows // 10), 10)
    with scratch_store() as store:
        usage = audit(store, frame, IMPORT)[0]
    what, ratio = f"An import of {frame.height:,} rows and {frame.width} columns", usage.seconds / narrow.seconds
    against = f"{rows:,} rows and {frame.width // 10} columns: {cost(narrow)}"
    result = f"{ratio:.2f}× for each cell; in processor time {usage.processor_seconds / narrow.processor_seconds:.2f}×"
    return Line(what, cost(usage), against, result, "1×", ratio <= 1)


def measure() -> Iterator[Line]:
    for what, table, words, rows in (("run", simulate_market, FIT, 10**6), ("import", predictions, IMPORT, 10**7)):
        with scratch_store() as store:
            (tenth, _), (whole, run_id) = (audit(store, table(count), words) for count in (rows // 10, rows))
            ratios = whole.seconds / tenth.seconds, whole.megabytes / tenth.megabytes
            result = f"{ratios[0]:.1f}× and {ratios[1]:.1f}×; {slowest_page(store, run_id)}"
            yield Line(
                f"A {rows:,}-row {what}, from CSV",
                cost(whole),
                f"a tenth: {cost(tenth)}",
                result,
                "12×",
                max(ratios) <= 12,
            )
            run = open_run(store, run_id)
            yield Line("Its weak-spot search", duration(timed(partial(search, run, BoundsRule.own(run)))))
            if words is IMPORT:
                slowest, bare = max(page_times(client_for(store), run_id).values()), bare_group_by(run)
                against, result = f"group-by {duration(bare)}", f"{slowest / bare:.1f}×"
                yield Line("Its slowest page", duration(slowest), against, result, "3×", slowest <= 3 * bare)
                yield from beside_polars(whole, store)
                yield from (wide_import(rows // 10, tenth), wide_import(rows, whole))
    random, cars = np.random.default_rng(0), simulate_market(200_000)
    wide = cars[:10_000].hstack(pl.DataFrame(random.normal(size=(10_000, 490)).round(3)))
    levels = cars.with_columns(Dealer=pl.format("dealer {}", pl.Series(random.integers(0, 50_000, cars.height))))
    for what, frame, more in (
        ("500 columns, 10,000 rows", wide, []),
        ("50,000 levels, 200,000 rows", levels, ["--by", "Dealer"]),
    ):
        with scratch_store() as store:
            usage, run_id = audit(store, frame, FIT + more)
            yield Line(f"A run of {what}", cost(usage), "", slowest_page(store, run_id))
    yield _xlsx_upload(cars[:20_000])
    yield _many_runs()


def _xlsx_upload(frame: pl.DataFrame) -> Line:
    with scratch_store() as store:
        client, path = client_for(store), store.home.parent / "cars.xlsx"
        frame.write_excel(path)
        form = "/new?upload=" + client.post("/actions/upload?name=cars.xlsx", data=path.read_bytes()).json["upload"]
        preview = ask(client, form)[0]
        job = client.post(form.replace("/new", "/actions/start") + "&target=Price").json["job"]
        waited = timed(lambda: wait_for(lambda: client.get(f"/api/jobs/{job}.json").json["result"]))
        return Line("An xlsx upload of 20,000 rows", f"preview {duration(preview)}, audit {duration(waited)}")


def _many_runs() -> Line:
    with scratch_store() as store:
        run = market_run(store, 500)
        for number in range(499):
            shutil.copytree(store.home / "runs" / run.id, store.home / "runs" / f"copy{number}")
            store.runs.add_name(f"copy{number}", f"run {number}", public=False)
        client = client_for(store)
        listing, overview = (min(ask(client, href)[0] for _ in range(3)) for href in ("/runs", "/"))
        listed = process([COVERLENS, "list"], store).seconds
        return Line(
            "A store of 500 runs",
            f"All runs {duration(listing)}, Overview {duration(overview)}, `list` {duration(listed)}",
        )
