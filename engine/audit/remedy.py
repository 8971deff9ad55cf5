"""Before and after a mend or a calibration, on the same rows: what now holds, what does not, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage, verdicts
from coverlens.engine.audit.results import Finding, Overall, Summary
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.summary import own_summary, summarise
from coverlens.engine.audit.view import View
from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import amount, counted, is_among, listed, percent
from coverlens.engine.core.words import Words
from coverlens.engine.runs import columns
from coverlens.engine.runs.clock import has_clock
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import Remedied

BEFORE = ("coverage", "ci_low", "ci_high", "verdict")
MOST_NAMED = 3
FEWEST_ROWS_TO_NAME = 30
NOTICEABLE = 0.02


@dataclass(frozen=True)
class Remedy:
    sentences: list[str]
    """The first says what became of the shortfalls."""
    places: pl.DataFrame
    """What was short, or has become so: `group`, its `outcome`, and figures after and `_before`."""
    groups: pl.DataFrame
    """The same figures for each `column` and `group`. Those that were short lead."""


def tracks(run: Run, view: View, asked: bool | None) -> bool:
    """Whether a mend is to follow the recent misses. By default it does once the alarm is on, and from then on."""
    if asked and not has_clock(run):
        raise InputError(f"Tracking needs a run with time. Make it again with {setting('time')}.")
    if asked is not None or run.about.is_tracked:
        return asked is not False
    summary = own_summary(run, view.rule)
    return any(each.kind == "drift" and each.brief for each in summary.findings) and not source_of(run).caveat


def nothing_to_mend(run: Run, view: View, by: Sequence[str], track: bool) -> str | None:
    """Says so, if there is nothing."""
    summary = own_summary(run, view.rule)
    is_lopsided = any(finding.kind == "one-sided" for finding in summary.findings)
    is_short = summary.verdict == "short" or summary.overall.bounded_coverage < view.lowest_acceptable
    if by or is_short or is_lopsided or track != run.about.is_tracked:
        return None
    if any(each.kind == "chances" and each.brief for each in summary.findings):
        return "The sets are not shown to fall short, so nothing was mended. A mend moves sets, and not probabilities."
    offer = ", or ask for tracking" * (has_clock(run) and not track)
    return f"Nothing is shown to fall short, so nothing was mended. Name columns to mend by them all the same{offer}."


def mendable_columns(run: Run, names: list[str]) -> list[str]:
    resolved = list(dict.fromkeys(columns.resolve_grouping(run, name) for name in names))
    for name in resolved:
        if columns.follows_outcome(run, name):
            raise InputError(f"“{name}” follows from the target, which a new row does not have. Mend by another.")
    return resolved


def remedy(selection: Selection) -> Remedy:
    if (done := selection.source.remedied(selection.view.rule)) is None:
        raise InputError("Nothing has been mended here. Mend the run, or add calibrate=COLUMN to the link.")
    earlier = selection.under(replace(selection.view, rule=done.before))
    before, after = (summarise(each, group_widths=False) for each in (earlier, selection))
    groups = _beside(
        selection.run.words.mean_size,
        *(coverage.by_columns(each, done.columns, widths=True) for each in (earlier, selection)),
    )
    groups = groups.sort(pl.col("verdict_before") != "short", -pl.col("n"), maintain_order=True)
    places, absent = _places(earlier, selection, before, after, done)
    unjudged = [f"It has no audited row where {listed(absent, 'or', MOST_NAMED)}, which was short."] * bool(absent)
    sentences = [
        *_outcomes(done.subject, places, bool(absent)),
        *unjudged,
        _cost(before.overall, after.overall, groups, selection.run.words),
    ]
    if selection.view.rule.method == "uncalibrated":
        sentences = [f"{done.subject} changes nothing here, as the Uncalibrated method applies no margins."]
    return Remedy(sentences, places, groups)


def _beside(size: str, before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    if size not in after:  # there is no column to group by
        before, after = (each.with_columns(pl.lit(None, pl.Float64).alias(size)) for each in (before, after))
    return after.hstack(before.select(*BEFORE, size).rename(lambda name: f"{name}_before"))


def _places(
    earlier: Selection, later: Selection, before: Summary, after: Summary, done: Remedied
) -> tuple[pl.DataFrame, list[str]]:
    """Also names the shortfalls that have no row on view."""
    was = _rows_of(earlier, [each for finding in before.findings for each in finding.causes()])
    now = _rows_of(later, [each for each in after.shortfalls() if each.is_place and after.overall.verdict != "short"])
    now = now or _rows_of(later, [each for finding in after.findings for each in finding.causes()])
    explained = {each.where for each in before.shortfalls()}
    if done.targets and not later.run.about.smallest_group:  # they may name rare values
        answers = earlier.source.bounds(done.before, False)
        was = {each.where: each.rows_in(later.run, slice(later.total), answers) for each in done.targets} | was
    masks = {where: mask for where, mask in (now | was).items() if later.take(mask).any()}
    first, second = (_judged(each, list(masks.values())) for each in (earlier, later))
    names, outcomes = list(masks), []
    for where, old, new in zip(names, first.to_dicts(), second.to_dicts(), strict=True):
        if where in now or new["verdict"] == "short":
            outcomes.append(
                "still short" if where in was or where in explained or old["verdict"] == "short" else "became short"
            )
        elif new["verdict"] == "meets":
            outcomes.append("mended")
        else:
            halfway = min(later.view.lowest_acceptable, (old["coverage"] + later.view.rule.level) / 2)
            outcomes.append("not shown to hold" if new["coverage"] >= halfway else "little better")
    text = {"group": pl.Series(names, dtype=pl.String), "outcome": pl.Series(outcomes, dtype=pl.String)}
    # The findings have the last word, since each was judged in its own family.
    second = second.with_columns(
        verdict=pl.when(text["outcome"].str.ends_with("short")).then(pl.lit("short")).otherwise("verdict")
    )
    was_short = text["outcome"] != "became short"
    first = first.with_columns(verdict=pl.when(was_short).then(pl.lit("short")).otherwise("verdict"))
    absent = [] if later.view.filters else [where for where in was if where not in masks]
    return pl.DataFrame(text).hstack(_beside(later.run.words.mean_size, first, second)), absent


def _rows_of(selection: Selection, places: list[Finding]) -> dict[str, Mask]:
    found = {}
    for place in places:
        found[place.where] = mask = np.zeros(selection.total, dtype=bool)
        mask[Selection(selection.run, replace(selection.view, filters=tuple(place.conditions))).index] = True
    return found


def _judged(selection: Selection, masks: list[Mask]) -> pl.DataFrame:
    parts = [selection.narrowed(mask) for mask in masks] or [selection]
    figures = coverage.judge([part.tally() for part in parts], selection.view, verdicts.WEAK_SPOTS_RISK)
    return figures.hstack(pl.concat(part.widths() for part in parts)).head(len(masks))


def _outcomes(subject: str, places: pl.DataFrame, had_others: bool) -> list[str]:
    def named(outcome: str) -> str:
        rows = places.filter(outcome=outcome).to_dicts()
        texts = [
            f"{(row['group'] and 'where ' + row['group']) or 'overall'} "
            f"(from {percent(row['coverage_before'])} to {percent(row['coverage'])})"
            for row in rows[:MOST_NAMED]
        ]
        return "; ".join(texts) + (
            f"; and in {counted(len(rows) - len(texts), 'more place')}" if rows[MOST_NAMED:] else ""
        )

    forms = {
        "still short": "leaves coverage short {}",
        "became short": "makes coverage fall short {}",
        "little better": "leaves coverage little better {}",
        "mended": "has mended coverage {}",
        "not shown to hold": "brings coverage nearer the promise {}, though it is not yet shown to hold there",
    }
    clauses = [form.format(text) for outcome, form in forms.items() if (text := named(outcome))]
    clauses = clauses or ["has no shortfall among its audited rows" if had_others else "had no shortfall to mend"]
    return [f"{'It' if position else subject} {clause}." for position, clause in enumerate(clauses)]


def _cost(before: Overall, after: Overall, groups: pl.DataFrame, words: Words) -> str:
    def change(old: float | None, new: float | None) -> str:
        return f"from {amount(old)} to {amount(new)}" + (f" ({new / old - 1:+.1%})" if old and new else "")

    size, earlier = words.mean_size, f"{words.mean_size}_before"
    text = f"Mean {words.size} goes {change(getattr(before, size), getattr(after, size))}"
    text += f", and the {words.noun} score {change(getattr(before, words.score), getattr(after, words.score))}."
    growth = pl.col(size) / pl.col(earlier) - 1
    wider = groups.filter(pl.col("n") >= FEWEST_ROWS_TO_NAME, pl.col(earlier) > 0, growth > NOTICEABLE)
    for group in wider.sort(growth, descending=True, maintain_order=True).head(1).to_dicts():
        where = is_among(group["column"], [group["group"]])
        text += f" Among the groups, {words.size} grows most where {where}: {change(group[earlier], group[size])}."
    return text
