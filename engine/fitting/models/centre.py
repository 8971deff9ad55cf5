"""The default model's point estimate: a blend of the trend, two forests and a Gaussian process."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.fitting.models.blend import blend_error, blend_weights, blended
from coverlens.engine.fitting.models.forest import Forest
from coverlens.engine.fitting.models.process import QUICK, THOROUGH, Process

# Two forests that choose their splits differently make different mistakes.
COLUMN_SHARE, GREEDY_COLUMN_SHARE = 0.45, 0.8
# A quick Gaussian process earns a thorough one by cutting the other members' error: by more, the more it would cost.
GAIN_PER_ROW, MOST_GAIN = 1e-5, 0.05
FLAT_MEMBERS = [1, 3]

type Estimate = tuple[Floats, Floats]
"""A value for each row, and its doubt."""


class Centre:
    """The forests get `inputs`, whose last column is the trend's prediction, and the process gets `places`."""

    def __init__(self, trees: int, importance: Floats, is_forward: bool) -> None:
        self._direct = Forest(trees, 1, GREEDY_COLUMN_SHARE)
        self._corrective = Forest(trees, 1, COLUMN_SHARE)
        self._importance, self._is_forward = importance, is_forward

    def fit_predict(
        self, inputs: Floats, places: Floats, target: Floats, units: Ints, random: np.random.Generator
    ) -> Estimate:
        """As `predict` would give without each row's unit."""
        trend = inputs[:, -1]
        direct = self._direct.fit_predict(inputs, target, units, random)
        corrective = self._corrective.fit_predict(inputs, target - trend, units, random)
        self._process = Process(places, self._importance, target)
        least_gain = min(len(target) * GAIN_PER_ROW, MOST_GAIN)
        for effort in (QUICK, THOROUGH):
            process = self._process.fit_predict(places, target, units, effort, random)
            members, doubts = _members(trend, direct, corrective, process)
            if blend_error(members, target) >= (1 - least_gain) * blend_error(members[:, :-1], target):
                break
        self._seen = (trend.min(), trend.max()) if self._is_forward else (-np.inf, np.inf)
        self._places_seen = (places.min(axis=0), places.max(axis=0)) if self._is_forward else (-np.inf, np.inf)
        self._weights = blend_weights(members, target)
        return blended(members, self._weights), doubts

    def predict(self, inputs: Floats, places: Floats) -> Estimate:
        """The centre, and rows × three signs of doubt."""
        trend, process = inputs[:, -1], self._process.predict(places.clip(*self._places_seen))
        members, doubts = _members(trend, self._direct.predict(inputs), self._corrective.predict(inputs), process)
        # Later rows can rise past every target seen. A forest stays flat there, and a process would turn back.
        members[:, FLAT_MEMBERS] += (trend - trend.clip(*self._seen))[:, None]
        return blended(members, self._weights), doubts


def _members(trend: Floats, direct: Estimate, corrective: Estimate, process: Estimate) -> Estimate:
    """The four estimates. Then how much they disagree, how much the trees do, and how far off the known rows are."""
    members = np.column_stack([trend, direct[0], trend + corrective[0], process[0]])
    return members, np.column_stack([members.std(axis=1), direct[1] + corrective[1], process[1]])
