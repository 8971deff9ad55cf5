"""A filter on one column, and its English. runs/filters.py finds its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from coverlens.engine.core.text import is_among, readable


@dataclass(frozen=True)
class Filter:
    """Rows whose value is one of `values`, if any are given, and within the closed range."""

    column: str
    values: tuple[str, ...] = ()
    low: str | None = None
    high: str | None = None

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Filter":
        return cls(stored["column"], tuple(stored["values"]), stored.get("low"), stored.get("high"))

    def describe(self) -> str:
        low, high = (end and _pretty(end) for end in (self.low, self.high))
        span = f"at least {low}" if not high else f"at most {high}" if not low else f"{low} to {high}"
        parts = [is_among(self.column, self.values)] if self.values else []
        if low or high:
            parts.append(f"{self.column} is {low if low == high else span}")
        return " and ".join(parts)


def describe_all(filters: Sequence[Filter]) -> str:
    return " and ".join(condition.describe() for condition in filters)


def _pretty(text: str) -> str:
    try:
        return readable(float(text))
    except ValueError:
        return text
