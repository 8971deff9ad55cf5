"""The ways in which people measure how a forecast turned out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from coverlens.engine.core.arrays import Floats, Mask
from coverlens.engine.leaks.rounding import Written
from coverlens.engine.leaks.sample import finite

type Formula = Callable[..., Floats]

OF_A_POINT: list[Formula] = [
    lambda actual, point: actual - point,
    lambda actual, point: np.abs(actual - point),
    lambda actual, point: (actual - point) / np.abs(point),
    lambda actual, point: np.abs((actual - point) / point),
    lambda actual, point: np.abs((actual - point) / actual),
    lambda actual, point: np.abs(actual - point) / (np.abs(actual) + np.abs(point)),
]
IN_WIDTHS: list[Formula] = [
    lambda actual, point, lower, upper: (actual - point) / (upper - lower),
    lambda actual, point, lower, upper: np.abs((actual - point) / (upper - lower)),
]


def excess(actual: Floats, lower: Floats, upper: Floats) -> Floats:
    """How far outside, and negative inside. An infinite bound is NaN here, and is never passed."""
    return np.fmax(lower - actual, actual - upper)


def position(actual: Floats, lower: Floats, upper: Floats) -> Floats:
    return (actual - lower) / (upper - lower)


@dataclass(frozen=True)
class Measure:
    formula: Formula
    inputs: Sequence[Written]
    """The actual value first."""

    @cached_property
    def values(self) -> Floats:
        return self.given(self.inputs[0].values)

    @cached_property
    def slack(self) -> Floats:
        """How far the rounding of its inputs may have moved it."""

        def change(moved: Written, sign: int) -> Floats:
            shifted = [each.values + (sign * each.slack if each is moved else 0) for each in self.inputs]
            with np.errstate(all="ignore"):
                return np.nan_to_num(np.abs(self.formula(*shifted) - self.values), posinf=0)

        return np.sum([np.maximum(change(moved, 1), change(moved, -1)) for moved in self.inputs], axis=0)

    def given(self, actual: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return finite(self.formula(actual, *(each.values for each in self.inputs[1:])))


@dataclass(frozen=True)
class Forecasts:
    actual: Written
    lower: Written
    upper: Written
    missed: Mask

    @cached_property
    def centre(self) -> Written:
        """The middle, or the only finite bound."""
        lower, upper = self.lower, self.upper
        values = (np.fmin(lower.values, upper.values) + np.fmax(lower.values, upper.values)) / 2
        return Written(values, np.fmax(lower.rounding, upper.rounding), np.fmax(lower.noise, upper.noise))

    @cached_property
    def width(self) -> Written:
        lower, upper = self.lower, self.upper
        return Written(upper.values - lower.values, lower.rounding + upper.rounding, lower.noise + upper.noise)

    @cached_property
    def error(self) -> Floats:
        return self.actual.values - self.centre.values

    @cached_property
    def other_outcome(self) -> Floats:
        """What might have happened instead: each row gets another row's error, in its own widths."""
        scale = np.abs(self.width.values)
        scale = np.where(scale > 0, scale, np.median(scale[scale > 0]) if (scale > 0).any() else 1)
        errors, rows = self.error / scale, np.flatnonzero(np.isfinite(self.error))
        errors[rows] = errors[np.random.default_rng(0).permutation(rows)]
        return self.centre.values + errors * scale

    def measures(self, points: Sequence[Written]) -> Iterator[Measure]:
        """Against each point, and against each pair of them as the bounds of another interval."""
        for point in points:
            yield from (Measure(formula, [self.actual, point]) for formula in OF_A_POINT)
            yield from (Measure(formula, [self.actual, point, self.lower, self.upper]) for formula in IN_WIDTHS)
        for first, second in combinations(points, 2):
            is_reversed = (first.values > second.values).sum() > (first.values < second.values).sum()
            ends = [second, first] if is_reversed and first is not self.lower else [first, second]
            yield from (Measure(formula, [self.actual, *ends]) for formula in (excess, position))

    def score_terms(self) -> tuple[dict[str, Written], dict[str, Written]]:
        """What interval, pinball and log scores add up: terms of the bounds alone, and terms of the outcome."""

        def term(formula: Formula, *inputs: Written) -> Written:
            measure = Measure(formula, [self.actual, *inputs])
            return Written(measure.values, np.zeros(len(measure.values)), measure.slack + self.actual.noise)

        ends = {"lower": self.lower, "centre": self.centre, "upper": self.upper}
        of_outcome = {f"over {name}": term(lambda y, end: np.maximum(y - end, 0), end) for name, end in ends.items()}
        of_outcome |= {f"under {name}": term(lambda y, end: np.maximum(end - y, 0), end) for name, end in ends.items()}
        of_outcome["squared"] = term(lambda *values: (position(*values) - 0.5) ** 2, self.lower, self.upper)
        width = term(lambda _, lower, upper: upper - lower, self.lower, self.upper)
        return {"width": width, "log width": width.through(np.log)}, of_outcome
