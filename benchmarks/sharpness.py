"""The default recipe under CV+ against the reference recipe, on the same split and folds of real tables."""

import statistics
from collections.abc import Iterator

import numpy as np

from benchmarks.measuring import Line, data_folder, scratch_store
from benchmarks.reference_recipe import reference_bounds
from benchmarks.tables import real_tables
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import amount, percent
from coverlens.engine.fitting.features import feature_matrix
from coverlens.engine.runs.run import Run
from tests.support import fit


def reference_score(run: Run) -> float:
    features = feature_matrix(
        Table({name: run.column(name) for name in run.about.features}, run.about.columns), run.about.features
    )
    rows = np.arange(len(run.actual()))
    lower, upper = reference_bounds(features, run.actual(), rows[run.training], rows[run.held_out], run.fits().folds)
    actual = run.actual()[run.held_out]
    return float(np.mean(upper - lower + 20 * np.maximum(0, np.maximum(lower - actual, actual - upper))))


def measure() -> Iterator[Line]:
    ratios: dict[bool, list[float]] = {True: [], False: []}
    for table in real_tables(data_folder()):
        for duplicates in ("auto", "independent") if table.name == "cars" else ("auto",):
            with scratch_store() as store:
                run = fit(store, table.frame, target=table.target, duplicates=duplicates)
                overall, theirs = run.record.document("summary")["overall"], reference_score(run)
            ratio = overall["interval_score"] / theirs
            ratios[table.developed_on].append(ratio)
            name = table.name + ", copies independent" * (duplicates != "auto") + " †" * (not table.developed_on)
            mine = f"{amount(overall['interval_score'])}, covering {percent(overall['coverage'])} of {overall['n']:,}"
            yield Line(
                name,
                mine,
                amount(theirs),
                f"{ratio - 1:+.1%}",
                "no worse, not short",
                ratio <= 1 and overall["verdict"] != "short",
            )
    for name, chosen in (("all tables", ratios[True] + ratios[False]), ("† tables", ratios[False])):
        mean = statistics.geometric_mean(chosen)
        yield Line(f"Geometric mean, {name}", "", "", f"{mean - 1:+.1%}", "−10%", mean <= 0.9)
