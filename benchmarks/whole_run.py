"""The command line on the real cars, as whole processes, and the subgroup tables against Fairlearn's."""

import json
import statistics
from collections.abc import Iterator

import pandas as pd
from fairlearn.metrics import MetricFrame, count, selection_rate

from benchmarks.measuring import COVERLENS, PYTHON, Line, data_folder, duration, process, scratch_store, timed
from coverlens.engine.audit import coverage
from coverlens.engine.runs.run import Run
from tests.support import open_run, select


def measure() -> Iterator[Line]:
    command = [COVERLENS, "run", "examples/used-cars.toml", "--data", data_folder() / "cars-raw.csv", "--json"]
    cold, reference = [], []
    for _ in range(3):
        reference.append(
            process([PYTHON, "-m", "benchmarks.reference_recipe", data_folder() / "cars-clean.parquet"]).seconds
        )
        with scratch_store() as store:
            cold.append(process(command, store).seconds)
    mine, theirs = statistics.median(cold), statistics.median(reference)
    yield Line(
        "`coverlens run` on the cars, cold",
        duration(mine),
        f"reference recipe {duration(theirs)}",
        f"{theirs / mine:.1f}× faster",
        "6×",
        theirs > 6 * mine,
    )
    with scratch_store() as store:
        run_id = json.loads(process(command, store).output)["run"]
        for what, words in (("The same run again", command), ("`--help`", [COVERLENS, "--help"])):
            pairs = [
                (process(words, store).seconds, process([PYTHON, "-c", "import polars"]).seconds) for _ in range(9)
            ]
            mine, bare = map(statistics.median, zip(*pairs, strict=True))
            yield Line(
                what, duration(mine), f"`import polars` {duration(bare)}", f"{mine / bare:.1f}×", "3×", mine < 3 * bare
            )
        size = sum(path.stat().st_size for path in (store.home / "runs" / run_id).glob("model-*")) / 1e6
        yield Line("Its stored fold models", f"{size:.0f} MB", "", "", "30 MB", size <= 30)
        yield _subgroups(open_run(store, run_id))


def _subgroups(run: Run) -> Line:
    covered = (select(run).side == 0).astype(int)

    def fairlearn() -> None:
        for name in run.about.audited:
            groups = pd.Series(run.column(name)[run.held_out].to_list(), name=name)
            metrics = {"coverage": selection_rate, "n": count}
            MetricFrame(
                metrics=metrics,
                y_true=covered,
                y_pred=covered,
                sensitive_features=groups,
                n_boot=200,
                ci_quantiles=[0.025, 0.975],
                random_state=0,
            )

    mine, theirs = timed(lambda: coverage.audited_groups(select(run), widths=True), 21), timed(fairlearn)
    return Line(
        "Brand, fuel and year tables, with error bars",
        duration(mine),
        f"Fairlearn {duration(theirs)}",
        f"{theirs / mine:,.0f}× faster",
        "1,000×",
        theirs > 1000 * mine,
    )
