"""Two runs: what differs, and whether B is better or worse than A, overall and in each group."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.policy import MATERIAL_SHARE
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.audit.summary import require_rows
from coverlens.engine.comparing.changes import Sides, change_tests, earns_its_size, with_change
from coverlens.engine.comparing.matching import NEARLY_ALL, SharedColumn, paired, shared_columns
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import column_key
from coverlens.engine.runs.run import Run

ALL_ROWS = "All rows"
ONLY_IN = "only in A", "only in B"
FIGURES = "n", "n_effective", "coverage", "verdict"


@dataclass(frozen=True)
class Comparison:
    sides: tuple[Selection, Selection]
    overall: tuple[dict[str, Any], dict[str, Any]]
    paired: bool
    scores_compare: bool
    """False where the targets or the levels differ."""
    table: pl.DataFrame
    """All rows first, then each group of either run, those that matter most leading."""
    not_compared: dict[str, str]
    """Each audited column that could not be compared, with the reason."""
    set_apart: bool
    """Whether groups were compared without the rows of a short group that only one run has."""
    size_is_earned: bool
    """Whether B's larger sets are not held against it, because they cover rows that were short in A."""

    @property
    def all_rows(self) -> dict[str, Any]:
        return self.table.row(0, named=True)

    @property
    def groups(self) -> pl.DataFrame:
        return self.table.slice(1)

    @property
    def lost_answers(self) -> float:
        """How much more of B than of A has no finite interval, as a share of its rows."""
        a, b = ((each["unanswered"] + each["unbounded"]) / (each["unanswered"] + each["n"]) for each in self.overall)
        return b - a

    @property
    def verdict(self) -> str:
        change = self.all_rows["change"]
        if change == "worse" or self.lost_answers > MATERIAL_SHARE:
            return "worse"
        return "better" if change == "better" or self.lost_answers < -MATERIAL_SHARE else "same"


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
        "number of classes": len(about.classes) or None,
    }
    chosen = {"features": about.features, "by": about.audited, "method": about.method, "time": about.time}
    settings = {key: value for key, value in about.settings.items() if value not in ([], {})}
    return data | settings | chosen | {f"{name} version": number for name, number in about.versions.items()}


def compare(a: Selection, b: Selection) -> Comparison:
    require_rows(a)
    require_rows(b)
    if a.run.words != b.run.words:
        raise InputError(f"A has {a.run.words.plural} and B has {b.run.words.plural}, so they cannot be compared.")
    pairs = paired(a, b)
    same_target = bool(pairs) or column_key(a.run.about.target) == column_key(b.run.about.target)
    same_promise = (a.view.rule.level, a.outcomes.ends) == (b.view.rule.level, b.outcomes.ends)
    sides, scores_compare = pairs or (a, b), same_target and same_promise
    columns, not_compared = shared_columns(a.run, b.run)
    if pairs:
        moved = [
            each.name for each in columns if (each.codes(0, sides[0]) == each.codes(1, sides[1])).mean() < NEARLY_ALL
        ]
        not_compared |= dict.fromkeys(moved, "its values differ for the same rows")
        columns = [each for each in columns if each.name not in moved]
    whole = [side.by(None) for side in sides]
    everything = _both(sides, whole, "", (ALL_ROWS,), verdicts.OVERALL_RISK).join(
        change_tests(sides, whole, bool(pairs)), on="code"
    )
    tables, is_earned = [], earns_its_size(everything, sides)
    kept: Sides = sides
    if columns:
        lone = pl.concat(_lone_groups((a, b), column) for column in columns)
        kept = sides if pairs else _without(sides, columns, lone)
        shared = pl.concat(_shared_groups(kept, column, bool(pairs)) for column in columns)
        is_earned |= earns_its_size(shared, sides)
        groups = pl.concat([with_change(shared, sides, scores_compare, is_earned), lone], how="diagonal_relaxed")
        for side, sizes in ((a, "n_a"), (b, "n_b")):
            groups = large_groups(groups, side.run.about.smallest_group, sizes, within="column")
        tables.append(groups)
    tables.insert(0, with_change(everything, sides, scores_compare, is_earned))
    return Comparison(
        (a, b),
        (coverage.overall(a).row(0, named=True), coverage.overall(b).row(0, named=True)),
        bool(pairs),
        scores_compare,
        _changes_first(pl.concat(tables, how="diagonal_relaxed").drop("code")),
        not_compared,
        kept is not sides,
        is_earned,
    )


