"""The alarm over simulated years of daily batches, against MAPIE's risk monitor; and what adding a batch costs."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from scipy.stats import norm

from benchmarks.dated import drifting
from benchmarks.measuring import COVERLENS, Line, data_folder, duration, process, repeat, scratch_store, timed
from coverlens.engine.building.adding import add_batch
from coverlens.engine.building.opening import stored_summary
from coverlens.engine.building.pipeline import make, make_mend
from coverlens.engine.core.spec import AddSpec, MendSpec, RunSpec
from coverlens.engine.intervals.watching import Stream, onsets
from tests.simulated_forecasts import daily
from tests.support import HALF_WIDTH, bring, write

Generator = np.random.Generator
ROWS, HORIZONS, YEAR = 200, 10, 365
FALLS_ON = 30, 180
PATIENCE = 180


def shocked(random: Generator, dates: int, shared: float, memory: float = 0) -> np.ndarray:
    return np.sqrt(shared) * drifting(random, 1, dates, memory) + np.sqrt(1 - shared) * drifting(
        random, ROWS, dates, memory
    )


def overlapping(random: Generator, dates: int) -> np.ndarray:
    """Exact forecasts of random walks, the nearest horizon first."""
    walks = random.normal(size=(ROWS // HORIZONS, dates + HORIZONS)).cumsum(axis=1)
    ahead = range(1, HORIZONS + 1)
    return np.concatenate([(walks[:, HORIZONS:] - walks[:, HORIZONS - h : -h]) / np.sqrt(h) for h in ahead])


CASES: dict[str, Callable[[Generator, int], np.ndarray]] = {
    "independent rows": lambda random, dates: shocked(random, dates, 0),
    "common shocks": lambda random, dates: shocked(random, dates, 0.5),
    "overlapping horizons": overlapping,
    "milder common shocks": lambda random, dates: shocked(random, dates, 0.2),
    "common shocks that last": lambda random, dates: shocked(random, dates, 0.5, 0.8),
}
DELAY_TARGETS = {"independent rows": 5, "common shocks": 15, "milder common shocks": 15}


def errors(seed: int, case: str, fall: int | None, dates: int) -> np.ndarray:
    """Rows × dates, in half-widths. From the `fall` on, 80% are covered."""
    has_fallen = np.arange(dates) >= (dates if fall is None else fall)
    return CASES[case](np.random.default_rng([seed, dates]), dates) / np.where(has_fallen, norm.ppf(0.9), HALF_WIDTH)


def alarm_dates(seed: int, case: str, fall: int | None, dates: int) -> list[int]:
    def stream(own: np.ndarray, overlap: int) -> Stream:
        return Stream(np.full(dates, float(len(own))), (abs(own) > 1).sum(0) * 1.0, own.clip(-2, 2).sum(0), overlap)

    own = errors(seed, case, fall, dates)
    streams = (
        [stream(own, HORIZONS), stream(own[: ROWS // HORIZONS], 1)] if CASES[case] is overlapping else [stream(own, 1)]
    )
    return [date for date, since in enumerate(onsets(streams, 0.1)) if since is not None]


def mapie_bounds(seed: int, case: str, fall: int | None, dates: int) -> np.ndarray:
    """`RiskMonitoring`'s lower bound on the miss rate after each batch. It is worked out only at those rows."""
    from mapie.exchangeability_testing.bounds import GammaExponentialMixtureBound

    missed = (abs(errors(seed, case, fall, dates)) > 1).T.ravel()
    count = np.arange(1, len(missed) + 1)
    mean = missed.cumsum() / count
    variance = ((missed - np.append(0.5, mean[:-1])) ** 2).cumsum()
    bound, ends = GammaExponentialMixtureBound(v_opt=1, c=1, alpha_opt=0.0125), count[ROWS - 1 :: ROWS] - 1
    return np.array([mean[end] - bound(v=float(variance[end]), alpha=0.0125) / count[end] for end in ends])


def delay(alarms: list[int], fall: int) -> float:
    return next((date - fall + 1 for date in alarms if date >= fall), np.inf)


def alarms() -> Iterator[Line]:
    for case in CASES:
        false = np.mean([bool(dates) for dates in repeat(alarm_dates, case, None, YEAR)])
        is_promised = "last" not in case
        yield Line(
            f"False alarms in a year: {case}",
            f"{false:.1%}",
            target="5%" * is_promised,
            met=false <= 0.05 if is_promised else None,
        )
        peaks = [bounds.max() for bounds in repeat(mapie_bounds, case, None, YEAR)]
        threshold = np.quantile(peaks, 1 - false, method="higher")
        for fall in FALLS_ON:
            ours = statistics.median(delay(dates, fall) for dates in repeat(alarm_dates, case, fall, fall + PATIENCE))
            passing = (
                np.flatnonzero(each > threshold).tolist() for each in repeat(mapie_bounds, case, fall, fall + PATIENCE)
            )
            theirs, most = statistics.median(delay(dates, fall) for dates in passing), DELAY_TARGETS.get(case)
            yield Line(
                f"A fall on day {fall}",
                f"{ours:g} batches",
                f"MAPIE {theirs:g}" if theirs < np.inf else f"MAPIE over {PATIENCE}",
                f"{ours / theirs:.2f} of its delay" if theirs < np.inf else "",
                ", ".join(filter(None, [most and str(most), "half"])),
                ours <= min(most or np.inf, theirs / 2),
            )


def tracking() -> Iterator[Line]:
    tables = {
        "bike.csv": {"target": "count", "drop": ["casual", "registered"]},
        "air-quality-uci.csv": {"target": "T", "missing": ["-200"]},
    }
    for file, settings in tables.items():
        with scratch_store() as store:
            run = make(RunSpec.parse({"data": str(data_folder() / file)} | settings), store).id
            before, after = (
                stored_summary(store, each)["overall"] for each in (run, make_mend(MendSpec(track=True), run, store).id)
            )
        change = f"score {after['interval_score'] / before['interval_score'] - 1:+.1%}"
        is_near = abs(after["coverage"] - 0.9) <= 0.02
        yield Line(
            f"Tracking on {file}",
            f"{after['coverage']:.1%}",
            f"before {before['coverage']:.1%}",
            change,
            "88% to 92%",
            is_near,
        )


def adding() -> Iterator[Line]:
    """The 10th and the 365th stand for five adds near each."""
    with scratch_store() as store:
        bring(store, daily(0, 0, 1), name="nightly")
        seconds, within = [], []
        for day in range(1, YEAR + 1):
            path = write(daily(0, day, 1), store.home.parent, "batch.csv")
            if day in (*range(6, 11), *range(YEAR - 4, YEAR + 1)):
                seconds.append(process([COVERLENS, "add", "nightly", path], store).seconds)
            else:
                within.append(timed(partial(add_batch, AddSpec(data=str(path)), "nightly", store)))
        files = list((store.home / "runs" / store.runs.find("nightly").id).rglob("*.parquet"))
        reading = timed(lambda: [pl.read_parquet(path) for path in files], 3)
    for how, times in (("by command", seconds), ("in Python", within)):
        early, late = statistics.median(times[:5]), statistics.median(times[-5:])
        against = f"the 10th {duration(early)}; reading the history {duration(reading)}"
        is_met = late <= 2 * early + reading
        yield Line(
            f"The 365th daily `add`, {how}",
            duration(late),
            against,
            f"{late / early:.1f}×",
            "2×, plus the reading",
            is_met,
        )


def measure() -> Iterator[Line]:
    yield from alarms()
    yield from tracking()
    yield from adding()
