"""How the target's level moves with time, beyond what the other columns explain, and how far off it may be.

Trees hold the last level and kinks follow the last slope, and neither knows when it is guessing. Here the level is a
Gaussian process: constant or a line, perhaps with a random walk or a turning slope on top. These accounts are averaged
by how well they explain the periods seen, which also says how fast the doubt grows away from those.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.models.portable import error_step, snap

# Time is counted in spans of the training dates, from their middle. Beyond the grid, the level holds.
GRID = np.arange(-100, 101) / 40
# An outer fold of five lies this far out, so no calibration score can check a doubt that grows further.
CHECKED = abs(GRID) <= 0.75
# Variances, in units of a row's noise.
LINE_SIZE = 100.0
WANDER_SIZES = [4.0**power for power in range(-3, 9)]
SHOCK_SIZES = (0.0, 0.01, 0.1, 1.0, 10.0)
# The prior variance of a basis column's weight, for a standardised target.
WEIGHT_VARIANCE = 0.25
SMALLEST_PENALTY = 1e-3
FIRST_NOISE, SMALLEST_NOISE = 0.01, 1e-6


@dataclass(frozen=True)
class Drift:
    times: Floats
    levels: Floats
    doubts: Floats
    """The standard deviation of the level's move since the nearest period seen."""

    def level(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.levels)

    def doubt(self, times: Floats) -> Floats:
        return np.interp(times, self.times, self.doubts)


NO_DRIFT = Drift(*np.zeros((3, 1)))


class _Accounts(NamedTuple):
    mixes: Floats
    """Accounts × the sizes of a line, a random walk and a turning slope."""
    shocks: Floats
    """The size of a shock that passes with its period."""
    priors: Floats


class _Products(NamedTuple):
    """Products of the periods' indicators and the targets, less the part that a ridge on the basis explains."""

    information: Floats
    sums: Floats
    squares: Floats


def fit_drifts(times: Floats, periods: Ints, basis: Floats, targets: Floats) -> list[Drift]:
    """One for each standardised column of `targets`, fitted jointly with a ridge on `basis`."""
    span, middle = np.ptp(times), (times.min() + times.max()) / 2
    if not span:
        return [NO_DRIFT] * targets.shape[1]
    sizes = np.bincount(periods)
    centres = np.bincount(periods, (times - middle) / span) / sizes
    count, shapes = len(centres), _shapes(centres, sizes / len(times))
    accounts, products = _accounts(), _beyond_basis(periods, basis, targets)

    covariances = np.tensordot(accounts.mixes, shapes[:, :count, :count], 1)
    covariances += accounts.shocks[:, None, None] * np.eye(count)
    systems = np.eye(count) + products.information @ covariances
    inverses = np.linalg.inv(systems)
    weights = inverses @ products.sums
    explained = (products.sums * (covariances @ weights)).sum(axis=1)
    noises = (products.squares - explained) / len(times) + SMALLEST_NOISE
    beliefs = _beliefs(accounts, systems, noises, len(times))[:, None]
    levels = (beliefs * (np.tensordot(accounts.mixes, shapes[:, count:, :count], 1) @ weights)).sum(axis=0)

    # Moves, because the level itself is never sure when another column also keeps time, such as a serial number.
    links, variances = _moves(shapes, centres, accounts.mixes)
    unknown = (variances - (links @ (inverses @ products.information) * links).sum(axis=2)).clip(min=0)
    moves = links @ weights
    disagreement = (moves - (beliefs * moves).sum(axis=0)) ** 2
    doubts = np.sqrt((beliefs * (unknown[:, :, None] * noises[:, None] + disagreement)).sum(axis=0))

    steps = map(error_step, np.sqrt(noises.min(axis=0)))
    return [
        Drift(middle + span * GRID, snap(level, step), np.interp(GRID, GRID[CHECKED], snap(doubt, step)))
        for level, doubt, step in zip(levels.T, doubts.T, steps, strict=True)
    ]


def _accounts() -> _Accounts:
    """A steady level and a wandering one are equally likely beforehand."""
    steady = [(0.0, 0.0, 0.0), (LINE_SIZE, 0.0, 0.0)]
    wandering = [
        mix for size in WANDER_SIZES for mix in ((0, size, 0), (LINE_SIZE + size, size, 0), (LINE_SIZE + size, 0, size))
    ]
    priors = [1 / len(family) for family in (steady, wandering) for _ in family]
    mixes = np.repeat(steady + wandering, len(SHOCK_SIZES), axis=0)
    return _Accounts(mixes, np.tile(SHOCK_SIZES, len(priors)), np.repeat(priors, len(SHOCK_SIZES)))


def _beliefs(accounts: _Accounts, systems: Floats, noises: Floats, rows: int) -> Floats:
    """Accounts × targets: the posterior weights."""
    evidence = (np.log(accounts.priors) - np.linalg.slogdet(systems)[1] / 2)[:, None] - rows / 2 * np.log(noises)
    # A slope that turns by more than the target's whole spread is a late jump misread, and would run away.
    evidence -= accounts.mixes[:, 2:] * noises
    beliefs = np.exp(evidence - evidence.max(axis=0))
    return beliefs / beliefs.sum(axis=0)


def _shapes(centres: Floats, shares: Floats) -> Floats:
    """The covariances of a line, a random walk and a turning slope, among the periods' centres and then the grid."""
    points = np.concatenate([centres, GRID])
    line = np.outer(points, points)
    near, far = np.minimum.outer(abs(points), abs(points)) * (line > 0), np.maximum.outer(abs(points), abs(points))
    shapes = np.array([line, near, near**2 * (3 * far - near)])
    # Measured from the training rows' mean level, which the ridge learns.
    shapes -= (shapes[:, :, : len(shares)] @ shares)[:, :, None]
    return shapes - (shares @ shapes[:, : len(shares)])[:, None]


def _moves(shapes: Floats, centres: Floats, mixes: Floats) -> tuple[Floats, Floats]:
    """For the move from the nearest period to each checked time: its covariances with the periods, and its variance."""
    ends, starts = len(centres) + np.flatnonzero(CHECKED), abs(GRID[CHECKED, None] - centres).argmin(axis=1)
    links = (shapes[:, ends] - shapes[:, starts])[:, :, : len(centres)]
    variances = shapes[:, ends, ends] - 2 * shapes[:, ends, starts] + shapes[:, starts, starts]
    return np.tensordot(mixes, links, 1), mixes @ variances


def _beyond_basis(periods: Ints, basis: Floats, targets: Floats) -> _Products:
    """The ridge's penalty follows from the noise within periods, which a first pass measures."""
    count = periods.max() + 1
    both = np.column_stack([np.eye(count)[periods], targets])
    gram, shared, whole = basis.T @ basis, basis.T @ both, both.T @ both

    def products(noise: float) -> _Products:
        penalty = max(noise / WEIGHT_VARIANCE, SMALLEST_PENALTY)
        left = whole - shared.T @ np.linalg.solve(gram + penalty * np.eye(len(gram)), shared)
        return _Products(left[:count, :count], left[:count, count:], left.diagonal()[count:])

    information, sums, squares = products(FIRST_NOISE)
    within = squares - (sums * np.linalg.solve(information + np.eye(count), sums)).sum(axis=0)
    return products(within.min() / len(basis))
