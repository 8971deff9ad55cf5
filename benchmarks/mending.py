"""Mending three overlapping faulty groups, judged on fresh rows, and against MAPIE's conditional regressor."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl
from sklearn.dummy import DummyRegressor

from benchmarks.measuring import Line, duration, repeat, scratch_store
from coverlens import Audit
from coverlens.engine.store import Store
from tests.support import HALF_WIDTH, bring

FAULTY = {
    "north": pl.col("region") == "north",
    "trial": pl.col("plan") == "trial",
    "phone": pl.col("channel") == "phone",
}
AUDITED_ROWS, FRESH_ROWS = 20_000, 40_000


def faulty(random: np.random.Generator, count: int) -> pl.DataFrame:
    """90% intervals that are right except in three groups, each of which adds to the noise."""
    frame = pl.DataFrame(
        {
            "region": random.choice(["north", "south", "east", "west"], count, p=[0.15, 0.25, 0.3, 0.3]),
            "plan": random.choice(["trial", "basic", "full"], count, p=[0.2, 0.4, 0.4]),
            "channel": random.choice(["phone", "web", "shop"], count, p=[0.25, 0.4, 0.35]),
            "age": random.integers(18, 80, count),
        }
    )
    spread = 1 + frame.select(**FAULTY).to_numpy() @ [1.0, 0.7, 0.5]
    centre = random.normal(0, 5, count)
    return frame.with_columns(
        y=centre + spread * random.normal(size=count), lo=centre - HALF_WIDTH, hi=centre + HALF_WIDTH
    )


def score(actual: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> float:
    return float(np.mean(upper - lower + 20 * np.maximum(0, np.maximum(lower - actual, actual - upper))))


def three_groups(seed: int, store: Store) -> dict[str, float]:
    random = np.random.default_rng(seed)
    mended = Audit(store, bring(store, faulty(random, AUDITED_ROWS)).id).mend()
    fresh = mended.predict(faulty(random, FRESH_ROWS))
    covered = pl.col("y").is_between("lower", "upper")
    shares = fresh.select(**{name: covered.filter(rows).mean() for name, rows in FAULTY.items()}).row(0, named=True)
    after, before = (score(*fresh.select("y", *ends).to_numpy().T) for ends in (("lower", "upper"), ("lo", "hi")))
    return shares | {"score_change": after / before - 1, "short": mended.verdict == "short"}


def in_scratch(seed: int) -> dict[str, float]:
    with scratch_store() as store:
        return three_groups(seed, store)


def against_mapie(seed: int, count: int, new: int, is_timed: bool = True) -> tuple[float, float, float, float]:
    """Seconds and scores. MAPIE is told the three groups, and learns from the same half of the rows."""
    from mapie.conditional_conformal_prediction import ConditionalSplitConformalRegressor

    random = np.random.default_rng(seed)
    frame, fresh = faulty(random, count), faulty(random, new)
    with scratch_store() as store:
        audit = Audit(store, bring(store, frame).id)
        started = time.perf_counter()
        mended = audit.mend()
        ours = mended.predict(fresh)
        seconds = time.perf_counter() - started
        learning = frame.filter(~pl.col("y").is_in(mended.rows()["y"].implode()))
    inputs = [rows.select(everyone=1, **FAULTY).cast(pl.Float64).to_numpy() for rows in (learning, fresh)]
    errors = [
        rows.select(pl.col("y") - (pl.col("lo") + pl.col("hi")) / 2).to_series().to_numpy()
        for rows in (learning, fresh)
    ]
    started = time.perf_counter()
    peer = ConditionalSplitConformalRegressor(
        np.asarray, DummyRegressor(strategy="constant", constant=0).fit([[0]], [0])
    )
    asked, places = (inputs[1], slice(None)) if is_timed else np.unique(inputs[1], axis=0, return_inverse=True)
    theirs = peer.conformalize(inputs[0], errors[0]).predict_interval(asked)[1][places, :, 0]
    own_score = score(*ours.select("y", "lower", "upper").to_numpy().T)
    return seconds, time.perf_counter() - started, own_score, score(errors[1], *theirs.T)


def measure() -> Iterator[Line]:
    trials = pl.DataFrame(repeat(in_scratch))
    for name in FAULTY:
        shares = trials[name]
        ours = f"{shares.mean():.1%} on average, from {shares.min():.1%} to {shares.max():.1%}"
        inside = f"in the band in {shares.is_between(0.88, 0.93).mean():.1%} of audits"
        yield Line(f"The group “{name}”, on fresh rows", ours, "", inside, "88% to 93%", 0.88 <= shares.mean() <= 0.93)
    changes = trials["score_change"]
    result = f"falls in {(changes < 0).mean():.1%}; still called short in {trials['short'].mean():.1%}"
    yield Line("The interval score, on fresh rows", f"{changes.mean():+.1%}", "", result, "falls", (changes < 0).all())
    against_mapie(99, 400, 5)  # loads the libraries
    for count, new in ((AUDITED_ROWS, FRESH_ROWS), (4_000, 4_000)):
        mine, theirs, *_ = against_mapie(0, count, new)
        what, speed = f"Mend {count:,} rows and predict {new:,}", f"{theirs / mine:,.0f}× faster"
        yield Line(what, duration(mine), f"MAPIE {duration(theirs)}", speed, "100×", theirs > 100 * mine)
    ours, peers = np.array(repeat(against_mapie, AUDITED_ROWS, FRESH_ROWS, False, times=40))[:, 2:].T
    changes = ours / peers - 1
    change = f"{changes.mean():+.3%} ± {changes.std(ddof=1) / np.sqrt(len(changes)):.3%}"
    yield Line(
        "The interval score, over 40 audits",
        f"{ours.mean():.3f}",
        f"MAPIE {peers.mean():.3f}",
        change,
        "no worse",
        changes.mean() <= 0,
    )
