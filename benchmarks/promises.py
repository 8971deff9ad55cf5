"""The statistical promises, each over many simulated audits, with two other slice finders beside ours."""

import time
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl
from scipy.stats import binom
from sklearn.tree import DecisionTreeClassifier
from sliceline.slicefinder import Slicefinder

from benchmarks import simulations
from benchmarks.measuring import REPETITIONS, Line, duration, repeat, scratch_store
from coverlens.engine.core.spec import METHODS

NULL_REPETITIONS = 1_000
PERFECT = {
    "4,000 rows in 100 groups": ("none", 4_000),
    "500 rows in 5 groups": ("none", 500, 5),
    "100 groups, a quarter of the rows copies": ("copies", 4_000),
    "100 groups, correlated entities": ("entities", 4_000),
}


def missed(frame: pl.DataFrame) -> np.ndarray:
    return ((frame["y"] < frame["lo"]) | (frame["y"] > frame["hi"])).to_numpy()


def error_tree(frame: pl.DataFrame) -> list[np.ndarray]:
    """The leaves that are under the tolerance at p < 0.05, as such a tree is usually read."""
    values, errors = frame[simulations.CONTEXT].to_dummies(["region", "channel", "tier"]).to_numpy(), missed(frame)
    leaves = DecisionTreeClassifier(max_depth=3, min_samples_leaf=50, random_state=0).fit(values, errors).apply(values)
    masks = [leaves == leaf for leaf in np.unique(leaves)]
    return [
        rows
        for rows in masks
        if errors[rows].mean() > 0.12 and binom.sf(errors[rows].sum() - 1, rows.sum(), 0.1) < 0.05
    ]


def sliceline(frame: pl.DataFrame) -> list[np.ndarray]:
    """Its three best slices, with numbers in tenths. At a weight of 0.95 on error, no 2% slice would score above 0."""
    tenths = (pl.col("age", "income", "tenure").rank("min") - 1) * 10 // frame.height
    values = frame[simulations.CONTEXT].with_columns(tenths).cast(pl.String).to_numpy()
    finder = Slicefinder(alpha=0.99, k=3, max_l=3, min_sup=50, verbose=False).fit(values, missed(frame).astype(float))
    return list(finder.transform(values).T.astype(bool)) if len(finder.top_slices_) else []


def finder_trial(seed: int, finder: Callable[[pl.DataFrame], list[np.ndarray]]) -> tuple[bool, bool, float]:
    frame, truth = simulations.planted_slice(seed)
    started = time.perf_counter()
    found = finder(frame)
    seconds = time.perf_counter() - started
    return simulations.recovered(found, truth), bool(finder(simulations.planted_slice(seed, coverage=0.9)[0])), seconds


def in_scratch(seed: int, simulation: Callable[..., object]) -> object:
    with scratch_store() as store:
        return simulation(seed, store)


def measure() -> Iterator[Line]:
    for name, case in PERFECT.items():
        rate = pl.DataFrame(repeat(simulations.false_alarms, *case, times=NULL_REPETITIONS)).mean().row(0, named=True)
        ours = f"a group {rate['group']:.1%}, a weak spot {rate['weak spot']:.1%}, the run {rate['run']:.1%}"
        naive = (
            f"under target {rate['under target']:.1%}, raw p < 0.05 {rate['raw p']:.1%}, 5% "
            f"for each part {rate['unshared']:.1%}"
        )
        yield Line(f"False alarms: {name}", ours, naive, "", "at most 5%", rate["run"] <= 0.05)
    for name, finder in (
        ("Coverlens", simulations.our_slices),
        ("Depth-3 error tree", error_tree),
        ("SliceLine", sliceline),
    ):
        recovery, alarms, seconds = np.mean(repeat(finder_trial, finder), axis=0)
        figures = f"recovered {recovery:.1%}, false alarms {alarms:.1%}, {duration(seconds)}"
        what = f"A 2% slice covered at 70%: {name}"
        yield (
            Line(what, figures, "", "", "90% recovered", recovery >= 0.9)
            if name == "Coverlens"
            else Line(what, "", figures)
        )
    short, before, after = np.mean(repeat(in_scratch, simulations.remedy), axis=0)
    ours = f"short in {short:.1%} of audits, covering {before:.1%}; after calibration {after:.1%}"
    yield Line(
        "A 5% group with three times the noise",
        ours,
        "",
        "",
        "88% to 92% after",
        short > 0.95 and abs(after - 0.9) <= 0.02,
    )
    coverages = pl.DataFrame(repeat(in_scratch, simulations.method_coverage))
    for method in METHODS:
        mean, error = coverages[method].mean(), coverages[method].std() / np.sqrt(REPETITIONS)
        promised = method not in ("pooled", "uncalibrated")
        target = "about 90% or more" if method == "cv-plus" else "90%" if promised else "none promised"
        yield Line(
            f"Skewed, heteroscedastic data: `{method}`",
            f"{mean:.1%} ± {2 * error:.1%}",
            "",
            "",
            target,
            mean + 2 * error >= 0.9 if promised else None,
        )
