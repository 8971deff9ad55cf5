"""The default recipe under CV+ against the interval scores that CLEAR published, on its tables and splits."""

import statistics
from collections.abc import Iterator

import polars as pl

from benchmarks.measuring import Line, data_folder, scratch_store
from coverlens.engine.core.text import amount, percent
from tests.support import fit

SEEDS = (777, 778, 779)
# Azizi, Bodik, Heiss and Yu (Unco3892/clear): the mean over those seeds, of the better of two variants for each table.
PUBLISHED = {
    "airfoil": 8.34201,
    "concrete": 26.1133,
    "energy_efficiency": 2.90273,
    "insurance": 30_063.4,
    "parkinsons": 14.7575,
    "kin8nm": 0.542819,
    "powerplant": 15.4768,
}


def audited(name: str, seed: int) -> dict:
    frame = pl.read_parquet(data_folder() / "clear" / f"{name}.parquet")
    with scratch_store() as store:
        run = fit(store, frame, target="target", level=0.95, seed=seed, duplicates="independent")
        return run.record.document("summary")


def measure() -> Iterator[Line]:
    ratios = []
    for name, theirs in PUBLISHED.items():
        summaries = [audited(name, seed) for seed in SEEDS]
        score, coverage = (
            statistics.mean(summary["overall"][key] for summary in summaries) for key in ("interval_score", "coverage")
        )
        is_short = any(summary["verdict"] == "short" for summary in summaries)
        ratios.append(ratio := score / theirs)
        mine = f"{amount(score)}, covering {percent(coverage)}"
        yield Line(name, mine, amount(theirs), f"{ratio:.2f}×", "1.05×, not short", ratio <= 1.05 and not is_short)
    mean = statistics.geometric_mean(ratios)
    yield Line("Geometric mean", "", "", f"{mean:.2f}×", "0.88×", mean <= 0.88)
