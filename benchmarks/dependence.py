"""The verdict on dated rows that fail together, with no flags."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from benchmarks import dated
from benchmarks.measuring import Line, repeat

REPETITIONS = 400


def measure() -> Iterator[Line]:
    for case in dated.CASES:
        exact, narrow, slight = (
            pl.DataFrame(repeat(dated.judged, case, coverage, times=REPETITIONS)).mean().row(0, named=True)
            for coverage in (0.9, 0.8, 0.85)
        )
        ours = f"at 90% short in {exact['short']:.1%}; at 80% short in {narrow['short']:.1%}; "
        ours += f"at 85% meets in {slight['meets']:.1%}"
        met = exact["short"] <= 0.05 and narrow["short"] >= 0.9 and slight["meets"] <= 0.05
        bar = f"the error bar holds 90% in {exact['bar holds']:.1%}"
        yield Line(case.capitalize(), ours, "", bar, "≤ 5%; ≥ 90%; ≤ 5%", met)
    for what, trial in (
        ("A 2% slice covered at 70%, beside an idle date", dated.slice_is_found),
        ("One month in twelve covered at 80%, 12,000 rows", dated.bad_month_is_found),
    ):
        rate = np.mean(repeat(trial, times=REPETITIONS))
        yield Line(what, f"found in {rate:.1%}", "", "", "90%", rate >= 0.9)
