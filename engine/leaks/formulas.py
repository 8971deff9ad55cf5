"""Finds the columns from which a target can be worked out, to within the rounding of the written values."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from coverlens.engine.core.arrays import Floats, Mask
from coverlens.engine.leaks.rounding import Written
from coverlens.engine.leaks.sample import FEWEST_ROWS

type Shape = Literal["sum", "product", "logarithm"]
type Scale = Callable[[Floats], Floats]

MOST_TERMS = 60
TERMS_ALWAYS_TRIED = 8
PAIR_ROWS = 400
SLIP_SHARE = 0.02
NEAR_MISS_SHARE = 0.001
SLIP = 10
LEAST_FILL, MOST_FILL = 0.75, 1.25
COARSEST = 0.25
TINY = 1e-75


def _log(values: Floats) -> Floats:
    return np.log(np.abs(values))


# Each is a weighted sum once the target and the inputs are put on these scales.
SHAPES: list[tuple[Shape, Scale, Scale]] = [
    ("sum", np.positive, np.positive),
    ("product", _log, _log),
    ("logarithm", _log, np.positive),
    ("logarithm", np.positive, _log),
    ("logarithm", np.log1p, np.positive),
    ("logarithm", np.positive, np.log1p),
]


@dataclass(frozen=True)
class Formula:
    weights: dict[str, float]
    """Of a product, the powers."""
    constant: float
    """Of a product, the logarithm of its factor. 0 if rounding hides it."""
    rounded: str | None
    """The input whose rounding alone accounts for what is left over, and so was probably computed last."""
    slips: int
    """Rows that plainly break it, as typing errors do."""
    shape: Shape = "sum"


class FormulaSearch:
    def __init__(self, target: Written, inputs: Mapping[str, Written]) -> None:
        self._target, self._inputs = target, dict(inputs)
        self._shapes = list(SHAPES)

    def discard(self, names: tuple[str, ...]) -> None:
        self._inputs = {name: column for name, column in self._inputs.items() if name not in names}

    def find(self) -> Formula | None:
        """A formula over the inputs that are left. A shape that has run out is not tried again."""
        while self._shapes and self._inputs:
            shape, of_target, of_input = self._shapes[0]
            if formula := self._search(self._target.through(of_target), of_input, shape):
                return replace(formula, shape=shape)
            del self._shapes[0]
        return None

    def _search(self, target: Written, scale: Scale, shape: Shape) -> Formula | None:
        def fit(names: list[str]) -> Formula | None:
            inputs = {name: self._inputs[name].through(scale) for name in names}
            given = _known(self._target, *(self._inputs[name] for name in names))
            # A logarithm has no value at 0. That excuses a row only if both sides of the formula lack one.
            left, right = _known(target)[given], _known(*inputs.values())[given]
            return exact_sum(target, inputs) if (left != right).sum() <= 0.2 * (left & right).sum() else None

        names = list(self._inputs)
        with np.errstate(all="ignore"):
            matrix = scale(np.column_stack([column.values for column in self._inputs.values()]))
        best: Formula | None = None
        for chosen in _growing_sets(target.values, matrix, from_pair=shape != "logarithm"):
            found = fit([names[position] for position in sorted(chosen)])
            if best and not (found and found.slips < best.slips):
                break
            if (best := found) and not best.slips:
                break
        for name in reversed(list(best.weights) if best else []):
            if best and len(best.weights) > 1 and (fewer := fit([other for other in best.weights if other != name])):
                best = fewer if fewer.slips <= best.slips else best
        return best


def exact_sum(target: Written, inputs: Mapping[str, Written]) -> Formula | None:
    """The target as a weighted sum of the inputs, if rounding accounts for all that is left over."""
    known = _known(target, *inputs.values())
    outcome = target.values[known]
    if not inputs or len(outcome) < FEWEST_ROWS:
        return None
    telling_rows = len(outcome) - np.unique(outcome, return_counts=True)[1].max()
    if telling_rows < 2 * len(inputs) + FEWEST_ROWS / 2:
        return None
    values = np.column_stack([column.values[known] for column in inputs.values()])
    steps = np.column_stack([column.rounding[known] for column in (target, *inputs.values())])
    noises = np.column_stack([column.noise[known] for column in (target, *inputs.values())])
    # With a large enough weight, the floating-point noise of a constant would excuse anything.
    values[:, values.std(axis=0) <= SLIP * np.median(noises[:, 1:], axis=0)] = 0
    most_slips, trust = int(SLIP_SHARE * telling_rows), np.ones(len(outcome))
    for _ in range(4):
        fit = _Fit.of(outcome, values, trust)
        bound = (steps + noises) @ fit.sizes + TINY
        excess = fit.left_over / bound
        trust = (excess <= max(SLIP, np.sort(excess)[-most_slips - 1])) / bound
    holds = excess <= SLIP
    if (slips := int((~holds).sum())) > most_slips or np.median(bound) > COARSEST * outcome.std():
        return None
    steps, noise = (steps * fit.sizes)[holds], noises[holds] @ fit.sizes + TINY
    for rounded in _ways_of_rounding(fit.sizes[1:]):
        if any(rounded) and not _fills(fit.left_over[holds], steps[:, rounded], noise):
            continue
        bound = steps[:, rounded].sum(axis=1) + noise
        close = _Fit.of(outcome[holds], values[holds], 1 / bound)
        # The weights are estimates, so each row is allowed their error too.
        near_misses = (close.left_over > bound * (1 + 2 * np.sqrt(close.leverage.clip(0, 0.25)))).sum()
        if near_misses <= NEAR_MISS_SHARE * telling_rows:
            is_hidden = abs(close.constant) <= np.median(bound) + 1e-3 * outcome.std()
            culprit = list(inputs)[rounded[0] - 1] if len(rounded) == 1 and rounded[0] else None
            weights = dict(zip(inputs, close.weights.tolist(), strict=True))
            return Formula(weights, 0 if is_hidden else close.constant, culprit, slips)
    return None


@dataclass(frozen=True)
class _Fit:
    """Weighted least squares."""

    weights: Floats
    constant: float
    left_over: Floats
    leverage: Floats

    @classmethod
    def of(cls, outcome: Floats, values: Floats, trust: Floats) -> _Fit:
        centres, spreads = np.median(values, axis=0), values.std(axis=0).clip(TINY)
        design = np.column_stack([np.ones(len(outcome)), (values - centres) / spreads])
        inverse = np.linalg.pinv(design * trust[:, None], rcond=1e-10)
        solution = inverse @ (outcome * trust)
        weights = np.where(values.any(axis=0), solution[1:], 0) / spreads
        leverage = np.einsum("ij,ji->i", design, inverse) * trust
        return cls(weights, float(solution[0] - weights @ centres), np.abs(outcome - design @ solution), leverage)

    @property
    def sizes(self) -> Floats:
        """How much of each column's rounding reaches what is left over, the target's first."""
        return np.abs(np.append(1, self.weights))


def _known(*columns: Written) -> Mask:
    return np.isfinite(np.sum([column.values + column.slack for column in columns], axis=0))


def _ways_of_rounding(sizes: Floats) -> list[list[int]]:
    """Which columns may have been rounded after the formula was applied, fewest first. The target is 0."""
    inputs = list(range(1, len(sizes) + 1))
    # The rounding of many inputs adds up to what looks like noise, so it counts only for plain sums and products.
    together = [[0, *inputs]] if len(sizes) == 2 or sizes.min() > 0.98 * sizes.max() else []
    return [[], *([one] for one in inputs), [0], *([0, one] for one in inputs), *together]


def _fills(left_over: Floats, steps: Floats, noise: Floats) -> bool:
    """Rounding spreads evenly over its step. What stays well inside an input's step is noise on exact inputs."""
    expected = (steps**2).sum(axis=1) / 3 + noise**2
    return bool(LEAST_FILL <= np.sqrt(np.mean(left_over**2 / expected)) <= MOST_FILL)


