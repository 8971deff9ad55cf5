"""Weak spots: searched on one set of rows, and confirmed on rows that the search never saw."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from engine.arrays import Mask
from engine.audit import verdicts
from engine.audit.conditions import make_axis
from engine.audit.coverage import judge
from engine.audit.filters import Filter, describe_all, matching_all, without_rare_values
from engine.audit.outcomes import COVERED, outcomes, query_key, sides, training_bounds
from engine.audit.selection import Selection, Tally
from engine.audit.slice_search import MOST_CANDIDATES, find_slices
from engine.audit.view import Rule
from engine.intervals.ranks import miss_rate, rows_needed
from engine.memo import memoized
from engine.run import Run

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


def search(run: Run, rule: Rule) -> list[list[dict[str, Any]]]:
    """Suspect slices, in their stored form."""
    if run.imported:
        rows = np.flatnonzero(~_confirming_half(run))
        side = outcomes(run, rule).side[rows]
    else:
        folds = run.fits().folds
        if len(folds) - np.bincount(folds).max() < rows_needed(rule.level):
            return []  # the held-out rows can have this level, but the smaller out-of-fold calibration cannot
        side = sides(run.actual()[run.training], training_bounds(run, rule)[0])
        rows = np.arange(len(side)) + run.about.rows_audited
    most = min(MOST_SEARCH_ROWS, MOST_SEARCH_CELLS // max(1, len(run.about.searched)))
    if len(rows) > most:
        sample = np.sort(np.random.default_rng(run.about.seed).choice(len(rows), most, replace=False))
        rows, side = rows[sample], side[sample]
    weights = np.ones(len(rows))
    if (clusters := run.clusters()) is not None:
        weights /= np.bincount(clusters[rows])[clusters[rows]]
    axes = [make_axis(run, name, rows) for name in run.about.searched]
    found = find_slices(axes, side != COVERED, weights, miss_rate(rule.level))
    return [[asdict(condition) for condition in conditions] for conditions in found]


@memoized
def suspects(run: Run, rule: Rule) -> tuple[tuple[tuple[Filter, ...], Mask], ...]:
    """Each suspect with its held-out rows."""
    if rule == Rule.own(run):
        stored = run.record.document("suspects")
    else:
        key = query_key(run, "suspects", rule)
        stored = run.cache.document(key, lambda: search(run, rule)) if run.cache else search(run, rule)
    slices = [tuple(map(Filter.from_dict, parts)) for parts in stored]
    return tuple((conditions, matching_all(run, conditions, run.held_out)) for conditions in slices)


def weak_spots(selection: Selection) -> WeakSpots:
    fresh = confirming_rows(selection)
    candidates = suspects(selection.run, selection.view.rule)
    inside = [(conditions, rows, part) for conditions, rows in candidates if (part := fresh.narrowed(rows)).count]
    tallies = [_tally(fresh, conditions, rows) for conditions, rows, _ in inside]
    table = judge(tallies or [fresh.tally()], fresh.view, verdicts.WEAK_SPOTS_RISK, shown=len(tallies))
    kept: list[int] = []
    explained = np.zeros(fresh.total, dtype=bool)
    for position, (_, rows, part) in enumerate(inside):
        if table["verdict"][position] == "short" and (not kept or _still_short(part.narrowed(~explained))):
            kept.append(position)
            explained |= rows
    kept.sort(key=lambda position: table["coverage"][position])
    least = fresh.run.about.smallest_group
    nameable = [without_rare_values(fresh.run, inside[at][0]) if inside[at][2].count >= least else None for at in kept]
    filters = [conditions or () for conditions in nameable]
    descriptions = [
        describe_all(conditions or ()) + RARE_VALUES[conditions is None] * (conditions != inside[position][0])
        for position, conditions in zip(kept, nameable, strict=True)
    ]
    widths = [inside[position][2].widths() for position in kept]
    described = pl.DataFrame({"description": pl.Series(descriptions, dtype=pl.String)})
    figures = table[kept].hstack(pl.concat(widths) if widths else fresh.narrowed(explained).widths())
    return WeakSpots(
        described.hstack(figures), filters, [inside[position][1] for position in kept], len(candidates), fresh.count
    )


def confirming_rows(selection: Selection) -> Selection:
    return selection.narrowed(_confirming_half(selection.run)) if selection.run.imported else selection.held_out_only()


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


def _tally(fresh: Selection, conditions: Sequence[Filter], rows: Mask) -> Tally:
    """The slice is weighed beside the other rows, which show how much its entities and dates move together."""
    both = fresh.partition((~fresh.take(rows)).view(np.uint8), 2, [condition.column for condition in conditions])
    return {key: values[:1] for key, values in fresh.tally(both).items()}


def _still_short(rest: Selection) -> bool:
    """Whether a slice fails beyond the rows of those already reported, or only repeats them."""
    return (judge([rest.tally()], rest.view, REPEAT_RISK)["verdict"] == "short").any()


def confirms_on_later_dates(run: Run) -> bool:
    return _later_half(run) is not None


@memoized
def _later_half(run: Run) -> Mask | None:
    if (moments := run.units("time")) is None:
        return None
    later = moments[run.held_out] > np.quantile(moments[run.held_out], 0.5, method="lower")
    return later if later.mean() > 0.25 else None


@memoized
def _confirming_half(run: Run) -> Mask:
    """The later dates or, without them, a random half that parts no cluster."""
    if (later := _later_half(run)) is not None:
        return later
    clusters = run.clusters()
    half = np.random.default_rng(run.about.seed).permutation(len(run.actual())) % 2 == 0
    return (half if clusters is None else half[clusters])[run.held_out]
