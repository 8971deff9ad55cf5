"""Whether the level that was asked for is the one that the bounds were made for."""

import math
import re
from dataclasses import dataclass

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import level_text, percent, quoted

LARGEST_ALPHA = 0.25
CUSTOMARY_PERCENTS = {*range(10, 100, 5), 66, 67, 68, 68.3, 89, 94, 95.4, 96, 97, 97.5, 98, 99, 99.5, 99.7, 99.9}
INTERVAL_WORDS = {"%", "pct", "percent", "ci", "pi", "hdi", "hpd", "cri", "conf", "confidence", "level", "interval"}
BOUND_WORDS = {"l", "lo", "low", "lower", "lwr", "lb", "lcl", "u", "hi", "high", "up", "upper", "upr", "ub", "ucl"}
BOUND_WORDS |= {"bound", "limit"}
QUANTILE_WORDS = {"q", "p", "%", "pct", "th", "quantile", "percentile", "perc", "tau"}
COUNTED_WORDS = {"d", "day", "days", "h", "hour", "hours", "m", "min", "week", "weeks", "horizon", "step", "lag"}
COUNTED_WORDS |= {"model", "run", "fold", "seed", "store", "age"}
# An underscore stands for the decimal point in 0_025, 2_5 and 97_5, but not in 95_2021.
_TOKEN = re.compile(r"(?:0_\d+|(?:2|97|99)_5)(?![\d.])|(?<![a-z\d])\.\d+|\d+(?:[.,]\d+)?|[a-z]+|%")


@dataclass(frozen=True)
class _Number:
    """A number in a name, with the words on either side."""

    digits: str
    before: str
    after: str
    ends_a_word: bool

    def is_beside(self, words: set[str]) -> bool:
        return self.before in words or self.after in words

    def shares(self) -> list[float]:
        """What it may stand for, likeliest first: 0.05 as written, 05 as a percentage, 025 as decimals."""
        value = float(self.digits)
        if "." in self.digits:
            return [value, value / 100]
        return [value / 100, float(f"0.{self.digits}")][:: -1 if len(self.digits) == 3 and value != 100 else 1]


def check_stated_level(level: float, lower_name: str, upper_name: str, coverage: float) -> None:
    lower, upper = _numbers(lower_name), _numbers(upper_name)
    between = next(filter(None, map(_between_quantiles, reversed(lower), reversed(upper), strict=False)), None)
    stated = between or _shared_level(lower, upper)
    if stated is not None and math.isclose(stated, level, abs_tol=0.005 * (1 - stated)):
        return
    # The 10 of “lower_10” is more often a horizon than a level, so it can confirm a level but not contradict one.
    if stated is not None and (between or stated >= 0.5):
        raise InputError(
            f"The names {quoted(lower_name)} and {quoted(upper_name)} state a level of {level_text(stated)}, but the "
            f"level given is {level_text(level)}. Use {setting('level', f'{stated:g}')}, or choose the bounds of the "
            f"{level_text(level)} interval. If the names mislead, rename the columns."
        )
    if level <= LARGEST_ALPHA and abs(coverage - level) >= abs(coverage - (1 - level)):
        raise InputError(f"{_looks_like_alpha(level)} These bounds cover {percent(coverage)}.")


def question_alpha(level: float) -> None:
    if level <= LARGEST_ALPHA:
        raise InputError(
            f"{_looks_like_alpha(level)} If you do mean {level_text(level)}, view the finished run at that level."
        )


def _numbers(name: str) -> list[_Number]:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    tokens = list(_TOKEN.finditer(text))
    words = ["", *(token[0] for token in tokens), ""]
    return [
        _Number(re.sub("[_,]", ".", token[0]), words[place], words[place + 2], text[: token.start()][-1:].isalpha())
        for place, token in enumerate(tokens)
        if token[0][-1].isdigit()
    ]


def _between_quantiles(first: _Number, second: _Number) -> float | None:
    """As in q05 and q95. Ends that are not symmetric need a sign that they are quantiles."""
    readings = [sorted((low, high)) for low in first.shares() for high in second.shares() if max(low, high) <= 1]
    is_marked = all(end.is_beside(QUANTILE_WORDS) or end.digits.startswith("0.") for end in (first, second))
    is_serial = len(first.digits) == len(second.digits) == 1
    for low, high in readings:
        if low < high and math.isclose(low + high, 1) and (is_marked or not is_serial):
            return high - low
    if is_marked and readings and readings[0][0] <= 0.5 <= readings[0][1]:
        return readings[0][1] - readings[0][0]
    return None


def _shared_level(lower: list[_Number], upper: list[_Number]) -> float | None:
    """Each end leaves out half of what its own level does, so lo-80 with hi-90 makes 85%."""
    first, second = (next(filter(None, map(_central_level, numbers)), None) for numbers in (lower, upper))
    return (first + second) / 2 if first and second else None


def _central_level(number: _Number) -> float | None:
    """As in lo-80 and CI90LB."""
    is_other = number.is_beside(COUNTED_WORDS) or (number.ends_a_word and number.before not in BOUND_WORDS)
    is_marked = number.is_beside(INTERVAL_WORDS) or (number.is_beside(BOUND_WORDS) and not is_other)
    share = float(number.digits) / (1 if float(number.digits) < 1 else 100)
    is_alpha = float(number.digits) < 0.5
    if is_alpha and number.before == "alpha":
        return 1 - share
    return share if is_marked and not is_alpha and round(100 * share, 6) in CUSTOMARY_PERCENTS else None


def _looks_like_alpha(level: float) -> str:
    return (
        f"A level of {level:g} promises to cover only {level_text(level)} of the true values, so it looks like α, "
        f"the share that may be missed. For {level_text(1 - level)}, use {setting('level', f'{1 - level:g}')}."
    )
