"""Error bars, tests and the three verdicts. Sizes are effective sizes, so they need not be whole."""

import numpy as np
from scipy.special import betainc, betaincinv

from coverlens.engine.core.arrays import Floats, Mask

ERROR_BAR_TAIL = 0.025

# A run's verdict gates CI, so its parts share one 5% chance of a false alarm.
OVERALL_RISK = 0.025
GROUPS_RISK = 0.014
ENTITIES_RISK = 0.001
DECILES_RISK = 0.005
WEAK_SPOTS_RISK = 0.005
# Sets' deciles get no verdict, and sets that are calibrated here seldom fall short overall, which frees these.
CHANCES_RISK = 0.005
GROUP_CHANCES_RISK = 0.014

MOST_ROWS_TO_SETTLE = 1e6


def error_bars(coverage: Floats, size: Floats) -> tuple[Floats, Floats]:
    """The 95% Clopper–Pearson interval."""
    hits, misses = coverage * size, (1 - coverage) * size
    low = np.where(hits > 0, betaincinv(hits, misses + 1, ERROR_BAR_TAIL), 0.0)
    high = np.where(misses > 0, betaincinv(hits + 1, misses, 1 - ERROR_BAR_TAIL), 1.0)
    return low, high


def shortfall_p(coverage: Floats, size: Floats, level: float) -> Floats:
    """The exact chance of coverage this low or lower, were the level true."""
    hits, misses = coverage * size, (1 - coverage) * size
    return np.where(misses > 0, betainc(misses, hits + 1, 1 - level), 1.0)


def benjamini_hochberg(p_values: Floats) -> Floats:
    order = np.argsort(p_values)
    scaled = p_values[order] * len(p_values) / np.arange(1, len(p_values) + 1)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def verdicts(coverage: Floats, ci_low: Floats, significant: Mask, lowest_acceptable: float) -> list[str]:
    short = significant & (coverage < lowest_acceptable)
    return np.where(short, "short", np.where(ci_low >= lowest_acceptable, "meets", "unclear")).tolist()


def size_to_settle(coverage: Floats, size: Floats, level: float, lowest_acceptable: float, risk: float) -> Floats:
    """The size at which an unclear group would get a verdict if its coverage held. NaN past a million."""

    def settled(trial: Floats) -> Mask:
        meets = betainc(coverage * trial, (1 - coverage) * trial + 1, lowest_acceptable) <= ERROR_BAR_TAIL
        return np.where(coverage >= lowest_acceptable, meets, shortfall_p(coverage, trial, level) <= risk)

    too_few, enough = size, np.full(len(size), MOST_ROWS_TO_SETTLE)
    for _ in range(10):
        trial = np.sqrt(too_few * enough)
        done = settled(trial)
        too_few, enough = np.where(done, too_few, trial), np.where(done, trial, enough)
    # A few rows say little about coverage, so never promise fewer than a flawless group needs to pass.
    flawless = np.log(ERROR_BAR_TAIL) / np.log(lowest_acceptable)
    return np.where(settled(enough), np.maximum(enough, flawless), np.nan)


def detectable_coverage(size: float, level: float, risk: float, power: float = 0.8) -> float | None:
    """The highest true coverage that the test would call short with this power. None if it never could."""
    rows = int(size)
    hits = np.arange(rows)
    rejected = hits[shortfall_p(hits / max(rows, 1), np.full(rows, float(rows)), level) <= risk]
    return float(1 - betaincinv(rows - rejected[-1], rejected[-1] + 1, power)) if len(rejected) else None
