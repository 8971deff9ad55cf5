"""Coverage tables: overall, by subgroup and by decile."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.links import link
from coverlens.engine.audit.policy import MATERIAL_SHARE
from coverlens.engine.audit.selection import Partition, Selection, Tally
from coverlens.engine.audit.unanswered import count_unanswered
from coverlens.engine.audit.view import View
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.filter import OUTCOME, RANKINGS, Filter
from coverlens.engine.core.text import exact
from coverlens.engine.core.words import INTERVALS, SETS
from coverlens.engine.runs.columns import follows_outcome, groups, rare_labels, source_column
from coverlens.engine.runs.grouping import BINS, OTHER, Grouping, bin_codes, coarsen, quantile_bins, range_labels
from coverlens.engine.runs.run import Run

GridAxes = list[tuple[Grouping, dict[str, tuple[str, ...]]]]
Deciles = dict[str, tuple[Partition, list[str], list[tuple[Filter, ...]]]]
"""For each kind of decile, the rows cut into tenths, the range of each, and the filters that keep it."""
ALL_AUDITED = "(all)"
CROSS_ROWS, CROSS_COLUMNS = 24, 12
THREADED_ROWS = 50_000


def judge(
    tallies: Sequence[Tally], view: View, risk: float, shown: int | None = None, weights: Floats | float = 1
) -> pl.DataFrame:
    """Error bars and verdicts for one family of tests, of which the first `shown` tallies are returned."""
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
    figures = counts | {
        "ci_low": low,
        "ci_high": high,
        "verdict": pl.Series(verdict, dtype=pl.String),
        "rows_to_settle": _rows_to_settle(counts, verdict, view, risk / max(1, len(p_values))),
    }
    leading = (
        "n",
        "covered",
        "coverage",
        "ci_low",
        "ci_high",
        *(key for key in (*INTERVALS.sides, *SETS.sides) if key in counts),
        "verdict",
    )
    return pl.DataFrame({key: figures[key] for key in dict.fromkeys([*leading, *figures]) if key != "code"})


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


def overall_verdict(selection: Selection) -> str:
    """Without the cost of the widths."""
    return judge([selection.tally()], selection.view, verdicts.OVERALL_RISK)["verdict"].item()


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
    return table if judged else _without_verdicts(table)


def _weights(selection: Selection, family: list[Tally]) -> Floats | float:
    """The true classes get at least half of the family's risk, so that many small groups cannot hide one of them."""
    if not selection.run.about.classes:
        return 1
    classes = selection.tally(selection.by(selection.run.about.target))
    is_class = np.concatenate([np.full(len(tally["n"]), tally is classes) for tally in family])
    share = is_class.mean() if len(is_class) else 0
    return np.where(is_class, 0.5 / share, 0.5 / (1 - share)) if 0 < share < 0.5 else 1


def _without_verdicts(table: pl.DataFrame) -> pl.DataFrame:
    names = ("verdict", "p_value", "p_adjusted", "rows_to_settle")
    return table.with_columns(pl.lit(None, dtype=table.schema[name]).alias(name) for name in names)


def cut_deciles(selection: Selection, kinds: Sequence[str]) -> Deciles:
    outcomes = selection.outcomes
    values = [
        selection.take(outcomes.actual) if kind == "actual" else outcomes.ranking(kind, selection.measures)
        for kind in kinds
    ]
    with ThreadPoolExecutor(len(kinds)) as pool:  # sorting releases the GIL
        names = {kind: name for name, kind in RANKINGS.items()} | {"actual": selection.run.about.target}
        cut = partial(_deciles, rough=bool(selection.run.about.smallest_group))
        bins = (pool.map if selection.count > THREADED_ROWS else map)(cut, values, map(names.__getitem__, kinds))
        return {
            kind: (selection.partition(codes, len(labels)), labels, filters)
            for kind, (codes, labels, filters) in zip(kinds, bins, strict=True)
        }


def decile_kinds(selection: Selection) -> tuple[str, ...]:
    return (*selection.outcomes.rankings(), *["actual"] * selection.source.can("widths"))


def by_decile(selection: Selection) -> pl.DataFrame:
    """Tenths of the selected rows. Those of predicted value and of width are one family; the others get no verdict."""
    table = judge_deciles(selection, cut_deciles(selection, decile_kinds(selection)), widths=True)
    return large_groups(table, selection.run.about.smallest_group, within="by")


def judge_deciles(selection: Selection, bins: Deciles, widths: bool) -> pl.DataFrame:
    partitions = [partition for partition, *_ in bins.values()]
    tallies = [selection.tally(partition) for partition in partitions]
    judged = sum(kind in selection.outcomes.judged_rankings for kind in bins)
    figures = [judge(tallies[:judged], selection.view, verdicts.DECILES_RISK)] if judged else []
    figures += [_without_verdicts(judge([tally], selection.view, 0)) for tally in tallies[judged:]]
    is_open = not selection.run.about.smallest_group  # a decile's ends are rows' own values
    labels = pl.DataFrame(
        [
            (kind, number + 1, text, link(selection, "", filters[number]) if is_open else None)
            for kind, (_, texts, filters) in bins.items()
            for number, text in enumerate(texts)
        ],
        schema={"by": pl.String, "decile": pl.Int64, "range": pl.String, "link": pl.String},
        orient="row",
    )
    table = labels.hstack(pl.concat(figures))
    return table.hstack(pl.concat(map(selection.widths, partitions))) if widths else table


def _sizes(sizes: Floats) -> tuple[Ints, Floats, Floats]:
    """A bin for each, however rare, unless they are many."""
    distinct = np.flatnonzero(np.bincount(sizes.astype(np.intp))).astype(float)
    if len(distinct) > BINS:
        return quantile_bins(sizes)
    return bin_codes(sizes, distinct[:-1]), distinct, distinct


def _deciles(values: Floats, name: str, rough: bool) -> tuple[Ints, list[str], list[tuple[Filter, ...]]]:
    unbounded = np.isnan(values)
    if unbounded.all():
        return np.zeros(len(values), dtype=np.uint8), ["unbounded"] * min(1, len(values)), [()]
    is_size = RANKINGS.get(name) == "size"
    codes, starts, ends = _sizes(values) if is_size else quantile_bins(values)
    labels = range_labels(starts, ends, rough and not is_size)
    filters: list[tuple[Filter, ...]] = [
        (Filter(name, (), exact(a), exact(b)),) for a, b in zip(starts, ends, strict=True)
    ]
    if len(labels) == 1:
        filters = [(Filter(OUTCOME, ("bounded",)),) if unbounded.any() else ()]
    if unbounded.any():
        codes[unbounded] = len(labels)
        return codes, [*labels, "unbounded"], [*filters, (Filter(OUTCOME, ("unbounded",)),)]
    return codes, labels, filters
