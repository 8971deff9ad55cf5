"""How numbers and lists are written, everywhere."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

NO_VALUE = "–"
MISSING = "(missing)"
YEARS = range(1800, 2200)
LONGEST_QUOTE = 60
DECILE_NAMES = {
    "predicted": "predicted value",
    "width": "interval width",
    "actual": "actual value",
    "confidence": "confidence",
    "size": "set size",
}


def percent(share: float | None) -> str:
    return NO_VALUE if share is None else f"{share:.1%}"


def rough_share(share: float) -> str:
    """In whole percent, but never rounded to none or all."""
    return "under 1%" if 0 < share < 0.01 else "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def level_text(level: float) -> str:
    return f"{level * 100:.10g}%"


def amount(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, and every digit before the decimal point."""
    if value is None or math.isnan(value):
        return NO_VALUE
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if value and not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value)))) if value else 0
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def exact(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def readable(value: float, digits: int = 12) -> str:
    """A value from the data. What may be a year gets no separator."""
    return exact(value) if float(value).is_integer() and int(value) in YEARS else amount(value, digits)


def read_number(text: str) -> float:
    """As these functions write one, such as 100,000 or −3. A % is ignored, and any other text gives NaN."""
    text = text.strip().replace("−", "-").removesuffix("%")
    try:
        return float(text.replace(",", "") if re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", text) else text)
    except ValueError:
        return math.nan


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Sequence[str], last: str = "and", most: int = 6) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else list(items)
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)


def is_among(column: str, labels: Sequence[str], most: int = 6) -> str:
    return f"{column} is {listed(['missing' if label == MISSING else label for label in labels], 'or', most)}"


def miss_side(figures: Mapping[str, Any]) -> str:
    if figures.get("empty") is not None:
        empty, wrong = figures["empty"], figures["wrong"]
        if empty > 2 * wrong:
            return "most misses are empty sets"
        return (
            "most misses name other classes"
            if wrong > 2 * empty
            else "some sets are empty, and some name other classes"
        )
    below, above = figures["below"], figures["above"]
    if below > 2 * above:
        return "true values mostly fall below the interval"
    return "true values mostly fall above the interval" if above > 2 * below else "true values escape on both sides"


def quoted(text: object) -> str:
    shown = " ".join(str(text).split())
    return f"“{shown}”" if len(shown) <= LONGEST_QUOTE else f"“{shown[: LONGEST_QUOTE - 1]}…”"


def listed_names(names: Sequence[str], most: int = 6) -> str:
    return listed([quoted(name) for name in names], most=most)
