"""Whether a finding that a reviewer accepted is still the one that they accepted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from coverlens.engine.audit.results import Finding, Summary
from coverlens.engine.core.filter import Filter
from coverlens.engine.core.text import percent
from coverlens.engine.store.reviews import Review

CLEARLY = 1.96
SKILL_TOLERANCE = 0.1
FAILING_FLAWS = ("unanswered", "unbounded", "too-wide")


@dataclass(frozen=True)
class Acceptance:
    holds: bool
    text: str


def can_fail(finding: Finding) -> bool:
    return finding.figure is not None and (
        finding.tone == "short" or finding.id in FAILING_FLAWS or (finding.kind, finding.tone) == ("chances", "warning")
    )


def acceptable(summary: Summary) -> list[Finding]:
    return [each for finding in summary.findings for each in finding.with_included() if can_fail(each)]


def acceptances(
    summary: Summary, reviews: Sequence[Review], lies_within: Callable[[Finding, Finding], bool]
) -> dict[str, Acceptance]:
    """By finding. The latest entry counts. A weak spot's edges move from run to run, so it is known by its rows."""
    found = {}
    for review in reviews:
        filters = [*map(Filter.from_dict, review.figures["filters"])]
        if not review.finding or (review.figures["model"], review.figures["level"], filters) != (
            summary.model,
            summary.level,
            [*summary.filters],
        ):
            continue
        for old in Finding.from_json(review.finding).with_included():
            for new in acceptable(summary):
                if new.id == old.id or (new.kind == old.kind == "weak-spot" and lies_within(new, old)):
                    found[new.id] = _judged(review, old, new, summary.tolerance)
    return found


def _judged(review: Review, old: Finding, new: Finding, tolerance: float) -> Acceptance:
    if not review.is_in_force:
        return Acceptance(False, f"Its acceptance by {review.signature} ended on {review.until}.")
    if is_clearly_worse(old, new, tolerance):
        then = f"at {percent(old.figure)}" if old.weight and old.kind != "chances" else "earlier"
        return Acceptance(False, f"It is clearly worse than when {review.signature} accepted it, {then}.")
    return Acceptance(True, f"Accepted by {review.signature} until {review.until}: {review.text}")


def is_clearly_worse(old: Finding, new: Finding, tolerance: float) -> bool:
    """By more than the tolerance, and more than the luck of both samples."""
    before, after = old.figure or 0, new.figure or 0
    if not (old.weight and new.weight):
        return before - after > SKILL_TOLERANCE * (1 - before)
    luck = math.sqrt(before * (1 - before) / old.weight + after * (1 - after) / new.weight)
    return before - after > max(tolerance, CLEARLY * luck)
