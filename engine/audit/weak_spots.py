"""Weak spots: searched on one set of rows, and confirmed on rows that the search never saw."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.conditions import make_axis
from coverlens.engine.audit.coverage import judge, overall_verdict
from coverlens.engine.audit.selection import Selection, Tally
from coverlens.engine.audit.slice_search import MOST_CANDIDATES, find_slices
from coverlens.engine.core.arrays import Ints, Mask
from coverlens.engine.core.filter import Filter, describe_all
from coverlens.engine.core.memo import memoized
from coverlens.engine.intervals.ranks import miss_rate
from coverlens.engine.runs.filters import matching_all, without_rare_values
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule

MOST_SEARCH_ROWS = 100_000
MOST_SEARCH_CELLS = 20_000_000
REPEAT_RISK = 0.05
RARE_VALUES = " (with some rare values)", "values are too rare to name"
SLICE_SHARES = (0.02, 0.05, 0.2)


@dataclass(frozen=True)
class WeakSpots:
    table: pl.DataFrame
    """The confirmed slices, worst first."""
    filters: list[tuple[Filter, ...]]
    rows: list[Mask]
    """Each one's held-out rows."""
    suspects: int
    confirming_rows: int


def search(run: Run, rule: BoundsRule) -> list[list[dict[str, Any]]]:
    """Suspect slices, in their stored form."""
    return [
        [asdict(each) for each in conditions] for conditions in slices(run, *source_of(run).searched(rule), rule.level)
    ]


def slices(run: Run, rows: Ints, covered: Mask, level: float) -> Sequence[Sequence[Filter]]:
    if not len(rows):
        return []
    most = min(MOST_SEARCH_ROWS, MOST_SEARCH_CELLS // max(1, len(run.about.searched)))
    if len(rows) > most:
        sample = np.sort(np.random.default_rng(run.about.seed).choice(len(rows), most, replace=False))
        rows, covered = rows[sample], covered[sample]
    clusters = run.units("cluster")
    weights = None if clusters is None else 1 / np.bincount(clusters[rows])[clusters[rows]]
    axes = [make_axis(run, name, rows) for name in run.about.searched]
    return find_slices(axes, ~covered, weights, miss_rate(level))


@memoized
def suspects(run: Run, rule: BoundsRule) -> tuple[tuple[tuple[Filter, ...], Mask], ...]:
    """Each suspect with its held-out rows."""
    rule = source_of(run).searched_as(rule)
    if rule == BoundsRule.own(run) and run.about.is_judged:
        stored = run.record.document("suspects")
    else:
        key = run.query_key("suspects", rule)
        stored = run.cache.document(key, lambda: search(run, rule)) if run.cache else search(run, rule)
    slices = [tuple(map(Filter.from_dict, parts)) for parts in stored]
    return tuple((conditions, matching_all(run, conditions, run.held_out)) for conditions in slices)


def weak_spots(selection: Selection, widths: bool = True) -> WeakSpots:
    fresh = confirming_rows(selection)
    candidates = suspects(selection.run, selection.view.rule)
    on_view = [(conditions, rows, fresh.take(rows)) for conditions, rows in candidates]
    inside = [each for each in on_view if each[2].any()]
    tallies = [_tally(fresh, conditions, own) for conditions, _, own in inside]
    table = judge(tallies or [fresh.tally()], fresh.view, verdicts.WEAK_SPOTS_RISK, shown=len(tallies))
    kept: list[int] = []
    explained = np.zeros(fresh.count, dtype=bool)
    for position, (_, _, own) in enumerate(inside):
        # It must fail beyond the rows of those already reported, and not only repeat them.
        if table["verdict"][position] == "short" and (
            not kept or overall_verdict(fresh.among(own > explained), REPEAT_RISK) == "short"
        ):
            kept.append(position)
            explained |= own
    kept.sort(key=lambda position: table["coverage"][position])
    least = fresh.run.about.smallest_group
    nameable = [without_rare_values(fresh.run, inside[at][0]) if table["n"][at] >= least else None for at in kept]
    filters = [conditions or () for conditions in nameable]
    descriptions = [
        describe_all(conditions or ()) + RARE_VALUES[conditions is None] * (conditions != inside[position][0])
        for position, conditions in zip(kept, nameable, strict=True)
    ]
    described, figures = pl.DataFrame({"description": pl.Series(descriptions, dtype=pl.String)}), table[kept]
    if widths:
        figures = figures.hstack(
            pl.concat([fresh.among(inside[at][2]).widths() for at in kept] or [fresh.among(explained).widths()])
        )
    return WeakSpots(
        described.hstack(figures), filters, [inside[position][1] for position in kept], len(candidates), fresh.count
    )


def confirming_rows(selection: Selection) -> Selection:
    half = selection.source.confirming()
    return selection.held_out_only() if half is None else selection.narrowed(half)


def detectable_faults(selection: Selection) -> pl.DataFrame:
    """For slices of a few sizes, how low coverage must be for the confirmation to catch it four times in five."""
    fresh = confirming_rows(selection)
    size, level = fresh.tally()["n_effective"].sum(), fresh.view.rule.level
    risk = verdicts.WEAK_SPOTS_RISK / MOST_CANDIDATES
    limits = [verdicts.detectable_coverage(min(size * share, 50_000), level, risk) for share in SLICE_SHARES]
    return pl.DataFrame(
        {
            "share": SLICE_SHARES,
            "rows": [round(fresh.count * share) for share in SLICE_SHARES],
            "coverage": [limit and min(limit, fresh.view.lowest_acceptable) for limit in limits],
        }
    )


def _tally(fresh: Selection, conditions: Sequence[Filter], own: Mask) -> Tally:
    """The slice is weighed beside the other rows, which show how much its entities and dates move together."""
    both = fresh.partition((~own).view(np.uint8), 2, [condition.column for condition in conditions])
    return {key: values[:1] for key, values in fresh.tally(both).items()}
