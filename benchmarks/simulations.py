"""Seeded simulated audits whose truth is known. The tests run a few of each, and `promises` many."""

import uuid

import numpy as np
import polars as pl
from scipy.stats import norm

from coverlens.engine.audit.weak_spots import weak_spots
from coverlens.engine.building.imported import import_table
from coverlens.engine.building.inputs import Inputs
from coverlens.engine.core.progress import silent
from coverlens.engine.core.spec import METHODS, ImportSpec
from coverlens.engine.core.table import Table
from coverlens.engine.reading import ReadResult
from coverlens.engine.runs.filters import matching_all
from coverlens.engine.runs.run import Run
from coverlens.engine.store import Store
from tests.support import HALF_WIDTH, LINEAR, fit, forecasts, select

KINDS = {pl.String: "category", pl.Datetime: "date"}
CONTEXT = ["region", "channel", "tier", "age", "income", "tenure"]


def context_columns(random: np.random.Generator, count: int) -> dict[str, np.ndarray]:
    return {
        "region": random.choice([f"region {i}" for i in range(10)], count),
        "channel": random.choice(list("abcde"), count),
        "tier": random.choice(["gold", "silver", "bronze"], count, p=[0.2, 0.3, 0.5]),
        "age": random.integers(18, 88, count),
        "income": random.lognormal(10, 0.6, count),
        "tenure": random.random(count),
    }


def import_in_memory(frame: pl.DataFrame, **settings: object) -> Run:
    kinds = {name: KINDS.get(dtype.base_type(), "number") for name, dtype in frame.schema.items()}
    spec = ImportSpec.parse({"data": "", "actual": "y", "lower": "lo", "upper": "hi", "level": 0.9} | settings)
    read = ReadResult(Table(frame.to_dict(), kinds), [frame.height], frame.height)
    return Run(import_table(read, spec, Inputs(uuid.uuid4().hex, [], []), silent)[0])


def false_alarms(seed: int, dependence: str, count: int = 4_000, shops: int = 100) -> dict[str, bool]:
    """Perfect intervals over groups of very unequal size: which rules raise an alarm."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(1, shops + 1) ** 1.1
    columns = context_columns(random, count) | {
        "shop": random.choice([f"shop {i}" for i in range(shops)], count, p=shares / shares.sum())
    }
    errors, settings = random.normal(size=count), {}
    if dependence == "entities":
        owner = np.repeat(np.arange(count), random.geometric(0.2, count))[:count]
        columns = {name: values[owner] for name, values in columns.items()} | {"owner": owner}
        errors, settings = np.sqrt(0.8) * random.normal(size=count)[owner] + np.sqrt(0.2) * errors, {"group": "owner"}
    frame = forecasts(random, errors, **columns)
    if dependence == "copies":  # a tenth of the rows are copied, some of them many times
        popularity = random.exponential(size=count // 10)
        frame = pl.concat(
            [frame[: 3 * count // 4], frame[random.choice(count // 10, count // 4, p=popularity / popularity.sum())]]
        )
    summary = import_in_memory(frame, by=["shop"], **settings).record.document("summary")
    groups, overall = summary["groups"], summary["overall"]
    return {
        "group": any(group["verdict"] == "short" for group in groups),
        "weak spot": bool(summary["weak_spots"]),
        "run": summary["verdict"] == "short",
        "under target": any(group["coverage"] < 0.9 for group in groups),
        "raw p": any(group["p_value"] < 0.05 for group in groups),
        "unshared": any(
            row["p_adjusted"] <= 0.05 and row["coverage"] < 0.88 for row in [overall, *groups, *summary["weak_spots"]]
        ),
    }


def planted_slice(seed: int, coverage: float = 0.7, count: int = 20_000) -> tuple[pl.DataFrame, np.ndarray]:
    """Two conditions that hold 2% of the rows. Their kinds and places vary with the seed."""
    random = np.random.default_rng(seed)
    columns = context_columns(random, count)
    start, region = random.uniform(0, 0.8), columns["region"] == f"region {random.integers(10)}"
    inside = [
        region & (columns["channel"] == "c"),
        region & (columns["tenure"] > start) & (columns["tenure"] < start + 0.2),
        (columns["tier"] == "gold") & (columns["age"] >= 81),
        (columns["age"] < 28) & (columns["income"] > np.quantile(columns["income"], 0.86)),
    ][seed % 4]
    errors = random.normal(size=count) * np.where(inside, HALF_WIDTH / norm.ppf((1 + coverage) / 2), 1)
    return forecasts(random, errors, **columns), inside


def our_slices(frame: pl.DataFrame) -> list[np.ndarray]:
    run = import_in_memory(frame, by=["tier"])
    return [matching_all(run, conditions, run.held_out) for conditions in weak_spots(select(run)).filters]


def recovered(found: list[np.ndarray], truth: np.ndarray) -> bool:
    return any((rows & truth).sum() / (rows | truth).sum() >= 0.7 for rows in found)


def remedy(seed: int, store: Store, count: int = 10_000) -> tuple[bool, float, float]:
    """A group of 5% with three times the noise: whether it is short, and its coverage before and after."""
    random = np.random.default_rng(seed)
    x, noisy = random.normal(size=count), random.random(count) < 0.05
    frame = pl.DataFrame(
        {"x": x, "site": np.where(noisy, "noisy", "usual"), "y": 2 * x + random.normal(0, np.where(noisy, 3, 1))}
    )
    run = fit(store, frame, target="y", estimator=LINEAR, method="split-residual", by=["site"])
    before = run.record.document("summary")["groups"][0]
    after = select(run, calibrate="site").side[(run.column("site")[run.held_out] == "noisy").to_numpy()]
    return before["verdict"] == "short", before["coverage"], float((after == 0).mean())


def method_coverage(seed: int, store: Store, count: int = 1_000) -> dict[str, float]:
    """The default recipe on skewed data whose noise grows with a feature."""
    random = np.random.default_rng(seed)
    a, b = random.random((2, count))
    run = fit(
        store,
        pl.DataFrame({"a": a, "b": b, "y": 3 * a + np.sin(6 * b) + (0.2 + 2 * a) * random.lognormal(0, 0.8, count)}),
        target="y",
    )
    return {method: float((select(run, method=method).side == 0).mean()) for method in METHODS}
