"""The names of verdicts and methods, for every interface."""

from collections.abc import Sequence
from typing import Any

from coverlens.engine.core.text import amount, counted, listed, percent

LUCK = 0.05
VERDICT_WORDS = {"meets": "Meets", "short": "Short", "unclear": "Too few rows to tell", None: "No verdict"}
METHOD_NAMES = {
    "cv-plus": "CV+",
    "pooled": "Pooled",
    "split-cqr": "Split CQR",
    "split-residual": "Split residual",
    "uncalibrated": "Uncalibrated",
    "lac": "LAC",
    "aps": "APS",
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
    "lac": "Holds each class whose probability is high enough. The smallest sets on average, but hard rows are covered "
    "less than easy ones, and a set may be empty.",
    "aps": "Adds classes, the likeliest first, until they hold enough probability. Larger, seldom empty, and more even "
    "across easy and hard rows.",
    "imported": "Made elsewhere, and audited as given.",
    "mended": "Another run's answers, moved by margins that were learned without the true value that each "
    "is judged on.",
}


def choice_of_model(models: Sequence[dict[str, Any]]) -> str:
    """Which to use, and whether its lead is more than luck. The best comes first."""
    best, others = models[0], [each for each in models[1:] if each["behind"] is not None]
    name, holding = best["model"], ""
    if best["verdict"] == "short":
        holding = f" But its intervals fall short, covering {percent(best['coverage'])}."
    if not others:
        reason = (
            "No other model on view shares enough forecasts with it" if models[1:] else "It is the only model on view"
        )
        return f"{name} has a weighted interval score of {amount(best['wis'])}. {reason}.{holding}"
    second = others[0]
    lead = f"{percent(second['behind'] / (1 + second['behind']))} better than {second['model']}"
    shared = f"on the {counted(best['shared_n'], 'forecast')} that {'they' if others[1:] else 'the two'} share"
    if close := [each["model"] for each in others if each["p_value"] > LUCK]:
        doubt = "that" if close == [second["model"]] else f"its lead over {listed(close)}"
        return f"No model is clearly best. {name} scores {lead} {shared}, but {doubt} could be luck.{holding}"
    return (
        f"{'The best is' if holding else 'Use'} {name}: it scores {lead} {shared}, and its lead is more than "
        f"luck.{holding}"
    )


def model_line(model: dict[str, Any]) -> str:
    held = f", {percent(model['coverage'])} covered, {model['verdict']} overall" if model["verdict"] else ""
    return f"{model['model']}: score {amount(model['wis'])} on its own {counted(model['n'], 'forecast')}{held}."


def figure_with_bar(stats: dict[str, Any]) -> str:
    return f"{percent(stats['coverage'])} ({percent(stats['ci_low'])} to {percent(stats['ci_high'])})"
