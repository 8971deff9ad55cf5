"""An audit's summary in plain words, once, for the pages, the report and the command line."""

from dataclasses import dataclass, field
from typing import Any

from engine.text import counted, is_among, level_text, listed, percent

Summary = dict[str, Any]

VERDICT_WORDS = {"meets": "Meets", "short": "Short", "unclear": "Too few rows to tell", None: "No verdict"}
DECILE_NAMES = {"predicted": "predicted value", "width": "interval width", "actual": "actual value"}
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
MOST_NAMED = 2
TWIN_ROWS = 100
LONGEST_NAMING = 100
OVER_COVERAGE = 0.3  # of α


@dataclass(frozen=True)
class Finding:
    tone: str
    """A verdict, "warning" or "note"."""
    text: str
    page: str = ""
    conditions: list[dict[str, Any]] = field(default_factory=list)
    query: dict[str, str] = field(default_factory=dict)


def figure_with_bar(stats: dict[str, Any]) -> str:
    return f"{percent(stats['coverage'])} ({percent(stats['ci_low'])} to {percent(stats['ci_high'])})"


def miss_side(stats: dict[str, Any]) -> str:
    below, above = stats["below"], stats["above"]
    if below > 2 * above:
        return "true values mostly fall below the interval"
    return "true values mostly fall above the interval" if above > 2 * below else "true values escape on both sides"


def verdict_label(verdict: str | None, overall: str | None) -> str:
    """For a whole run, given its top verdict and that of its overall figure."""
    if verdict == "short":
        return "Falls short" if overall == "short" else "Falls short in places"
    return "Keeps its promise" if verdict == "meets" else VERDICT_WORDS[verdict]


def headline(summary: Summary) -> str:
    overall, promised = summary["overall"], level_text(summary["level"])
    these = "the intervals for these rows" if summary["filters"] else "these intervals"
    held = f"they promise to hold {promised} of true values and hold {percent(overall['coverage'])}"
    places = _places_to_name(summary)
    named = places[: MOST_NAMED if len("".join(places[:MOST_NAMED])) <= LONGEST_NAMING else 1]
    where = ", or where ".join(named)
    if len(places) > len(named):
        where += f", or in {counted(len(places) - len(named), 'other place')}"
    if overall["verdict"] == "short":
        return (
            f"Do not trust {these}: they promise to hold {promised} of true values but hold "
            f"only {percent(overall['coverage'])}."
        )
    if overall["verdict"] == "meets":
        opening = f"You can trust {these}"
        return f"{opening} overall, but not where {where}." if places else f"{opening}: {held}."
    is_precise = overall["ci_high"] - overall["ci_low"] < 2 * summary["tolerance"]
    doubt = "it is too close to call" if is_precise else "there are too few rows to tell"
    if places:
        return f"Do not trust {these} where {where}. Overall, {doubt}."
    return (
        f"{doubt.capitalize()}: {these} promise to hold {promised} of true values, and their real share "
        f"could be anywhere from {percent(overall['ci_low'])} to {percent(overall['ci_high'])}."
    )


def _places_to_name(summary: Summary) -> list[str]:
    """A weak spot that lies inside a short group adds nothing to a headline."""
    places = short_places(summary)
    groups = [place["description"] for place in places if "group" in place]
    return [
        place["description"]
        for place in places
        if "group" in place or not any(f" and {group} and " in f" and {place['description']} and " for group in groups)
    ]


def short_places(summary: Summary) -> list[dict[str, Any]]:
    """Short groups and confirmed weak spots, each once, with the strongest evidence first."""
    groups = [
        group
        | {"description": is_among(group["column"], [group["group"]])}
        | {"conditions": [{"column": group["column"], "values": [group["group"]]}]}
        for group in summary["groups"]
        if group["verdict"] == "short"
    ]
    places = {place["description"]: place for place in [*summary["weak_spots"], *groups]}
    first_column: dict[tuple[Any, ...], str] = {}
    for group in groups:  # two columns that say the same thing, such as a code and its name, give one finding
        figures = group["n"], group["below"], group["above"]
        if first_column.setdefault(figures, group["column"]) != group["column"] and group["n"] >= TWIN_ROWS:
            del places[group["description"]]
    return sorted(places.values(), key=lambda place: place["p_value"])


def findings(summary: Summary) -> list[Finding]:
    found = [
        Finding("warning", f"A feature may give the target away: {leak}. If it is not known in advance, drop it.")
        for leak in summary["data"]["leaks"]
    ]
    for place in short_places(summary):
        rows = counted(place["n"], "row" if "group" in place else "confirming row")
        text = f"Where {place['description']}, {percent(place['coverage'])} of {rows} are covered; {miss_side(place)}."
        found.append(Finding("short", text, conditions=place["conditions"]))
    for kind in ("predicted", "width"):
        if short := [d["range"] for d in summary["deciles"] if d["by"] == kind and d["verdict"] == "short"]:
            text = f"Coverage is short where the {DECILE_NAMES[kind]} is {listed(short, 'or', most=4)}."
            found.append(Finding("short", text, "deciles"))
    return found + _cautions(summary)


def _cautions(summary: Summary) -> list[Finding]:
    overall, groups, level = summary["overall"], summary["groups"], summary["level"]
    found = []
    if unclear := [group for group in groups if group["verdict"] == "unclear"]:
        text = f"{len(unclear):,} of {counted(len(groups), 'group')} had too few rows to tell. That is not a pass."
        found.append(Finding("unclear", text, "subgroups", query={"by": unclear[0]["column"], "show": "unclear"}))
    if overall["ci_low"] > level + OVER_COVERAGE * (1 - level):
        text = f"Coverage is {percent(overall['coverage'])}, well over the promise: narrower intervals might do."
        found.append(Finding("note", text, "widths" if summary["method"] == "imported" else "methods"))
    if overall["repaired"] and summary["method"] != "imported":
        text = f"{counted(overall['repaired'], 'interval')} came out empty, and shrank to a single value."
        found.append(Finding("note", text, "rows", query={"sort": "width"}))
    return found
