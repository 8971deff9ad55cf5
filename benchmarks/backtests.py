"""Ten million quantile rows: scored from a frame in memory against two peers, then imported and browsed."""

import itertools
import statistics
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl
import scoringrules
from scipy.stats import norm
from utilsforecast.losses import mqloss

from benchmarks.measuring import COVERLENS, Line, duration, process, scratch_store, timed
from benchmarks.views import ask
from coverlens.engine.core.quantiles import MODEL, ends_of, levels_among, quantile_name
from coverlens.engine.core.spec import Layout
from coverlens.engine.intervals.weighted_score import score_parts
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.shaping import shaped
from coverlens.engine.reading.schema import ForecastSchema
from coverlens.engine.reading.sheet import Sheet
from tests.support import client_for, days, write

QUANTILES = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
MODELS, PLACES, WEEKS, HORIZONS = 10, 100, 109, 4
KEYS = ["model", "location", "forecast_date", "target_end_date", "horizon", "observed"]
PAGES = "overview", "models", "time", "subgroups", "deciles", "rows"


def simulated_hub() -> pl.DataFrame:
    random = np.random.default_rng(0)
    truths = random.normal(100, 1, (PLACES, WEEKS + HORIZONS))
    model, place, week, ahead = (axis.ravel() for axis in np.mgrid[:MODELS, :PLACES, :WEEKS, 1 : HORIZONS + 1])
    names = pl.Series([f"team-{at}" for at in range(MODELS)]), pl.Series([f"{at:03}" for at in range(PLACES)])
    keys = (
        names[0][model],
        names[1][place],
        days(7 * week + 2),
        days(7 * (week + ahead)),
        ahead,
        truths[place, week + ahead],
    )
    centre, spread = 100 + model / 20 * random.normal(size=len(model)), 0.85 + model / 20
    values = centre[:, None] + spread[:, None] * norm.ppf(QUANTILES)
    forecasts = pl.DataFrame(dict(zip(KEYS, keys, strict=True)))[np.repeat(np.arange(len(model)), len(QUANTILES))]
    return forecasts.with_columns(quantile_level=np.tile(QUANTILES, len(model)), predicted=values.ravel())


def ours(frame: pl.DataFrame) -> dict[str, float]:
    sheet = Sheet("hub", {column.name: column.alias("") for column in frame}, "typed")
    columns = shaped(sheet, ForecastSchema(layout=Layout()), Counts()).columns
    quantiles = {quantile: columns[quantile_name(quantile)].to_numpy() for quantile in QUANTILES.round(4).tolist()}
    intervals = {
        level: (quantiles[ends_of(level)[0]], quantiles[ends_of(level)[1]]) for level in levels_among(quantiles)
    }
    return by_model(columns[MODEL], score_parts(columns["observed"].to_numpy(), intervals, quantiles[0.5]).sum(axis=0))


def by_model(models: pl.Series, scores: np.ndarray) -> dict[str, float]:
    return dict(pl.DataFrame({"model": models, "score": scores}).group_by("model").mean().iter_rows())


def pivoted(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.pivot("quantile_level", index=KEYS, values="predicted")


def with_scoringrules(frame: pl.DataFrame) -> dict[str, float]:
    wide = pivoted(frame)
    return by_model(
        wide["model"], scoringrules.crps_quantile(wide["observed"].to_numpy(), wide.drop(KEYS).to_numpy(), QUANTILES)
    )


def with_utilsforecast(frame: pl.DataFrame) -> dict[str, float]:
    wide = pivoted(frame)
    losses = mqloss(wide, {"score": wide.drop(KEYS).columns}, QUANTILES, id_col="model", target_col="observed")
    return {model: 2 * loss for model, loss in losses.iter_rows()}


def measure() -> Iterator[Line]:
    frame = simulated_hub()
    for order, rows in (("in order", frame), ("shuffled", frame.sample(fraction=1, shuffle=True, seed=0))):
        peers = {"scoringrules": with_scoringrules, "utilsforecast": with_utilsforecast}
        if order == "in order":
            mine = ours(rows)
            assert all(np.isclose(score, mine[model]) for peer in peers.values() for model, score in peer(rows).items())
        own, theirs = (
            timed(partial(ours, rows), 5),
            {name: timed(partial(peer, rows), 3) for name, peer in peers.items()},
        )
        against = ", ".join(f"{name} {duration(seconds)}" for name, seconds in theirs.items())
        ratio = min(theirs.values()) / own
        yield Line(
            f"Scoring {frame.height:,} rows, {order}", duration(own), against, f"{ratio:.1f}× faster", "2×", ratio >= 2
        )
    with scratch_store() as store:
        for file in ("hub.csv", "hub.parquet"):
            used = process([COVERLENS, "import", write(frame, store.home.parent, file)], store)
            yield Line(
                f"`coverlens import {file}`, the whole audit", f"{duration(used.seconds)}, {used.megabytes:,.0f} MB"
            )
        bare = timed(lambda: frame.group_by("location").agg(pl.len(), pl.mean("predicted")), 5)
        client, allowed, fresh = client_for(store), 5 * bare + 0.03, itertools.count(1)
        for page in PAGES:
            first = ask(client, f"/runs/hub/{page}")[0]
            samples = [
                ask(client, f"/runs/hub/{page}?min.forecast_date=2022-06-01+00:00:{next(fresh):02}") for _ in range(7)
            ]
            seconds, size = statistics.median(each for each, _ in samples), max(each for _, each in samples)
            ours_text, target = f"{duration(seconds)}; the first {duration(first)}", f"{duration(allowed)}, 100 kB"
            yield Line(
                page,
                ours_text,
                f"group-by {duration(bare)}",
                f"{size / 1000:.0f} kB",
                target,
                seconds <= allowed and size <= 100_000,
            )
