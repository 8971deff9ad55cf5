"""A comparison in words, and as the document that `compare --json` prints."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from coverlens.engine.audit.headline import cautions
from coverlens.engine.audit.policy import MATERIAL_SHARE
from coverlens.engine.comparing.changes import RISK
from coverlens.engine.comparing.comparison import ONLY_IN, Comparison
from coverlens.engine.core.filter import describe_all
from coverlens.engine.core.names import column_key
from coverlens.engine.core.text import amount, counted, is_among, level_text, listed, percent
from coverlens.engine.core.words import SETS

OPENINGS = {"better": "B is better than A.", "worse": "B is worse than A.", "same": "B is not clearly better or worse."}


def document(comparison: Comparison) -> dict[str, Any]:
    a, b = comparison.sides
    return {
        "verdict": comparison.verdict,
        "headline": headline(comparison),
        "runs": {"a": a.run.id, "b": b.run.id},
        "levels": {"a": a.view.rule.level, "b": b.view.rule.level},
        "paired": comparison.paired,
        "a": comparison.overall[0],
        "b": comparison.overall[1],
        **{key: comparison.all_rows[key] for key in ("p_value", "score_change", "score_p_value")},
        "groups": comparison.groups.to_dicts(),
        "not_compared": [{"column": name, "reason": reason} for name, reason in comparison.not_compared.items()],
        "notes": notes(comparison),
    }


def headline(comparison: Comparison) -> str:
    sentences = [*_unlike(comparison), OPENINGS[comparison.verdict], *_lone(comparison), *_overall(comparison)]
    return " ".join([*sentences, _groups(comparison)])


def notes(comparison: Comparison) -> list[str]:
    """How the runs were compared, and what was not."""
    b = comparison.sides[1]
    found = ["The runs hold different rows, so they are compared as separate samples."]
    if comparison.paired:
        count = comparison.all_rows["n_a"]
        found = [f"The runs share {counted(count, 'row')}, and each of those is compared with itself."]
    if comparison.set_apart:
        found.append("Groups are compared without the rows of a short group that only one run has.")
    if b.view.filters:
        found.append(f"Only rows where {describe_all(b.view.filters)} count.")
    found += [f"“{name}” could not be compared: {reason}." for name, reason in comparison.not_compared.items()]
    return found + cautions(b, comparison.verdict == "worse")


def score_sentence(comparison: Comparison) -> str:
    rows = comparison.all_rows
    size = rows["score_change"]
    change = f"{amount(1 + size)} times as high" if size >= 1 else f"{size:+.1%}"
    luck = ", which could be luck" if rows["score_p_value"] > RISK and size else ""
    words = comparison.sides[0].run.words
    earned = " That is not held against it, since it covers rows that were short." * (
        comparison.size_is_earned and size > 0
    )
    scores = [amount(rows[f"{words.score}_{side}"]) for side in "ab"]
    return (
        f"The {words.noun} score, where lower is better, went from {scores[0]} to {scores[1]} ({change}{luck}).{earned}"
    )


def _unlike(comparison: Comparison) -> Iterator[str]:
    a, b = comparison.sides
    targets = a.run.about.target, b.run.about.target
    levels = level_text(a.view.rule.level), level_text(b.view.rule.level)
    own = level_text(a.run.about.level), level_text(b.run.about.level)
    if not comparison.paired and column_key(targets[0]) != column_key(targets[1]):
        yield f"A predicts “{targets[0]}” and B “{targets[1]}”, so only their coverage is compared."
    if levels[0] != levels[1]:
        yield f"A promises {levels[0]} and B {levels[1]}, so each is only held to its own promise."
    elif own[0] != own[1]:
        yield f"A was made for {own[0]} and B for {own[1]}; both are judged at {levels[0]}."
    if a.view.rule.calibrate != b.view.rule.calibrate:
        first, second = (
            f"by “{name}”" if name else "as a whole" for name in (a.view.rule.calibrate, b.view.rule.calibrate)
        )
        yield f"A is calibrated {first}, and B {second}."


def _lone(comparison: Comparison) -> Iterator[str]:
    for letter, change in reversed(list(zip("ab", ONLY_IN, strict=True))):
        short = comparison.groups.filter(pl.col(f"verdict_{letter}") == "short", change=change).to_dicts()
        places = [f"{is_among(row['column'], [row['group']])} ({percent(row[f'coverage_{letter}'])})" for row in short]
        if places:
            yield f"Only {letter.upper()} has rows where {listed(places, 'or', most=3)}, and they fall short."


def _overall(comparison: Comparison) -> Iterator[str]:
    (a, b), words = comparison.overall, comparison.sides[0].run.words
    luck = ", which could be luck" if comparison.all_rows["p_value"] > RISK and a["coverage"] != b["coverage"] else ""
    yield f"Coverage went from {percent(a['coverage'])} to {percent(b['coverage'])}{luck}."
    if comparison.scores_compare and None not in (a[words.score], b[words.score]):
        yield score_sentence(comparison)
    if a.get("mean_size") is not None:
        yield f"Mean size went from {amount(a['mean_size'])} to {amount(b['mean_size'])}."
    if None not in (a.get("brier"), b.get("brier")) and amount(a["brier"]) != amount(b["brier"]):
        yield f"The Brier score went from {amount(a['brier'])} to {amount(b['brier'])}."
    if abs(lost := comparison.lost_answers) > MATERIAL_SHARE:
        yield (
            f"{'B' if lost > 0 else 'A'} gives no {'set' if words is SETS else 'finite interval'} to "
            f"{abs(lost):.0%} more of its rows."
        )


def _groups(comparison: Comparison) -> str:
    changes = comparison.groups["change"]
    better, worse, lone = (int(changes.is_in(words).sum()) for words in (["better"], ["worse"], ONLY_IN))
    compared = counted(len(changes) - lone, "shared group")
    if len(changes) == lone:
        text = "No group could be compared"
    elif better or worse:
        text = f"Of {compared}, {better or 'none'} got clearly better and {worse or 'none'} worse"
    else:
        text = f"Of {compared}, none clearly changed"
    if skipped := [f"“{name}”" for name in comparison.not_compared]:
        text += f"; {listed(skipped, most=3)} could not be matched"
    return f"{text}."
