"""The columns of a backtest, once its layout has been read."""

from collections.abc import Collection

MODEL = "(model)"
MEDIAN = 0.5
DIGITS = 4


def quantile_name(quantile: float) -> str:
    return f"q{round(quantile, DIGITS):g}"


def quantile_in(name: str) -> float:
    return float(name.removeprefix("q"))


def ends_of(level: float) -> tuple[float, float]:
    """The quantiles between which a central interval lies."""
    lower = round((1 - level) / 2, DIGITS)
    return lower, round(1 - lower, DIGITS)


def levels_among(quantiles: Collection[float]) -> list[float]:
    paired = [each for each in quantiles if each < MEDIAN and round(1 - each, DIGITS) in quantiles]
    return sorted(round(1 - 2 * each, DIGITS) for each in paired)
