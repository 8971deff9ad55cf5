"""The names of verdicts and methods, for the pages, the report and the command line."""

from typing import Any

from engine.text import listed, percent

VERDICT_WORDS = {"meets": "Meets", "short": "Short", "unclear": "Too few rows to tell", None: "No verdict"}
METHOD_NAMES = {
    "cv-plus": "CV+",
    "pooled": "Pooled",
    "split-cqr": "Split CQR",
    "split-residual": "Split residual",
    "uncalibrated": "Uncalibrated",
    "imported": "Imported",
}
METHOD_PROMISES = {
    "cv-plus": "Uses every fold's models and errors. Proved to miss at most about twice the promised share, and in "
    "practice meets the level or does better.",
    "pooled": "The folds' median bounds, moved out by one margin. Usually tighter than CV+, with nothing proved.",
    "split-cqr": "One fold's quantile models, corrected by that fold's errors. Proved to meet the level on average.",
    "split-residual": "A point prediction, plus or minus one constant. Proved to meet the level on average, but "
    "blind to which rows are hard.",
    "uncalibrated": "The models' own bounds, as fitted for the run's level, with no correction and no promise.",
    "imported": "Made elsewhere, and audited as given.",
}


def figure_with_bar(stats: dict[str, Any]) -> str:
    return f"{percent(stats['coverage'])} ({percent(stats['ci_low'])} to {percent(stats['ci_high'])})"


def with_included(finding: dict[str, Any]) -> str:
    return " ".join(filter(None, [finding["text"], included(finding)]))


def included(finding: dict[str, Any]) -> str | None:
    """Names what is shown under a finding."""
    places = [each["brief"] for each in finding["includes"]]
    opening = "That includes" if finding["kind"] == "overall" else "These rows also account for"
    return f"{opening} the shortfall where {listed(places, most=4)}." if places else None
