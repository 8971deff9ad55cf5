"""Two runs: what changed, and which groups got significantly better or worse."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.special import betainc

from engine.arrays import Floats, Ints
from engine.audit.columns import groupable, source_column
from engine.audit.grouping import MAX_GROUPS, Grouping, fold_rare, group_column
from engine.audit.outcomes import COVERED
from engine.audit.selection import Selection
from engine.audit.verdicts import benjamini_hochberg
from engine.errors import NotApplicableError
from engine.memo import memoized
from engine.run import Run
from engine.text import level_text

RISK = 0.05
ALL_ROWS = "All rows"


@dataclass(frozen=True)
class Comparison:
    paired: bool
    table: pl.DataFrame
    """All rows first, then each group that both runs have."""


def differences(a: Run, b: Run) -> list[tuple[str, Any, Any]]:
    """Each fact about the data, setting or version that differs, with its two values."""
    first, second = _facts(a), _facts(b)
    return [(key, first.get(key), second.get(key)) for key in first | second if first.get(key) != second.get(key)]


def _facts(run: Run) -> dict[str, Any]:
    about = run.about
    data = {
        "data": [f"{file['name']} ({file['sha256'][:8]})" for file in about.files],
        "rows used": about.rows_used,
        "rows audited": about.rows_audited,
        "mean of the target": about.target_mean,
    }
    chosen = {"features": about.features, "by": about.audited, "method": about.method or "imported"}
    return data | about.settings | chosen | {f"{name} version": number for name, number in about.versions.items()}


def compare(a: Selection, b: Selection) -> Comparison:
    if a.view.rule.level != b.view.rule.level:
        raise NotApplicableError(
            f"One run's intervals were imported at {level_text(a.view.rule.level)} and the other's at "
            f"{level_text(b.view.rule.level)}, so their coverage cannot be compared."
        )
    paired = _same_rows(a.run, b.run) and np.array_equal(a.take(a.run.file_rows()), b.take(b.run.file_rows()))
    everything = Grouping((ALL_ROWS,), np.zeros(a.total + b.total, dtype=np.uint8))
    groups = [_compare_groups(a, b, name, _joint_groups(a.run, b.run, name), paired) for name in _shared(a.run, b.run)]
    tables = [_compare_groups(a, b, "", everything, paired), *([pl.concat(groups)] if groups else [])]
    return Comparison(paired, pl.concat(_with_change(table, a.view.rule.level) for table in tables))


def _shared(a: Run, b: Run) -> list[str]:
    both = groupable(a.about.columns).keys() & groupable(b.about.columns).keys()
    return [
        name
        for name in dict.fromkeys([*a.about.audited, *b.about.audited])
        if name in both and a.about.columns[source_column(a, name)] == b.about.columns[source_column(b, name)]
    ]


@memoized
def _same_rows(a: Run, b: Run) -> bool:
    same_places = np.array_equal(a.file_rows()[a.held_out], b.file_rows()[b.held_out])
    return same_places and np.array_equal(a.actual()[a.held_out], b.actual()[b.held_out])


@memoized
def _joint_groups(a: Run, b: Run, name: str) -> Grouping:
    """One grouping over both runs' held-out rows, so that bins mean the same in each."""
    column, period = groupable(a.about.columns)[name]
    parts = [run.column(column)[run.held_out].to_frame("value") for run in (a, b)]
    return fold_rare(group_column(pl.concat(parts, how="vertical_relaxed")["value"], period), MAX_GROUPS, slice(None))


def _compare_groups(a: Selection, b: Selection, name: str, grouping: Grouping, paired: bool) -> pl.DataFrame:
    size = len(grouping.labels)
    codes = a.take(grouping.codes), b.take(grouping.codes[a.total :])
    first, second = (
        pl.DataFrame(side.tally(own))
        .hstack(side.widths(own))
        .select("code", "n", "n_effective", "mean_width", coverage=pl.col("covered") / pl.col("n"))
        .select("code", pl.exclude("code").name.suffix(f"_{letter}"))
        for side, own, letter in zip(
            (a, b), (a.partition(codes[0], size), b.partition(codes[1], size)), "ab", strict=True
        )
    )
    table = first.join(second, on="code", maintain_order="left")
    p_values = _paired_p(a, b, codes[0], size, table) if paired else _unpaired_p(table)
    labels = pl.Series("group", grouping.labels).gather(table["code"])
    return table.select(pl.lit(name).alias("column"), labels, pl.exclude("code"), p_value=pl.Series(p_values))


def _paired_p(a: Selection, b: Selection, codes: Ints, size: int, table: pl.DataFrame) -> Floats:
    """McNemar's exact test, with the rows on which the runs disagree scaled down to the effective size."""
    held_a, held_b = a.side == COVERED, b.side == COVERED
    present = table["code"].to_numpy()
    scale = np.minimum(table["n_effective_a"].to_numpy(), table["n_effective_b"].to_numpy()) / table["n_a"].to_numpy()
    lost, gained = (
        np.bincount(codes[rows], minlength=size)[present] * scale for rows in (held_a > held_b, held_b > held_a)
    )
    more, fewer = np.maximum(lost, gained), np.minimum(lost, gained)
    return np.where(more > 0, np.minimum(1, 2 * betainc(more, fewer + 1, 0.5)), 1.0)


def _unpaired_p(table: pl.DataFrame) -> Floats:
    """Fisher's exact test on the effective counts, twice the smaller tail."""
    from scipy.stats import hypergeom

    size_a, size_b = (np.round(table[f"n_effective_{letter}"].to_numpy()) for letter in "ab")
    hits_a, hits_b = (
        np.round(table["coverage_a"].to_numpy() * size_a),
        np.round(table["coverage_b"].to_numpy() * size_b),
    )
    urn = size_a + size_b, hits_a + hits_b, size_a
    return np.minimum(1, 2 * np.minimum(hypergeom.cdf(hits_a, *urn), hypergeom.sf(hits_a - 1, *urn)))


def _with_change(table: pl.DataFrame, level: float) -> pl.DataFrame:
    """A real change is better or worse only if it starts or ends under the level."""
    before, after = pl.col("coverage_a"), pl.col("coverage_b")
    change = (
        pl.when(pl.col("p_adjusted") > RISK)
        .then(pl.lit("no clear change"))
        .when(pl.min_horizontal(before, after) >= level)
        .then(pl.lit("both on target"))
        .when(after > before)
        .then(pl.lit("better"))
        .otherwise(pl.lit("worse"))
    )
    adjusted = table.with_columns(p_adjusted=pl.Series(benjamini_hochberg(table["p_value"].to_numpy())))
    return adjusted.with_columns(difference=after - before, change=change)
