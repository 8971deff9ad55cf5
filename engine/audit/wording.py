"""The names of verdicts and methods, for every interface."""

from typing import Any

from coverlens.engine.core.text import percent

VERDICT_WORDS = {"meets": "Meets", "short": "Short", "unclear": "Too few rows to tell", None: "No verdict"}
METHOD_NAMES = {
    "cv-plus": "CV+",
    "pooled": "Pooled",
    "split-cqr": "Split CQR",
    "split-residual": "Split residual",
    "uncalibrated": "Uncalibrated",
    "imported": "Imported",
    "mended": "Mended",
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
    "mended": "Another run's intervals, moved by margins that were learned on rows other than those audited here.",
}


def figure_with_bar(stats: dict[str, Any]) -> str:
    return f"{percent(stats['coverage'])} ({percent(stats['ci_low'])} to {percent(stats['ci_high'])})"
