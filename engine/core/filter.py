"""A filter on one column, and its English. runs/filters.py finds its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coverlens.engine.core.text import is_among, readable

RANKINGS = {
    "(predicted value)": "predicted",
    "(interval width)": "width",
    "(confidence)": "confidence",
    "(set size)": "size",
}
OUTCOME = "(outcome)"
"""These filter by the answers on view, as others do by a column."""
MOST_NAMED = 6


@dataclass(frozen=True)
class Filter:
    """Rows whose value is one of `values`, if any are given, and within the closed range."""

    column: str
    values: tuple[str, ...] = ()
    low: str | None = None
    high: str | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Filter:
        return cls(stored["column"], tuple(stored["values"]), stored.get("low"), stored.get("high"))

    def describe(self, in_full: bool = False) -> str:
        is_derived = self.column in (*RANKINGS, OUTCOME)
        name = self.column.strip("()") if is_derived else self.column
        low, high = (end and _pretty(end, 4 if is_derived else 12) for end in (self.low, self.high))
        span = f"at least {low}" if not high else f"at most {high}" if not low else f"{low} to {high}"
        parts = [is_among(name, self.values, len(self.values) if in_full else MOST_NAMED)] if self.values else []
        if low or high:
            parts.append(f"{name} is {low if low == high else span}")
        return " and ".join(parts)


def describe_all(filters: Sequence[Filter], in_full: bool = False) -> str:
    return " and ".join(condition.describe(in_full) for condition in filters)


def spelt_out(filters: Sequence[Filter]) -> str | None:
    """Those with more values than a sentence names, in full."""
    return describe_all([each for each in filters if len(each.values) > MOST_NAMED], in_full=True) or None


def _pretty(text: str, digits: int) -> str:
    try:
        return readable(float(text), digits)
    except ValueError:
        return text
