"""Findings that coverage alone hides: missing, infinite and crossed bounds, useless width, lopsided misses, leaks."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betainc

from coverlens.engine.audit import coverage
from coverlens.engine.audit.links import link, outcome_link
from coverlens.engine.audit.policy import MATERIAL_SHARE, is_worse_than_no_model
from coverlens.engine.audit.results import Finding, FindingKind, Overall, Tone
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.unanswered import wholly_unanswered
from coverlens.engine.core.text import amount, counted, is_among, listed_names, percent
from coverlens.engine.intervals.ranks import miss_rate

OVER_COVERAGE = 0.3  # of α
LOPSIDED_SHARE = 0.9
LOPSIDED_RISK = 1e-3
MOST_PLACES = 2
MANY_ZEROS = 0.1


def flaws(selection: Selection, overall: Overall) -> list[Finding]:
    """Those that reach the headline first."""
    of_intervals = (_zeros, _one_sided) if selection.source.can("widths") else ()
    kinds = _unanswered, _unbounded, _crossed, _too_wide, *of_intervals, _leaks
    return sorted((found for kind in kinds for found in kind(selection, overall)), key=lambda found: not found.brief)


def _counted(kind: FindingKind, count: int, total: int, predicate: str, more: str, address: str) -> Iterator[Finding]:
    """A finding about a share of the rows, which is a warning if the share is material."""
    if count:
        brief = f"{percent(count / total)} of rows {predicate}." if count > MATERIAL_SHARE * total else None
        text = f"{count:,} of {counted(total, 'row')} {predicate}. {more}"
        tone: Tone = "warning" if brief else "note"
        yield Finding(kind, kind, tone, text, address, count, brief, figure=1 - count / total, weight=total)


def _unanswered(selection: Selection, overall: Overall) -> Iterator[Finding]:
    count, more = overall.unanswered, "They count in no figure here."
    audited = selection.run.about.audited if count else []
    if places := [is_among(name, labels) for name in audited if (labels := wholly_unanswered(selection, name))]:
        more += f" No row has one where {', nor where '.join(places[:MOST_PLACES])}."
    total, is_stored = overall.n + count, not selection.source.unanswered()[1]
    address = link(selection, "rows", show="unanswered") if is_stored else link(selection)
    return _counted("unanswered", count, total, f"have a true value but no {selection.run.words.noun}", more, address)


def _unbounded(selection: Selection, overall: Overall) -> Iterator[Finding]:
    count = overall.unbounded
    more = "Nothing is left to judge."
    if count < overall.n:
        more = f"Verdicts rest on the others, of which {percent(overall.bounded_coverage)} are covered."
    address = outcome_link(selection, "unbounded")
    return _counted("unbounded", count, overall.n, "have an infinite bound", more, address)


def _crossed(selection: Selection, overall: Overall) -> Iterator[Finding]:
    more = "They cover nothing." if overall.crossed else selection.source.repair
    predicate, address = "had the lower bound above the upper", outcome_link(selection, "crossed")
    return _counted("crossed", overall.repaired, overall.n, predicate, more, address)


def _too_wide(selection: Selection, overall: Overall) -> Iterator[Finding]:
    level, words = selection.view.rule.level, selection.run.words
    address = link(selection, f"{words.size}s")
    if is_worse_than_no_model(overall):
        cause = f"They are too {words.large} to be of use" if overall.coverage >= level else "They are of no use"
        times = 1 - (overall.skill or 0)
        size = f"{amount(times)} times" if times >= 2 else f"{percent(times - 1)} above"
        fixed = words.no_model.format(selection.run.about.target)
        text = f"The {words.plural} are worse than no model: their score is {size} that of {fixed}."
        yield Finding(
            "too-wide",
            "too-wide",
            "warning",
            text,
            address,
            overall.n,
            f"{cause}: worse than no model.",
            figure=overall.skill,
        )
    elif not overall.unbounded and overall.ci_low > level + OVER_COVERAGE * (1 - level):
        text = (
            f"Coverage is {percent(overall.coverage)}, well over the promise: {words.smaller} {words.plural} might do."
        )
        address = link(selection, "methods") if selection.source.can("methods") else address
        yield Finding("over-covered", "too-wide", "note", text, address, overall.n)


def _zeros(selection: Selection, overall: Overall) -> Iterator[Finding]:
    others = selection.outcomes.actual != 0
    zeros = selection.count - int(np.count_nonzero(selection.take(others)))
    if overall.verdict == "short" or not MANY_ZEROS * selection.count <= zeros < selection.count:
        return
    rest = selection.narrowed(others)
    if coverage.overall_verdict(rest) == "short":
        target, share, count = selection.run.about.target, percent(rest.covered.mean()), rest.count
        text = (
            f"“{target}” is zero in {percent(zeros / selection.count)} of rows, and those carry the overall figure: "
            f"{share} of the other {counted(count, 'row')} are covered."
        )
        brief = f"That rests on the many zeros: where {target} is not zero, they hold {share}."
        yield Finding("zeros", "overall", "warning", text, outcome_link(selection, "not zero", ""), count, brief)


def _one_sided(selection: Selection, overall: Overall) -> Iterator[Finding]:
    side = "above" if (overall.above or 0) > (overall.below or 0) else "below"
    most, misses, weight = getattr(overall, side), overall.n - overall.covered, overall.n_effective / overall.n
    over_its_share = most > overall.n * miss_rate(selection.view.rule.level) / 2
    if not (all(selection.outcomes.ends) and over_its_share and most >= LOPSIDED_SHARE * misses):
        return
    if betainc(most * weight, (misses - most) * weight + 1, 0.5) <= LOPSIDED_RISK:
        bound = "lower bound is too high" if side == "below" else "upper bound is too low"
        text = f"{most:,} of the {misses:,} misses lie {side} the interval, so the {bound} for an even split."
        brief = f"{'All' if most == misses else 'Nearly all'} misses lie {side} the interval."
        yield Finding("one-sided", "one-sided", "warning", text, outcome_link(selection, side), most, brief)


def _leaks(selection: Selection, overall: Overall) -> Iterator[Finding]:
    about, address = selection.run.about, link(selection, "rows")
    for leak in about.leaks:
        name = f"leak: {leak}"
        if left_out := about.left_out.get(leak):
            text = f"Left {listed_names(left_out)} out of the model, because {leak}. Name it as a feature to keep it."
            yield Finding(name, "leak", "note", text, address, overall.n)
        else:
            text = f"A feature may give the target away: {leak}. If it is not known in advance, drop it."
            yield Finding(name, "leak", "warning", text, address, overall.n, "A feature may give the target away.")
    if about.split and not about.forward:
        brief = "They were not tested on later dates."
        yield Finding("leak: time", "leak", "warning", about.split, link(selection), overall.n, brief)
