"""Exact CV+ bounds against MAPIE's, and against themselves at scale. Both sides include their models' predictions."""

import tracemalloc
from collections.abc import Callable, Iterator

import numpy as np
from mapie.regression import CrossConformalRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from benchmarks.measuring import Line, duration, timed
from coverlens.engine.fitting.splitters import Shuffled
from coverlens.engine.intervals.cv_plus import cv_plus_bounds


def simulated(training: int, new: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    values = random.normal(size=(training + new, 5))
    return values[:training], (values.sum(axis=1) + random.normal(size=len(values)))[:training], values[training:]


def ours(values: np.ndarray, target: np.ndarray, new: np.ndarray) -> Callable[[], tuple[np.ndarray, np.ndarray]]:
    folds = Shuffled(len(target), None, 42).folds(5)
    models = [LinearRegression().fit(values[folds != fold], target[folds != fold]) for fold in range(5)]
    scores = abs(target - np.choose(folds, [model.predict(values) for model in models]))

    def bounds() -> tuple[np.ndarray, np.ndarray]:
        predicted = np.array([model.predict(new) for model in models])
        return cv_plus_bounds(scores, folds, predicted, predicted, 0.9)

    return bounds


def added_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def measure() -> Iterator[Line]:
    values, target, new = simulated(15_328, 3_833)
    peer = CrossConformalRegressor(LinearRegression(), 0.9, cv=KFold(5, shuffle=True, random_state=42))
    peer.fit_conformalize(values, target)
    sides = ours(values, target, new), lambda: peer.predict_interval(new)[1][:, :, 0]
    np.testing.assert_allclose(np.column_stack(sides[0]()), sides[1](), atol=1e-9)
    mine, theirs = timed(sides[0], 21), timed(sides[1], 3)
    yield Line(
        "15,328 × 3,833, K = 5: time",
        duration(mine),
        f"MAPIE {duration(theirs)}",
        f"{theirs / mine:,.0f}× faster",
        "400×",
        theirs > 400 * mine,
    )
    mine, theirs = map(added_megabytes, sides)
    yield Line(
        "The same: added memory",
        f"{mine:.1f} MB",
        f"MAPIE {theirs:,.0f} MB",
        f"1/{theirs / mine:,.0f}",
        "1/10",
        theirs > 10 * mine,
    )
    small, large = ours(*simulated(100_000, 25_000)), ours(*simulated(1_000_000, 250_000))
    tenth, whole, memory = timed(small, 7), timed(large, 5), added_megabytes(large)
    yield Line(
        "1,000,000 × 250,000",
        f"{duration(whole)}, {memory:.0f} MB",
        f"a tenth: {duration(tenth)}",
        f"{whole / tenth:.1f}×",
        "15×, 1 GB",
        whole < 15 * tenth and memory < 1000,
    )
