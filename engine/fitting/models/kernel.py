"""How alike two rows' targets are, given their columns, and how that is learned from the rows.

The kernel is a smooth part plus a rough one, each with its own variance and its own stretch of every column. They are
close to Matérn's kernels of order 3/2 and 1/2, with a power of 1 / (1 + distance) in place of the exponential. That is
several times quicker, and the same on every processor.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dtrtri

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.models import portable

# Logarithms. A search starts with distances that are short of the kernel's reach, and with a small rough part.
FIRST_STRETCHES = np.array([[-2.1], [-1.1]])
FIRST_VARIANCES = np.array([0.0, -2.0, -2.3])
IDLE_IMPORTANCE = 0.1
# Noise of this share of the signal keeps the covariances well enough conditioned for processors to agree.
LEAST_NOISE = 1e-7
# Where the rough part's slope stops growing, so that equal rows do not divide by zero.
SHORTEST_DISTANCE = 1e-3
# Adam's settings. Slopes under the last are not worth a full step.
RATE, MOMENTUM, MEMORY, FLAT_SLOPE = 0.45, 0.7, 0.9, 0.5
# With fewer rows than this for each setting, the kernel stays near its start. It would learn their noise.
ROWS_PER_SETTING = 5
LOG_STEP = 2.0**-5
LAPACK_ROWS = 80


@dataclass(frozen=True)
class Kernel:
    stretches: Floats
    """The smooth and the rough part × columns."""
    variances: Floats
    """Of the smooth part, the rough part and the noise."""
    reach: Floats
    """The largest size that each column can have."""

    @classmethod
    def first(cls, importance: Floats, variance: float, reach: Floats) -> Self:
        shares = (importance + IDLE_IMPORTANCE / len(importance)) / (importance.sum() or 1)
        return cls(portable.exp(FIRST_STRETCHES) * np.sqrt(shares), portable.exp(FIRST_VARIANCES) * variance, reach)

    @property
    def signal(self) -> float:
        return self.variances[0] + self.variances[1]

    @property
    def noise(self) -> float:
        return self.variances[2] + LEAST_NOISE * self.signal

    def between(self, these: Floats, those: Floats) -> Floats:
        """These × those covariances, without the noise."""
        smooth, rough = map(_distances, self._points(these), self._points(those), strict=True)
        covariances = _smooth(smooth, self.variances[0])[0]
        covariances += _rough(rough, self.variances[1])[0]
        return covariances

    def whitener(self, covariances: Floats) -> Floats:
        """W, where WᵀW is the inverse of the covariances with noise. It adds the noise in place."""
        covariances[np.diag_indices(len(covariances))] += self.noise
        return _inverse_factor(covariances)

    def learned(self, rows: Floats, target: Floats, steps: int, batch_rows: int, random: np.random.Generator) -> Self:
        """Climbs the likelihood of one neighbourhood at each step. A random sample would hide the fine detail."""
        kernel, (moved, mean, square) = self, np.zeros((3, self.stretches.size + len(self.variances)))
        mean_weight = square_weight = 0.0
        pull = ROWS_PER_SETTING * len(moved) / len(rows)
        for step in range(steps):
            batch = kernel._nearest(rows, rows[random.integers(len(rows))], batch_rows)
            slopes = kernel.slopes(rows[batch], target[batch]) - pull * moved * len(batch) / len(rows)
            mean, mean_weight = MOMENTUM * mean + slopes, MOMENTUM * mean_weight + 1
            square, square_weight = MEMORY * square + slopes * slopes, MEMORY * square_weight + 1
            rate = RATE * min(1, 2.1 - 2 * step / steps)
            moved += rate * mean / mean_weight / (np.sqrt(square / square_weight) + FLAT_SLOPE)
            kernel = self.scaled(portable.exp(portable.snap(moved, LOG_STEP)))
        return kernel

    def scaled(self, factors: Floats) -> Self:
        """One factor for each stretch, then for each variance."""
        stretching, varying = np.split(factors, [self.stretches.size])
        return type(self)(self.stretches * stretching.reshape(2, -1), self.variances * varying, self.reach)

    def slopes(self, rows: Floats, target: Floats) -> Floats:
        """Of the log likelihood, along the logarithm of each of `scaled`'s factors."""
        points = self._points(rows)
        near, far = map(_distances, points, points, strict=True)
        blurred = far + SHORTEST_DISTANCE
        smooth, smooth_power, smooth_base = _smooth(near, self.variances[0])
        rough, rough_base = _rough(far, self.variances[1])
        whitener = self.whitener(smooth + rough)
        precision = whitener.T @ whitener
        weights = precision @ target
        surprise = np.outer(weights, weights)
        surprise -= precision
        # Each part's fall with distance, over that distance.
        falls = 56 * smooth_power * smooth_base, 4 * rough * rough_base / blurred
        along_columns = []
        for part, fall in zip(points, falls, strict=True):
            fall *= surprise
            along_columns.append((part * (fall @ part)).sum(axis=0) - fall.sum(axis=1) @ (part * part))
        along_variances = np.vdot(surprise, smooth), np.vdot(surprise, rough), surprise.trace() * self.variances[2]
        return np.concatenate([*along_columns, np.array(along_variances) / 2])

    def _points(self, rows: Floats) -> list[Floats]:
        return [portable.with_exact_distances(rows * each, (self.reach * each)[None]) for each in self.stretches]

    def _nearest(self, rows: Floats, centre: Floats, count: int) -> Ints:
        if len(rows) <= count:
            return np.arange(len(rows))
        gaps = (rows - centre) * self.stretches[1].astype(rows.dtype)
        squares = np.square(gaps, out=gaps).sum(axis=1)
        # Not argpartition, whose choice among ties depends on the processor.
        close = np.flatnonzero(squares <= np.partition(squares, count)[count])
        return close[np.argsort(squares[close], kind="stable")[:count]]


def _distances(these: Floats, those: Floats) -> Floats:
    left = np.column_stack([-2 * these, (these * these).sum(axis=1), np.ones(len(these))])
    right = np.column_stack([those, np.ones(len(those)), (those * those).sum(axis=1)])
    squares = left @ right.T
    return np.sqrt(squares, out=squares)


def _rough(distances: Floats, variance: float) -> tuple[Floats, Floats]:
    """The variance × base⁴, and the base: 1 / (1 + distance). That takes the place of the distances."""
    base = np.reciprocal(np.add(distances, 1, out=distances), out=distances)
    power = np.square(base)
    power *= power
    power *= variance
    return power, base


def _smooth(distances: Floats, variance: float) -> tuple[Floats, Floats, Floats]:
    """The variance × base⁸ × (1 + 8 × distance), then that without its last factor, and the base."""
    covariances = 8 * distances
    covariances += 1
    power, base = _rough(distances, 1)
    power *= power
    power *= variance
    covariances *= power
    return covariances, power, base


def _inverse_factor(matrix: Floats) -> Floats:
    """The inverse of the Cholesky factor, by halves: SciPy's LAPACK holds the GIL, and NumPy's products do not."""
    if len(matrix) <= LAPACK_ROWS:
        return dtrtri(np.linalg.cholesky(matrix), lower=True)[0]
    half, inverse = len(matrix) // 2, np.zeros_like(matrix)
    inverse[:half, :half] = first = _inverse_factor(matrix[:half, :half])
    link = matrix[half:, :half] @ first.T
    inverse[half:, half:] = second = _inverse_factor(matrix[half:, half:] - link @ link.T)
    inverse[half:, :half] = -(second @ link) @ first
    return inverse
