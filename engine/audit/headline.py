"""A view's verdict in a few words and in a sentence, which claim no more than the figures show."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import polars as pl

from coverlens.engine.audit.coverage import ALL_AUDITED
from coverlens.engine.audit.links import link
from coverlens.engine.audit.results import Figures, Finding, Overall, Verdict
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.view import default_tolerance
from coverlens.engine.core.text import counted, is_among, level_text, percent
from coverlens.engine.runs.columns import follows_outcome

MOST_NAMED = 2
LONGEST_NAMING = 100
WORTH_A_HEADLINE = 0.1
FLAW_LABELS = {
    "unanswered": "Too many rows have no {}",
    "unbounded": "Too many bounds are infinite",
    "too-wide": "Worse than no model",
    "chances": "Chances do not come true",
    "zeros": "Rests on the zeros",
}


@dataclass(frozen=True)
class Headline:
    verdict: Verdict
    label: str
    tone: str
    """The verdict, or "warning" where a flaw overshadows it."""
    headline: str


def headline(selection: Selection, overall: Overall, groups: pl.DataFrame, findings: Sequence[Finding]) -> Headline:
    short = [finding for finding in findings if finding.tone == "short"]
    warnings = [finding for finding in findings if finding.tone == "warning"]
    verdict: Verdict = "short" if short else overall.verdict
    others, fall = [each for each in short if each.kind != "drift"], next((f for f in short if f.kind == "drift"), None)
    leads = bool(fall and fall.brief)
    subject = "Over all dates, they" if leads else f"These {selection.run.words.plural}"
    opening = _opening(selection, overall, others, warnings, subject)
    if leads:
        opening = _after_a_fall(selection, overall, fall, opening if others else None)
    sentences = [opening, *dict.fromkeys(str(each.brief) for each in warnings)]
    if verdict == "meets" and groups.height:
        sentences.append(_groups_sentence(selection, groups))
    text = " ".join([*sentences, *cautions(selection, verdict == "short")])
    if selection.source.caveat and overall.verdict == "short":
        return Headline(verdict, "No intervals yet", verdict, selection.source.caveat)
    if leads:
        return Headline(verdict, "No longer holds", "short", text)
    if short:
        return Headline(
            verdict, "Falls short" if overall.verdict == "short" else "Falls short in places", "short", text
        )
    if label := next(
        (FLAW_LABELS[key] for each in warnings if (key := each.id.partition(":")[0]) in FLAW_LABELS), None
    ):
        return Headline(verdict, label.format(selection.run.words.noun), "warning", text)
    if verdict == "unclear":
        return Headline(verdict, _doubt(selection, overall).capitalize(), verdict, text)
    return (
        Headline(verdict, "Kept, with a warning", "warning", text)
        if warnings
        else (Headline(verdict, "Keeps its promise overall", verdict, text))
    )


def cautions(selection: Selection, is_short: bool) -> list[str]:
    """What must stand beside any verdict of this view."""
    view, found = selection.view, []
    if view.tolerance != (usual := default_tolerance(view.rule.level)):
        found.append(
            f"The tolerance is set to {view.tolerance * 100:.10g} points, not the usual {usual * 100:.10g}, so "
            f"{level_text(view.lowest_acceptable)} passes."
        )
    if biased := [each.column for each in view.filters if follows_outcome(selection.run, each.column)]:
        found.append(
            f"The filter on {biased[0]} picks rows by how they turned out, and even perfect "
            f"{selection.run.words.plural} "
            "cover such rows unevenly."
        )
    elif view.filters and is_short:
        found.append("If this filter was picked for looking bad, a shortfall in it could be luck.")
    return found


def unjudged(selection: Selection, groups: pl.DataFrame) -> list[Finding]:
    unclear = groups.filter(verdict="unclear")
    if not unclear.height:
        return []
    text = f"{unclear.height:,} of {counted(groups.height, 'group')} could not be judged. That is not a pass."
    suspect = _most_suspicious(selection, unclear)
    if suspect:
        text += f" The most suspicious is {_named(suspect)}."
    address = link(selection, "subgroups", by=ALL_AUDITED, show="unclear")
    return [Finding("unjudged", "unjudged", "unclear", text, address, unclear.height)]


def _opening(
    selection: Selection, overall: Overall, short: Sequence[Finding], warnings: Sequence[Finding], subject: str
) -> str:
    promised, bounded = level_text(selection.view.rule.level), overall.n - overall.unbounded
    if not bounded:
        return f"{subject} cannot be judged against their {promised} promise."
    held = f"{percent(overall.bounded_coverage)} of {_rows(selection, overall, bounded)}"
    where = _where([str(finding.brief) for finding in takewhile(lambda finding: finding.brief, short)])
    if overall.verdict == "short":  # only the places that rank before the overall finding are worse than it
        worst = f" They are worst where {where}." if where else ""
        return f"{subject} fall short: they promise {promised} and hold only {held}.{worst}"
    if where:
        doubt = "" if overall.verdict == "meets" else ", which is not shown to keep it"
        return f"{subject} fall short of their {promised} promise where {where}. Overall they hold {held}{doubt}."
    if overall.verdict == "meets":
        return f"{subject} keep their {promised} promise overall: they hold {held}."
    if any(finding.kind in ("unanswered", "unbounded") for finding in warnings):
        return f"{subject} are not shown to keep their {promised} promise, though they hold {held}."
    return (
        f"It is unclear whether these {selection.run.words.plural} keep their {promised} promise: they hold {held}, "
        "and the real share "
        f"could be anywhere from {percent(overall.ci_low)} to {percent(overall.ci_high)}."
    )


def _after_a_fall(selection: Selection, overall: Overall, fall: Any, opening: str | None) -> str:
    lead = (
        f"These {selection.run.words.plural} no longer keep their {level_text(selection.view.rule.level)} promise: "
        f"{fall.brief}"
    )
    if opening:
        return f"{lead} {opening}"
    held = f"{percent(overall.bounded_coverage)} of {_rows(selection, overall, overall.n - overall.unbounded)}"
    return f"{lead} Over all dates they hold {held}."


def _rows(selection: Selection, overall: Overall, count: int) -> str:
    view, kind = selection.view, selection.source.row_names()["audited"]
    words = ["filtered"] * bool(view.filters) + ["bounded"] * bool(overall.unbounded)
    return counted(
        count, " ".join(filter(None, [*words, "held-out and out-of-fold" if view.out_of_fold else kind, "row"]))
    )


def _where(places: Sequence[str]) -> str:
    named = places[: MOST_NAMED if len("".join(places[:MOST_NAMED])) <= LONGEST_NAMING else 1]
    others = f", and in {counted(len(places) - len(named), 'other place')}" if len(places) > len(named) else ""
    return ", and where ".join(named) + others


def _doubt(selection: Selection, overall: Overall) -> str:
    if overall.ci_high - overall.ci_low < 2 * selection.view.tolerance:
        return "too close to call"
    return "too few rows to tell" if overall.n_effective > overall.n / 2 else "too little evidence to tell"


def _groups_sentence(selection: Selection, groups: pl.DataFrame) -> str:
    unclear = groups.filter(verdict="unclear")
    if not unclear.height:
        return (
            f"It holds in all {groups.height:,} groups that were checked."
            if groups[1:].height
            else "It holds in the one group that was checked."
        )
    suspect = _most_suspicious(selection, unclear)
    named = f"; the most suspicious is {_named(suspect)}" if suspect and suspect["p_value"] < WORTH_A_HEADLINE else ""
    return f"{unclear.height:,} of {counted(groups.height, 'group')} could not be judged{named}."


def _most_suspicious(selection: Selection, unclear: pl.DataFrame) -> Figures | None:
    """One miss says nothing, however small its group."""
    named = unclear.filter(pl.col("n") >= selection.run.about.smallest_group, pl.col("n") - pl.col("covered") > 1)
    under = named.filter(pl.col("bounded_coverage") < selection.view.rule.level, pl.col("unbounded") < pl.col("n"))
    return next(iter(under.sort("p_value", "coverage", maintain_order=True).head(1).to_dicts()), None)


def _named(group: Figures) -> str:
    return f"where {is_among(group['column'], [group['group']])} ({percent(group['coverage'])} of {group['n']:,})"