def _growing_sets(target: Floats, matrix: Floats, from_pair: bool) -> Iterator[list[int]]:
    """Forward selection: each set adds the column that explains most of what is left, on the rows that have all."""
    rows = np.isfinite(target)
    target, matrix = target[rows], matrix[rows]
    present = np.isfinite(matrix)
    if len(target) < FEWEST_ROWS:
        return
    means = np.where(present, matrix, 0).sum(axis=0) / present.sum(axis=0).clip(1)
    matrix = np.where(present, matrix - means, 0)
    matrix /= np.maximum(np.linalg.norm(matrix, axis=0), 1e-9 * np.abs(means) + 1e-150)
    fewest = max(FEWEST_ROWS, len(target) // 20)
    matrix[:, present.sum(axis=0) < fewest] = 0
    planned = _best_pair(target, matrix) if from_pair else []
    chosen: list[int] = []
    while len(chosen) < MOST_TERMS:
        basis = np.linalg.qr(np.column_stack([np.ones(len(target)), matrix[:, chosen]]))[0]
        left = target - basis @ (basis.T @ target)
        novelty = np.einsum("ij,ij->j", matrix, matrix) - ((basis.T @ matrix) ** 2).sum(axis=0)
        usable = (novelty > 1e-12) & (present.sum(axis=0) >= fewest)
        if not usable.any() or not left.any():
            return
        gains = np.where(usable, (left @ matrix) ** 2 / novelty.clip(1e-12) / (left @ left), -1).round(9)
        by_chance = (2 * np.log(matrix.shape[1]) + 6) / len(target)
        if len(chosen) >= TERMS_ALWAYS_TRIED and gains.max() < by_chance:
            return
        chosen.append(next((column for column in planned if usable[column]), int(gains.argmax())))
        if not (rows := present[:, chosen[-1]]).all():
            target, matrix, present = target[rows], matrix[rows], present[rows]
        yield chosen


def _best_pair(target: Floats, matrix: Floats) -> list[int]:
    """Two columns may give the target together though neither resembles it, as a profit and a cost do."""
    both = np.column_stack([target, matrix])[:: len(target) // PAIR_ROWS + 1]
    both = both - both.mean(axis=0)
    both /= np.linalg.norm(both, axis=0).clip(1e-150)
    alone, between = both[:, 0] @ both[:, 1:], both[:, 1:].T @ both[:, 1:]
    explained = alone[:, None] ** 2 + (alone - between * alone[:, None]) ** 2 / (1 - between**2).clip(1e-9)
    pair = divmod(int(explained.round(6).argmax()), len(alone))
    return sorted(pair, key=lambda column: -round(abs(alone[column]), 9))
