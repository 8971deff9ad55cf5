"""The second demo: three simulated models forecast daily sales, and two shops grow restless near the end."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from coverlens.engine.building.pipeline import DEMO_FORECASTS, make
from coverlens.engine.core.progress import Progress, silent
from coverlens.engine.core.spec import ImportSpec
from coverlens.engine.store import Store

SHOPS = "Airport", "Canal", "Campus", "Harbour", "Market", "Old town", "Park", "Station", "Stadium", "West end"
WEEKS, RESTLESS_WEEKS = 40, 7
# The error of each model's own centre, and how wide it makes its intervals, as multiples of the noise and of enough.
MODELS = {"Boosted": (0.3, 1.05), "Seasonal": (0.7, 0.8), "Naive": (1.1, 1.25)}
LEVELS = 50, 80, 90, 95


def simulate_backtest(seed: int = 3) -> pl.DataFrame:
    """Laid out as Nixtla's libraries do. The last week's sales are not yet known."""
    random = np.random.default_rng(seed)
    shop, week, ahead = (axis.ravel() for axis in np.mgrid[: len(SHOPS), :WEEKS, 1:8])
    day = 7 * week + ahead
    usual = random.uniform(150, 400, len(SHOPS))[shop] * (1 + 0.15 * np.sin(2 * np.pi * day / 7) + day / 1500)
    noise = 0.06 * usual * (1 + ahead / 10)
    is_restless = np.isin(shop, (0, 7)) & (week >= WEEKS - RESTLESS_WEEKS)
    sales = np.round(usual + noise * random.normal(size=len(day)) * np.where(is_restless, 4, 1))
    first, one_day = np.datetime64("2025-01-05"), np.timedelta64(1, "D")
    columns = {"shop": np.array(SHOPS)[shop], "ds": first + day * one_day, "cutoff": first + 7 * week * one_day}
    columns["sales"] = np.where(week < WEEKS - 1, sales, np.nan)
    for model, (error, boldness) in MODELS.items():
        centre = usual + error * noise * random.normal(size=len(day))
        for level in LEVELS:
            reach = ndtri(0.5 + level / 200) * noise * np.hypot(1, error) * boldness
            columns |= {
                f"{model}-lo-{level}": (centre - reach).round(1),
                f"{model}-hi-{level}": (centre + reach).round(1),
            }
    return pl.DataFrame(columns, nan_to_null=True)


def make_demo_forecasts(store: Store, progress: Progress = silent) -> str:
    with tempfile.TemporaryDirectory() as folder:
        simulate_backtest().write_csv(path := Path(folder) / "simulated-shop-forecasts.csv")
        labels: dict[str, Any] = {"name": DEMO_FORECASTS, "public": True, "public_rows": True}
        return make(ImportSpec(data=str(path), actual="sales", simulated=True, **labels), store, progress).id
