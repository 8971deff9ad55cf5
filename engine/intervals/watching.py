"""The alarm: a bet on each date's miss rate that stays valid however often one looks. docs/statistics.md has it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from coverlens.engine.core.arrays import Floats, Mask

RISK = 0.05
YEAR, EARLY = 365, 30
BETS = ((2.1, 0.99, 0.9), (1.5, 0.45, 0.1))
"""For a large fall and a small one: the odds of a miss, as a multiple of those promised; the share of the wealth that
is staked where a date's rows may all fail together; and the bet's weight."""
MOST_FROM_ONE_DATE = 3.0  # in log wealth, so that one freak day raises no alarm
# Wealth is capped this far over the threshold, and the alarm ends this far under it, in logs.
CEILING, RELEASE = 3.0, 3.0
WARM_UP = 10
"""These first dates only show how the errors depend on each other."""
FEWEST_DATES = 4
LAG = 10
CLEARING_DATES = 40  # after which horizons that overlap count only if their errors are seen to last
RECOVERY_DATES, RECOVERY_MISSES = 28, 10
DISPERSION_RISK = 0.05
MOST_DISPERSION = 0.1  # of a date's rows: beyond it, shocks have tails that no variance describes


@dataclass(frozen=True)
class Stream:
    """The rows and misses of each date."""

    rows: Floats
    misses: Floats
    lean: Floats
    """How far the true values lie to one side, which shows a lasting error long before the misses do."""
    overlap: int = 1
    """How many dates in a row can share an error by design."""


def onsets(streams: Sequence[Stream], alpha: float) -> list[int | None]:
    """For each date, the date on which the fall began, if the alarm is on once that date is known."""
    bets = [(stream, *bet) for stream in streams for bet in _bets(stream, alpha)]
    weights = [weight / len(streams) for _, weight, _, _ in bets]
    factors, powers = (np.transpose([bet[part] for bet in bets]).tolist() for part in (2, 3))
    wealth: list[float] = [0.0] * len(bets)
    since: list[int | None] = [None] * min(WARM_UP, len(factors))
    onset, earliest, raised = None, 0, 0
    threshold, most = 1 / RISK, math.exp(CEILING) / RISK
    for date in range(WARM_UP, len(factors)):
        # Each date opens a new account, for a fall that begins then. A year's worth of them sum to under 1.
        opened = 1 / (date + 1 + EARLY) / math.log(1 + YEAR / EARLY)
        steps = zip(wealth, powers[date] if onset is None else [1.0] * len(bets), factors[date], strict=True)
        wealth = [min((min(own, opened * (own / opened) ** power) + opened) * by, most) for own, power, by in steps]
        mean = math.sumprod(weights, wealth)
        if onset is None and mean >= threshold:
            raised, onset = date, _onset(bets[int(np.argmax(wealth))][0], alpha, earliest, date)
        elif onset is not None and (
            mean < threshold * math.exp(-RELEASE) or _has_recovered(streams[0], alpha, raised, date)
        ):
            onset, earliest, wealth = None, date + 1, [0.0] * len(bets)
        since.append(onset)
    return since


def _has_recovered(stream: Stream, alpha: float, raised: int, date: int) -> bool:
    """Small bets lose slowly, so enough good dates end an alarm too."""
    latest = slice(date + 1 - RECOVERY_DATES - stream.overlap, date + 1)
    expected, missed = alpha * int(stream.rows[latest].sum()), int(stream.misses[latest].sum())
    return latest.start > raised and RECOVERY_MISSES <= expected >= missed


def _onset(stream: Stream, alpha: float, earliest: int, date: int) -> int:
    """The start of the latest stretch that is likeliest to have another miss rate than the promised one."""
    rows, misses = (values[earliest : date + 1][::-1].cumsum() for values in (stream.rows, stream.misses))
    rate = np.clip(misses / rows.clip(1), alpha, 1 - 1e-9)
    likelihood = misses * np.log(rate / alpha) + (rows - misses) * np.log((1 - rate) / (1 - alpha))
    return date - int(likelihood.argmax())


def _bets(stream: Stream, alpha: float) -> Iterator[tuple[float, Floats, Floats]]:
    """Its weight, each date's factor, and a power that takes back winnings when errors prove to last longer."""
    present = stream.rows > 0
    rows = stream.rows[present]
    rate, past = stream.misses[present] / rows, _Past(rows)
    lasting = past.correlation(stream.lean[present] / rows) ** 2  # misses are less alike than their errors
    dispersion = past.dispersion(rate, alpha, lasting > 0)
    is_tame = (dispersion <= (MOST_DISPERSION * rows).clip(4)) & (dispersion < rows)
    is_cleared = (lasting == 0) & (past.known >= max(CLEARING_DATES, 4 * stream.overlap))
    memory = ((1 + lasting) / (1 - lasting)).clip(np.where(is_cleared, 1, stream.overlap))
    longest = np.maximum.accumulate(memory)
    for odds, stake, weight in BETS:
        as_rows = rows / dispersion * (rate * math.log(odds) - math.log1p(alpha * (odds - 1)))
        single = alpha * (odds - 1) / (1 + alpha * (odds - 1))  # the stake that suits one row
        as_one = np.log1p(np.minimum(stake, single * rows) * (rate / alpha - 1))
        factors, powers = np.ones((2, len(present)))
        factors[present] = np.exp((np.where(is_tame, as_rows, as_one) / memory).clip(max=MOST_FROM_ONE_DATE))
        powers[present] = np.append(longest[:1], longest[:-1]) / longest
        yield weight, factors, powers


class _Past:
    """What the dates before each one show. The latest are left out, or a fall would hide behind its own variation."""

    def __init__(self, rows: Floats) -> None:
        dates = np.arange(len(rows))
        self._rows, self.known = rows, dates - np.minimum(LAG, dates // 4)

    def dispersion(self, rate: Floats, alpha: float, is_lasting: Mask) -> Floats:
        """At most how many times more they vary than independent rows would.

        Unless errors last, neighbours are compared, so that a change of level is not taken for noise.
        """
        mean, squares = self._moments(rate)
        steps = np.diff(rate, prepend=rate[:1]) ** 2 / (1 / self._rows + 1 / np.roll(self._rows, 1))
        squares = np.where(is_lasting, squares, self._sum(steps))
        variance = (mean * (1 - mean)).clip(alpha * (1 - alpha) / 4)
        most = squares / variance / chdtri(self.known.clip(2) - 1, 1 - DISPERSION_RISK)
        return np.where(self.known < FEWEST_DATES, np.inf, most.clip(1))

    def correlation(self, values: Floats) -> Floats:
        """Between neighbours, where it is more than luck."""
        (mean, squares), root, count = self._moments(values), np.sqrt(self._rows), self.known.clip(1)
        pairs, previous = root * np.roll(root, 1) * (np.arange(len(root)) > 0), np.roll(values, 1)
        products = self._sum(pairs * values * previous) - mean * self._sum(pairs * (values + previous))
        found = (products + mean**2 * self._sum(pairs)) / np.where(squares > 1e-9, squares, np.inf)
        is_clear = (found + 1 / count > 2 / np.sqrt(count)) & (count >= FEWEST_DATES)
        return (found + (1 + 3 * found) / count).clip(0, 0.9) * is_clear  # few dates understate it

    def _moments(self, values: Floats) -> tuple[Floats, Floats]:
        mean = self._sum(self._rows * values) / self._sum(self._rows).clip(1)
        return mean, self._sum(self._rows * values**2) - mean**2 * self._sum(self._rows)

    def _sum(self, values: Floats) -> Floats:
        return np.append(0, values.cumsum())[self.known]
