"""The rules that `check` gates on, and their thresholds. docs/own-model.md describes them."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from engine.spec import Settings
from engine.text import amount, percent

Summary = dict[str, Any]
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
    against: str | None = None
    max_score_increase: float = Field(default=SMALLEST_SCORE_CHANGE, ge=0)
    require: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    rule: str
    passed: bool
    text: str


def is_worse_than_no_model(overall: dict[str, Any], least: float = LEAST_SKILL) -> bool:
    """Under 0, the shortfall must also be more than luck."""
    skill = overall["skill"]
    return skill is not None and skill < least and (least > 0 or overall["no_skill_p_value"] <= SKILL_RISK)


def summary_rules(summary: Summary, policy: Policy) -> list[Result]:
    """The rules that a summary alone settles."""
    overall = summary["overall"]
    return [_coverage(summary, policy), _answered(overall, policy), _skill(overall, policy)]


def _coverage(summary: Summary, policy: Policy) -> Result:
    if summary["verdict"] == "short":
        first = next(finding["text"] for finding in summary["findings"] if finding["tone"] == "short")
        return Result("not-short", policy.allow_short, first + " The policy allows that." * policy.allow_short)
    if summary["verdict"] == "unclear":
        text = "Nothing is shown to fall short, but the verdict is unclear: the promise is not shown to hold either."
        return Result("not-short", policy.allow_unclear, text)
    return Result("not-short", True, "The promise holds overall, and nothing is shown to fall short.")


def _answered(overall: dict[str, Any], policy: Policy) -> Result:
    total = overall["n"] + overall["unanswered"]
    shares = {"no interval": overall["unanswered"] / total, "an infinite bound": overall["unbounded"] / total}
    if not any(shares.values()):
        return Result("answered", True, "Every row with a true value has an interval.")
    lacking = " and ".join(f"{percent(share)} of rows have {what}" for what, share in shares.items() if share)
    text = f"{lacking}; at most {percent(policy.max_unanswered)} may."
    return Result("answered", sum(shares.values()) <= policy.max_unanswered, text)


def _skill(overall: dict[str, Any], policy: Policy) -> Result:
    if (skill := overall["skill"]) is None:
        return Result("better-than-no-model", True, "There is no finite score to set against a fixed interval's.")
    passed = not is_worse_than_no_model(overall, policy.min_skill)
    change = (
        f"{amount(1 - skill)} times" if skill <= -1 else f"{percent(abs(skill))} {'under' if skill > 0 else 'over'}"
    )
    excuse = ", which is not clearly worse" if passed and skill < 0 else ""
    return Result("better-than-no-model", passed, f"The score is {change} that of one fixed interval{excuse}.")
