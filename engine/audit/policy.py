"""The rules that `check` gates on, and their thresholds. docs/own-model.md describes them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from coverlens.engine.audit.acceptance import Acceptance
from coverlens.engine.audit.results import Overall, Summary
from coverlens.engine.core.flags import Flag
from coverlens.engine.core.spec import Settings, Texts
from coverlens.engine.core.text import amount, percent
from coverlens.engine.core.words import Words

MATERIAL_SHARE = 0.05
# The constant interval is fitted with hindsight, so a sound model with nothing to learn from scores a little under it.
LEAST_SKILL = -0.1
SKILL_RISK = 0.025
SMALLEST_SCORE_CHANGE = 0.01


class Policy(Settings):
    tolerance: float | None = None
    allow_short: bool = False
    allow_unclear: bool = True
    max_unanswered: float = Field(default=MATERIAL_SHARE, ge=0, le=1)
    min_skill: float = Field(default=LEAST_SKILL, lt=1)
    against: Annotated[str | None, Flag("Fail if the score is clearly worse than this run's.", "OLD")] = None
    max_score_increase: float = Field(default=SMALLEST_SCORE_CHANGE, ge=0)
    require: Annotated[Texts, Flag("Fail unless each group of this column meets.", "COL")] = ()


@dataclass(frozen=True)
class RuleResult:
    rule: str
    passed: bool
    text: str
    model: str | None = None

    def __str__(self) -> str:
        return f"{'pass' if self.passed else 'FAIL'}  {f'{self.model}, ' if self.model else ''}{self.rule}: {self.text}"


def is_worse_than_no_model(overall: Overall, least: float = LEAST_SKILL) -> bool:
    """Under 0, the shortfall must also be more than luck."""
    skill = overall.skill
    return skill is not None and skill < least and (least > 0 or overall.no_skill_p_value <= SKILL_RISK)


def summary_rules(summary: Summary, policy: Policy, accepted: Mapping[str, Acceptance]) -> list[RuleResult]:
    """The rules that a summary alone settles."""
    overall = summary.overall
    lacking = [kind for kind in ("unanswered", "unbounded") if getattr(overall, kind)]
    return [
        _coverage(summary, policy, accepted),
        _excused(_answered(overall, policy, summary.words), lacking, accepted),
        _excused(_skill(overall, policy, summary.words), ["too-wide"], accepted),
        *_chances(summary, accepted),
    ]


def _chances(summary: Summary, accepted: Mapping[str, Acceptance]) -> list[RuleResult]:
    """Only imported probabilities are a promise of their own."""
    off = [each for each in summary.findings if each.kind == "chances" and each.tone == "warning"]
    results = [_excused(RuleResult("chances", False, each.text), [each.id], accepted) for each in off]
    return sorted(results, key=lambda result: result.passed)[:1]


def _excused(result: RuleResult, findings: list[str], accepted: Mapping[str, Acceptance]) -> RuleResult:
    entries = [accepted[finding] for finding in findings if finding in accepted]
    if result.passed or not entries:
        return result
    passed = len(entries) == len(findings) and all(each.holds for each in entries)
    return RuleResult(result.rule, passed, " ".join([result.text, *(each.text for each in entries)]))


def _coverage(summary: Summary, policy: Policy, accepted: Mapping[str, Acceptance]) -> RuleResult:
    if summary.verdict == "short":
        short = [finding for finding in summary.findings if finding.tone == "short"]
        results = [_excused(RuleResult("not-short", False, each.text), [each.id], accepted) for each in short]
        if failed := next((result for result in results if not result.passed), None):
            return RuleResult(
                "not-short", policy.allow_short, failed.text + " The policy allows that." * policy.allow_short
            )
        if summary.overall.verdict != "unclear" or policy.allow_unclear:
            return RuleResult("not-short", True, " ".join(result.text for result in results))
        return RuleResult(
            "not-short", False, "Every shortfall is accepted, but the promise is not shown to hold overall."
        )
    if summary.verdict == "unclear":
        text = "Nothing is shown to fall short, but the verdict is unclear: the promise is not shown to hold either."
        return RuleResult("not-short", policy.allow_unclear, text)
    return RuleResult("not-short", True, "The promise holds overall, and nothing is shown to fall short.")


def _answered(overall: Overall, policy: Policy, words: Words) -> RuleResult:
    total = overall.n + overall.unanswered
    shares = {f"no {words.noun}": overall.unanswered / total, "an infinite bound": overall.unbounded / total}
    if not any(shares.values()):
        return RuleResult("answered", True, f"Every row with a true value has {words.one}.")
    lacking = " and ".join(f"{percent(share)} of rows have {what}" for what, share in shares.items() if share)
    text = f"{lacking}; at most {percent(policy.max_unanswered)} may."
    return RuleResult("answered", sum(shares.values()) <= policy.max_unanswered, text)


def _skill(overall: Overall, policy: Policy, words: Words) -> RuleResult:
    if (skill := overall.skill) is None:
        return RuleResult("better-than-no-model", True, "There is no finite score to set against a fixed interval's.")
    passed = not is_worse_than_no_model(overall, policy.min_skill)
    change = (
        f"{amount(1 - skill)} times" if skill <= -1 else f"{percent(abs(skill))} {'under' if skill > 0 else 'over'}"
    )
    excuse = ", which is not clearly worse" if passed and skill < 0 else ""
    return RuleResult("better-than-no-model", passed, f"The score is {change} that of one fixed {words.noun}{excuse}.")
