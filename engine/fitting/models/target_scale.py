"""The scales on which a target may be modelled. Quantiles carry over from any of them unchanged."""

import numpy as np

from coverlens.engine.core.arrays import Floats
from coverlens.engine.fitting.models import portable

TAIL_SHARE = 0.01
# Keeps the logarithm finite at zero, and tiny targets from outweighing the rest.
LOG_OFFSET_SHARE = 0.05


class TargetScale:
    """The target at power 1, its square root at 0.5 or its logarithm at 0, standardised."""

    def __init__(self, target: Floats, power: float) -> None:
        self._power = power
        self._offset = LOG_OFFSET_SHARE * winsorise(target).mean() or 1.0
        bent = self._bend(target)
        tame = winsorise(bent)
        self._mean, self._spread = tame.mean(), tame.std() or bent.std()
        self._ceiling = self._bend(np.asarray(target.max() + np.ptp(target)))[()]

    def forward(self, target: Floats) -> Floats:
        return (self._bend(target) - self._mean) / (self._spread or 1)

    def back(self, scaled: Floats) -> Floats:
        bent = scaled * self._spread + self._mean
        if self._power == 1:
            return bent
        bent = bent.clip(0, self._ceiling)
        return bent * bent if self._power else self._offset * (portable.exp(bent) - 1)

    def _bend(self, target: Floats) -> Floats:
        if self._power == 1:
            return target
        return np.sqrt(target) if self._power else portable.log(1 + target / self._offset)


def candidate_scales(target: Floats) -> list[TargetScale]:
    return [TargetScale(target, power) for power in ((1, 0.5, 0) if target.min() >= 0 and np.ptp(target) else (1,))]


def winsorise(values: Floats) -> Floats:
    """Pulls in values that lie far beyond all but the outer hundredths, such as a mistyped price."""
    low, high = np.quantile(values, TAIL_SHARE, method="higher"), np.quantile(values, 1 - TAIL_SHARE, method="lower")
    return values.clip(2 * low - high, 2 * high - low) if low < high else values
