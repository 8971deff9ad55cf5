"""Which inputs of an exact formula were computed from its target, or are parts of it."""

from collections.abc import Mapping

import numpy as np

from coverlens.engine.leaks.formulas import Formula
from coverlens.engine.leaks.rounding import Written
from coverlens.engine.reading.usefulness import name_words

DIFFERENCE_WORDS = {"profit", "margin", "net", "gain", "change", "diff", "difference", "delta", "growth", "surplus"}
DIFFERENCE_WORDS |= {"error", "err", "residual", "resid"}
RESULT_WORDS = {"per", "ratio", "rate", "pct", "percent", "share", "avg", "average", "unit", "log", "total", "revenue"}
EARLIER_WORDS = {"lag", "lagged", "prev", "previous", "prior", "last", "past", "forecast", "pred", "predicted"}


def by_suspicion(
    formula: Formula, columns: Mapping[str, Written], target: str, head_start: Mapping[str, float]
) -> list[str]:
    """The formula's inputs among `columns`, the likeliest first. Each clue is a vote on top of the head start."""
    names = [name for name in formula.weights if name in columns]
    unrounded = [name for name in names if _is_unrounded(columns[name])]
    computed_last = [formula.rounded] if formula.rounded else unrounded

    def votes(name: str) -> float:
        words = _words(name)
        is_named = "/" in name or words & (DIFFERENCE_WORDS | RESULT_WORDS) or set() < _words(target) <= words
        is_difference = formula.shape == "sum" and np.nanmin(columns[name].values) < 0
        clues = [name in computed_last, formula.weights[name] > 0, is_difference]
        return head_start[name] + sum(map(bool, clues)) + (-1.5 if words & EARLIER_WORDS else 1.5 * bool(is_named))

    return sorted(names, key=lambda name: -votes(name))


def is_total(formula: Formula, columns: Mapping[str, Written]) -> bool:
    """Whether the target just adds up or averages amounts, each of which then holds a part of the outcome."""
    weights = np.array(list(formula.weights.values()))
    return (
        formula.shape == "sum"
        and not formula.constant
        and bool(weights.min() > 0.98 * weights.max() > 0)
        and all(name in columns and np.nanquantile(columns[name].values, 0.02) >= 0 for name in formula.weights)
        and not any(_words(name) & (DIFFERENCE_WORDS | EARLIER_WORDS) for name in formula.weights)
    )


def _words(name: str) -> set[str]:
    return {word.rstrip("0123456789") or word for word in name_words(name)}


def _is_unrounded(column: Written) -> bool:
    known = column.values[np.isfinite(column.values)]
    return not column.rounding.any() and len(np.unique(known)) > len(known) / 2
