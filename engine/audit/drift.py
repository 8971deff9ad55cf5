"""Whether the promise still holds, since when it has not, and which groups drive the fall."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.links import link
from coverlens.engine.audit.results import Finding
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Floats, Ints, Mask
from coverlens.engine.core.filter import OUTCOME, Filter
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.text import counted, listed, miss_side, percent, rough_share
from coverlens.engine.intervals.ranks import miss_rate
from coverlens.engine.intervals.watching import Stream, onsets
from coverlens.engine.runs.clock import Periods, has_clock, is_calendar, moment_text, overlaps, periods
from coverlens.engine.runs.columns import source_column
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule

FEWEST_EARLIER_DATES = 5
MOST_DRIVERS = 3
# A group drives a fall if it has this much of it, and this many times its share of the rows.
LEAST_SHARE, OUT_OF_PROPORTION = 0.2, 1.6


@dataclass(frozen=True)
class Watch:
    dates: int
    latest: str
    since: str | None
    finding: Finding | None
    drivers: pl.DataFrame | None
    """`column`, `group`, figures since the fall began, and the `share` of it that each accounts for."""
    ended: list[tuple[str, str]]
    """Earlier alarms: when each fall began, and the last date on which its alarm was on."""


def watch(selection: Selection, is_all_that_is_short: bool = False) -> Watch | None:
    """None for a run without time. It looks at the held-out rows that have finite bounds."""
    run = selection.run
    if not has_clock(run):
        return None
    rows = selection.held_out_only()
    rows = rows if rows.outcomes.unbounded is None else rows.narrowed(~rows.outcomes.unbounded)
    days = periods(run, "day")
    present, streams = _streams(rows, days)
    if not len(present):
        return None
    history = onsets(streams, miss_rate(rows.view.rule.level))

    def text(date: int) -> str:
        return moment_text(run, days.starts[present[date]])

    ended = [
        (text(was), text(date)) for date, (was, now) in enumerate(pairwise(history)) if was is not None and now is None
    ]
    quiet = Watch(len(present), text(-1), None, None, None, ended)
    if (onset := history[-1]) is None:
        return quiet
    codes = days.codes[: rows.total]
    after, before = (
        rows.narrowed((codes >= present[onset]) & (codes < len(days.starts))),
        rows.narrowed(codes < present[onset]),
    )
    figures = coverage.judge([after.tally()], rows.view, verdicts.OVERALL_RISK).row(0, named=True)
    if figures["coverage"] >= rows.view.lowest_acceptable:
        return quiet
    was_kept = (
        onset >= FEWEST_EARLIER_DATES and before.covered.mean() >= (figures["coverage"] + rows.view.rule.level) / 2
    )
    drivers = _drivers(before, after) if was_kept else None
    finding = _finding(after, text(onset), figures, before if was_kept else None, drivers)
    finding = finding if was_kept or is_all_that_is_short else replace(finding, brief=None)
    return replace(quiet, since=text(onset), finding=finding, drivers=drivers)


def _streams(rows: Selection, days: Periods) -> tuple[Ints, list[Stream]]:
    """The days that have rows. Forecasts of the nearest dates overlap least, so they are watched on their own too."""
    codes, size = rows.take(days.codes), len(days.starts)
    missed, leans = ~rows.covered, rows.take(_leans(rows.run, rows.view.rule))
    present = np.flatnonzero(np.bincount(codes, minlength=size)[:size])

    def stream(chosen: Mask | slice, overlap: int) -> Stream:
        own = codes[chosen]
        sums = (
            np.bincount(own, minlength=size),
            np.bincount(own[missed[chosen]], minlength=size),
            np.bincount(own, leans[chosen], size),
        )
        counts, misses, lean = (each[present].astype(float) for each in sums)
        return Stream(counts, misses, lean, overlap)

    if (lengths := overlaps(rows.run)) is None or not len(present):
        return present, [stream(slice(None), 1)]
    lengths = rows.take(lengths)
    least, most = int(lengths.min()), int(lengths[codes < size].max())
    return present, [stream(slice(None), most), *([stream(lengths == least, least)] if least < most else [])]


@memoized
def _leans(run: Run, rule: BoundsRule) -> Floats:
    return source_of(run).outcomes(rule, False).leans()


def _drivers(before: Selection, after: Selection) -> pl.DataFrame | None:
    run, alpha = after.run, miss_rate(after.view.rule.level)
    names = [name for name in run.about.audited if source_column(run, name) not in (run.about.time, run.about.origin)]
    if not names:
        return None

    def excess(rows: Selection, name: str) -> Floats:
        codes, n = rows.by(name).codes, rows.by(name).n
        return (np.bincount(codes[~rows.covered], minlength=len(n)) - alpha * n) / rows.count  # type: ignore[index]

    fall = before.covered.mean() - after.covered.mean()
    shares = [((excess(after, name) - excess(before, name)) / fall)[after.by(name).n > 0] for name in names]
    table = coverage.all_groups(after, names, False).with_columns(share=np.concatenate(shares))
    short = large_groups(table, run.about.smallest_group, within="column").filter(
        pl.col("verdict") == "short", pl.col("share") >= OUT_OF_PROPORTION * pl.col("n") / after.count
    )
    # The groups of one column, so that no row is counted twice.
    short = short.with_columns(lead=(pl.col("share") - pl.col("n") / after.count).sum().over("column"))
    best = short.filter(pl.col("column") == pl.col("column").sort_by("lead", maintain_order=True).last()).drop("lead")
    return best.sort("share", descending=True, maintain_order=True).filter(pl.sum("share") >= LEAST_SHARE)


def _finding(
    after: Selection, since: str, figures: dict[str, Any], before: Selection | None, drivers: pl.DataFrame | None
) -> Finding:
    about, count = after.run.about, figures["n"]
    when = since if is_calendar(after.run) else f"{about.time} {since}"
    if min(count, before.count if before else count) < about.smallest_group:
        text = "too few rows are involved to show how far they have fallen."
        return Finding("drift", "drift", "short", f"The alarm is on, but {text}", link(after, "time"), 0, text)
    noun = "bounded " * (after.outcomes.unbounded is not None) + "row"
    held = f"{percent(figures['coverage'])} of {counted(count, noun)}"
    text = f"{'Since' if before else 'The alarm is on: since'} {when}, {held} are covered"
    text += f", down from {percent(before.covered.mean())}" if before else ""
    condition = Filter(str(about.time), low=since)
    bounded = [Filter(OUTCOME, ("bounded",))] * (after.outcomes.unbounded is not None)
    return Finding(
        f"drift: since {when}",
        "drift",
        "short",
        f"{text}; {miss_side(figures)}. {driven_by(drivers)}".strip(),
        link(after, "", [condition, *bounded]),
        count,
        f"since {when} they hold {held}.",
        [condition],
        where=f"{about.time} is {since} or later",
        figure=figures["coverage"],
        weight=figures["n_effective"],
    )


def driven_by(drivers: pl.DataFrame | None) -> str:
    if drivers is None:
        return ""
    if not drivers.height:
        return "No audited group stands out in the fall."
    labels = [f"{row['group']} ({percent(row['coverage'])})" for row in drivers.to_dicts()]
    share = rough_share(min(1, float(drivers["share"].sum())))
    amount_of_it = "Nearly all" if drivers["share"].sum() >= 0.95 else f"About {share}"
    return f"{amount_of_it} of the fall lies where {drivers['column'][0]} is {listed(labels, 'or', MOST_DRIVERS + 1)}."
