"""Coverage tables: overall and by subgroup."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.policy import MATERIAL_SHARE
from coverlens.engine.audit.selection import Selection, Tally
from coverlens.engine.audit.unanswered import count_unanswered
from coverlens.engine.audit.view import View
from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.words import INTERVALS, SETS
from coverlens.engine.runs.columns import follows_outcome, groups, rare_labels, source_column
from coverlens.engine.runs.grouping import OTHER, Grouping, coarsen
from coverlens.engine.runs.run import Run

type GridAxes = list[tuple[Grouping, dict[str, tuple[str, ...]]]]
ALL_AUDITED = "(all)"
CROSS_ROWS, CROSS_COLUMNS = 24, 12


def judge(
    tallies: Sequence[Tally], view: View, risk: float, shown: int | None = None, weights: Floats | float = 1
) -> pl.DataFrame:
    """Error bars and verdicts for one family of tests, of which the first `shown` tallies are returned."""
    counts, verdict = _tested(tallies, view, risk, shown, weights)
    family = sum(len(tally["n"]) for tally in tallies)
    figures = counts | {
        "verdict": pl.Series(verdict, dtype=pl.String),
        "rows_to_settle": _rows_to_settle(counts, verdict, view, risk / max(1, family)),
    }
    sides = (key for key in (*INTERVALS.sides, *SETS.sides) if key in counts)
    leading = ("n", "covered", "coverage", "ci_low", "ci_high", *sides, "verdict")
    return pl.DataFrame({key: figures[key] for key in dict.fromkeys([*leading, *figures]) if key != "code"})


def _tested(
    tallies: Sequence[Tally], view: View, risk: float, shown: int | None = None, weights: Floats | float = 1
) -> tuple[Tally, list[str]]:
    counts = {key: np.concatenate([tally[key] for tally in tallies]) for key in tallies[0]}
    # An infinite bound cannot buy a pass, so tests are made on the bounded rows.
    bounded = counts["n"] - counts["unbounded"]
    tested = (counts["covered"] - counts.pop("unbounded_covered")) / bounded.clip(1)
    size = counts["n_effective"] * (bounded / counts["n"])
    p_values = verdicts.shortfall_p(tested, size, view.rule.level)
    counts |= {
        "p_value": p_values,
        "p_adjusted": verdicts.benjamini_hochberg((p_values / weights).clip(max=1)),
        "bounded_coverage": tested,
    }
    wanted = sum(len(tally["n"]) for tally in tallies[:shown])
    counts, tested, size = {key: values[:wanted] for key, values in counts.items()}, tested[:wanted], size[:wanted]
    counts["coverage"] = counts["covered"] / counts["n"]
    low, high = verdicts.error_bars(counts["coverage"], counts["n_effective"])
    least = verdicts.error_bars(tested, size)[0] if counts["unbounded"].any() else low
    least = np.where(counts["unbounded"] > MATERIAL_SHARE * counts["n"], 0, least)
    verdict = verdicts.verdicts(tested, least, counts["p_adjusted"] <= risk, view.lowest_acceptable)
    return counts | {"ci_low": low, "ci_high": high}, verdict


def _rows_to_settle(counts: Tally, verdict: list[str], view: View, risk: float) -> pl.Series:
    unclear = np.array([word == "unclear" for word in verdict], dtype=bool) & (counts["unbounded"] == 0)
    rows = np.full(len(verdict), np.nan)
    if unclear.any():
        coverage, size, n = (counts[key][unclear] for key in ("coverage", "n_effective", "n"))
        needed = verdicts.size_to_settle(coverage, size, view.rule.level, view.lowest_acceptable, risk) * n / size
        step = np.maximum(1, 10 ** (np.floor(np.log10(needed)) - 1))
        rows[unclear] = np.ceil(needed / step) * step  # two digits: it is an estimate
    return pl.Series(rows, nan_to_null=True).cast(pl.Int64)


def overall(selection: Selection) -> pl.DataFrame:
    """One row, or none if no row is selected."""
    figures = judge([selection.tally()], selection.view, verdicts.OVERALL_RISK).hstack(selection.widths())
    unanswered = count_unanswered(selection)
    if unanswered > MATERIAL_SHARE * (unanswered + selection.count):
        figures = figures.with_columns(pl.col("verdict").replace("meets", "unclear"))
    return figures.with_columns(unanswered=unanswered)


def overall_verdict(selection: Selection, risk: float = verdicts.OVERALL_RISK) -> str:
    """Without the cost of a table."""
    return next(iter(_tested([selection.tally()], selection.view, risk)[1]), "unclear")


def audited_groups(selection: Selection, widths: bool = False) -> pl.DataFrame:
    """Every group of every audited column."""
    return by_columns(selection, selection.run.about.audited, widths)


def checked_columns(run: Run) -> list[str]:
    """The audited columns. Nothing else would find a bad month, so the time's periods are always checked."""
    about, time = run.about, run.about.time
    if time is None or about.columns.get(time, "ignored") == "ignored":
        return about.audited
    finest = f"{time} (month)" if about.columns[time] == "date" else time
    periods = [groups(run, name).labels for name in about.audited if source_column(run, name) == time]
    return about.audited if groups(run, finest).labels in periods else [*about.audited, finest]