def _both(sides: Sides, partitions: Sequence[Partition], name: str, labels: Sequence[str], risk: float) -> pl.DataFrame:
    """Each group's figures in A and in B, null where it has no rows."""
    words = sides[0].run.words
    first, second = (
        coverage.judge([side.tally(partition)], side.view, risk)
        .hstack(side.widths(partition))
        .select(
            pl.col(*FIGURES, words.mean_size, words.score).name.suffix(f"_{letter}"), code=np.flatnonzero(partition.n)
        )
        for side, partition, letter in zip(sides, partitions, "ab", strict=True)
    )
    table = first.join(second, on="code", how="full", coalesce=True).sort("code")
    return table.select(pl.lit(name).alias("column"), pl.Series("group", labels).gather(table["code"]), pl.all())


def _partitions(sides: Sides, column: SharedColumn) -> list[Partition]:
    size = len(column.grouping.labels)
    return [side.partition(column.codes(at, side), size, [column.names[at]]) for at, side in enumerate(sides)]


def _shared_groups(sides: Sides, column: SharedColumn, is_paired: bool) -> pl.DataFrame:
    partitions = _partitions(sides, column)
    table = _both(sides, partitions, column.name, column.grouping.labels, verdicts.GROUPS_RISK)
    tests = change_tests(sides, partitions, is_paired)
    return table.drop_nulls(["n_a", "n_b"]).join(tests, on="code", maintain_order="left")


def _lone_groups(sides: Sides, column: SharedColumn) -> pl.DataFrame:
    table = _both(sides, _partitions(sides, column), column.name, column.grouping.labels, verdicts.GROUPS_RISK)
    change = pl.when(pl.col("n_b").is_null()).then(pl.lit(ONLY_IN[0])).otherwise(pl.lit(ONLY_IN[1]))
    return table.filter(pl.col("n_a").is_null() | pl.col("n_b").is_null()).with_columns(change=change)


def _without(sides: Sides, columns: Sequence[SharedColumn], lone: pl.DataFrame) -> Sides:
    """A new group that fails would make every group that holds some of its rows look worse."""
    short = lone.filter(pl.coalesce("verdict_a", "verdict_b") == "short")
    kept = []
    for at, side in enumerate(sides):
        apart = np.zeros(side.count, dtype=bool)
        for column in columns:
            own = np.isin(column.codes(at, side), short.filter(column=column.name)["code"].to_numpy())
            apart |= own & (own.mean() < 0.5)  # more, such as a new month, is the run itself
        is_part = 0 < apart.sum() < side.count
        kept.append(Selection(side.run, side.view, side.positions(np.flatnonzero(~apart))) if is_part else side)
    return sides if kept == list(sides) else kept


def _changes_first(table: pl.DataFrame) -> pl.DataFrame:
    is_lone = pl.col("change").is_in(ONLY_IN)
    rank = (
        pl.when(pl.col("column") == "")
        .then(0)
        .when(is_lone & (pl.coalesce("verdict_a", "verdict_b") == "short"))
        .then(1)
        .when(pl.col("change").is_in(["better", "worse"]))
        .then(2)
        .otherwise(4 - is_lone)
    )
    order = rank, pl.min_horizontal("p_value", "score_p_value"), pl.coalesce("coverage_b", "coverage_a")
    return table.sort(*order, maintain_order=True)
