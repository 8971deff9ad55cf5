"""How far written numbers may be from those that they were rounded from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from coverlens.engine.core.arrays import Floats
from coverlens.engine.leaks.sample import finite

FLOAT64_NOISE = 1e-12
FLOAT32_NOISE = 2.0**-23
FLOAT32_DIGITS = 9
MOST_DIGITS = 11
PROBE_ROWS = 300
FEWEST_STEPS = 10


@dataclass(frozen=True)
class Written:
    values: Floats
    """NaN where there is none."""
    rounding: Floats
    """Half a step of the last written digit."""
    noise: Floats
    """What floating-point arithmetic may have added."""

    @classmethod
    def of(cls, values: Floats, fewest_steps: int = FEWEST_STEPS) -> Self:
        """A column whose spread is only a few steps, such as a number of rooms, was counted and not rounded."""
        values = finite(values)
        sizes = np.abs(values)
        nonzero = sizes[sizes > 0]
        if not len(nonzero):
            return cls(values, np.zeros(len(values)), np.zeros(len(values)))
        probe = nonzero[:: len(nonzero) // PROBE_ROWS + 1]
        with np.errstate(all="ignore"):
            digits = _digits(probe)
            own_steps = 10.0 ** (np.floor(np.log10(probe)) - digits + 1)
            step = np.fmax(own_steps.min(), 10.0 ** (np.floor(np.log10(sizes)) - digits.max() + 1))
            is_rounded = digits.max() <= MOST_DIGITS and np.nanstd(values) >= fewest_steps * np.median(step)
            is_narrow = digits.max() in (FLOAT32_DIGITS - 1, FLOAT32_DIGITS) or (
                digits.max() > FLOAT32_DIGITS and np.allclose(probe.astype(np.float32), probe, rtol=1e-14, atol=0)
            )
        noise = (FLOAT32_NOISE if is_narrow else FLOAT64_NOISE) * (sizes + np.median(nonzero))
        return cls(values, step / 2 if is_rounded else np.zeros(len(values)), noise)

    @property
    def slack(self) -> Floats:
        return self.rounding + self.noise

    def through(self, function: Callable[[Floats], Floats]) -> Written:
        def moved(by: Floats) -> Floats:
            up, down = (abs(function(self.values + step) - values) for step in (by, -by))
            return np.fmax(up, down)

        with np.errstate(all="ignore"):
            values = finite(function(self.values))
            return Written(values, moved(self.rounding), moved(self.noise))


def _digits(sizes: Floats) -> Floats:
    """The significant digits of each, or one more than the most that are looked for."""
    leading = sizes / 10.0 ** np.floor(np.log10(sizes))
    shifted = leading[:, None] * 10.0 ** np.arange(MOST_DIGITS)
    ends_here = np.abs(shifted - np.rint(shifted)) <= 1e-14 * shifted
    return np.where(ends_here.any(axis=1), ends_here.argmax(axis=1) + 1.0, MOST_DIGITS + 1.0)