def by_columns(selection: Selection, names: Sequence[str], widths: bool = True) -> pl.DataFrame:
    """The groups of these columns, judged in one family with those of the checked columns."""
    return large_groups(all_groups(selection, names, widths), selection.run.about.smallest_group, within="column")


def all_groups(selection: Selection, names: Sequence[str], widths: bool) -> pl.DataFrame:
    """With those that are too small to show where the rows are withheld."""
    run, partitions = selection.run, {name: selection.by(name) for name in names}
    tallies = {name: selection.tally(partition) for name, partition in partitions.items()}
    labels = pl.DataFrame(
        [(name, groups(run, name).labels[code]) for name in names for code in tallies[name]["code"]],
        schema={"column": pl.String, "group": pl.String},
        orient="row",
    )
    judged = not any(follows_outcome(run, name) for name in names)
    table = labels.hstack(judge_with_checked(selection, list(tallies.values()), names, judged))
    return table.hstack(pl.concat(map(selection.widths, partitions.values()))) if widths and names else table


def grid_axes(selection: Selection, name: str, cross: str) -> GridAxes:
    counted = slice(selection.total) if selection.rows is None else selection.rows
    sizes = (name, CROSS_ROWS), (cross, CROSS_COLUMNS)
    return [coarsen(_common_groups(selection.run, column), most, counted) for column, most in sizes]


def _common_groups(run: Run, name: str) -> Grouping:
    """A grid names the groups that it merges, so those too rare to be named merge first."""
    grouping, rare = groups(run, name), rare_labels(run, name)
    if not rare:
        return grouping
    labels = (*(label for label in grouping.labels if label not in rare and label != OTHER), OTHER)
    codes = np.array([labels.index(label if label in labels else OTHER) for label in grouping.labels], dtype=np.uint8)
    return Grouping(labels, codes[grouping.codes], grouping.ordered)


def by_two_columns(selection: Selection, name: str, cross: str) -> pl.DataFrame:
    run = selection.run
    (down, _), (across, _) = grid_axes(selection, name, cross)
    width = len(across.labels)
    codes = selection.take(down.codes).astype(np.uint16) * np.uint16(width) + selection.take(across.codes)
    cells = selection.partition(codes, len(down.labels) * width, (name, cross))
    tally = selection.tally(cells)
    labels = pl.DataFrame(
        [(name, down.labels[code // width], cross, across.labels[code % width]) for code in tally["code"]],
        schema=dict.fromkeys(("column", "group", "cross_column", "cross_group"), pl.String),
        orient="row",
    )
    judged = not (follows_outcome(run, name) or follows_outcome(run, cross))
    table = labels.hstack(judge_with_checked(selection, [tally], [], judged)).hstack(selection.widths(cells))
    for margin in ("group", "cross_group"):
        table = large_groups(table, run.about.smallest_group, within=margin)
    return table


def judge_with_checked(selection: Selection, tallies: list[Tally], names: Sequence[str], judged: bool) -> pl.DataFrame:
    others = [selection.by(name) for name in checked_columns(selection.run) if name not in names]
    family = [*tallies, *map(selection.tally, others)]
    table = judge(
        family or [selection.tally()], selection.view, verdicts.GROUPS_RISK, len(tallies), _weights(selection, family)
    )
    return table if judged else without_verdicts(table)


def _weights(selection: Selection, family: list[Tally]) -> Floats | float:
    """The true classes get at least half of the family's risk, so that many small groups cannot hide one of them."""
    if not selection.run.about.classes:
        return 1
    classes = selection.tally(selection.by(selection.run.about.target))
    is_class = np.concatenate([np.full(len(tally["n"]), tally is classes) for tally in family])
    share = is_class.mean() if len(is_class) else 0
    return np.where(is_class, 0.5 / share, 0.5 / (1 - share)) if 0 < share < 0.5 else 1


def without_verdicts(table: pl.DataFrame) -> pl.DataFrame:
    names = ("verdict", "p_value", "p_adjusted", "rows_to_settle")
    return table.with_columns(pl.lit(None, dtype=table.schema[name]).alias(name) for name in names)
