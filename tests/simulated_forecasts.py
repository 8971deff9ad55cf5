"""Simulated backtests, in the layouts of several tools, and daily batches of a model in production."""

import numpy as np
import polars as pl
from scipy.stats import norm

from tests.support import days, forecasts

QUANTILES = 0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975
PLACES = "01", "02", "06", "12", "36", "US"
# How far each model's centre strays, and how wide it claims the noise to be.
MODELS = {"good": (0.0, 1.0), "narrow": (0.5, 0.6), "vague": (1.0, 2.0)}


def hub(seed=0, weeks=30, models=MODELS):
    """A row for each quantile, as scoringutils has it."""
    random = np.random.default_rng(seed)
    truths = (100 + random.normal(size=(len(PLACES), weeks + 4))).round(3)
    place, week, ahead = (axis.ravel() for axis in np.mgrid[: len(PLACES), :weeks, 1:4])
    keys = {"location": np.array(PLACES)[place], "forecast_date": days(7 * week + 2), "horizon": ahead}
    keys |= {"target_end_date": days(7 * (week + ahead)), "observed": truths[place, week + ahead]}
    parts = []
    for model, (stray, spread) in models.items():
        centre = 100 + stray * random.normal(size=len(place))
        for quantile in QUANTILES:
            own = {"quantile_level": quantile, "predicted": (centre + spread * norm.ppf(quantile)).round(3)}
            parts.append(pl.DataFrame(keys).with_columns(model=pl.lit(model), **own))
    return pl.concat(parts).sort("model", "location", "forecast_date", "horizon").cast({pl.Datetime: pl.Date})


def truth_of(long):
    return long.select("location", date="target_end_date", value="observed").unique(maintain_order=True)


def wide(long, name=lambda quantile: f"q{quantile}"):
    pivot = long.pivot("quantile_level", values="predicted")
    return pivot.rename({str(quantile): name(quantile) for quantile in QUANTILES})


def nixtla(long):
    names = {0.025: "lo-95", 0.05: "lo-90", 0.25: "lo-50", 0.5: "median", 0.75: "hi-50", 0.95: "hi-90", 0.975: "hi-95"}
    column = pl.col("model") + "-" + pl.col("quantile_level").replace_strict(names)
    keys = {"unique_id": "location", "ds": "target_end_date", "cutoff": "forecast_date", "y": "observed"}
    return long.select("predicted", **keys, column=column).pivot("column", values="predicted")


def daily(seed, first, count, rows=200, noise=1.0, north=1.0):
    """`north` is how many times noisier one of four regions is."""
    random = np.random.default_rng([seed, first])
    region = random.choice(["north", "east", "south", "west"], rows * count)
    errors = random.normal(size=rows * count) * noise * np.where(region == "north", north, 1)
    ids = [f"order-{first * rows + at}" for at in range(rows * count)]
    return forecasts(random, errors, order=ids, date=days(first + np.arange(rows * count) // rows), region=region)
