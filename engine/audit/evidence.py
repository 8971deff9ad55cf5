"""The weight of evidence: how many independent rows a group's rows are worth. docs/statistics.md has the rule.

Rows of one unit (an entity, a date, a run of dates) share a correlation that is estimated from the data. It gives each
group a design effect, by which its row count is divided.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import chdtrc, ndtri, stdtrit

from coverlens.engine.audit.verdicts import ERROR_BAR_TAIL, shortfall_p
from coverlens.engine.core.arrays import Floats, Ints

FEWEST_BLOCKS, MOST_BLOCKS = 5, 12
BLOCK_RATIO = 4
INDEPENDENCE_RISK = 0.02
SUSPECT_RISK = 1e-3
PRIOR_FREEDOM = 4
# One unit's miss rate grows with the square of its shock, so its upper tail is much heavier than a binomial one.
SHOCK_SKEW = 0.8


@dataclass(frozen=True)
class Units:
    """One way in which rows may fail together."""

    of_row: Ints
    size: int
    blocks: tuple[Ints, ...] = ()
    """For dates: each date's block, at ever coarser scales."""
    least_correlation: float = 0.0
    """What the whole run shows, since a few units cannot."""

    @classmethod
    def of_dates(cls, dates: Ints, size: int) -> Units:
        rows = np.bincount(dates, minlength=size)
        present = np.count_nonzero(rows)
        counts: list[int] = []
        count = int(np.clip(np.sqrt(present) / 2, FEWEST_BLOCKS, MOST_BLOCKS))
        while 2 * count <= present:
            counts.insert(0, count)
            count *= BLOCK_RATIO
        before = np.cumsum(rows) - rows
        return cls(dates, size, tuple(before * count // (len(dates) + 1) for count in counts))


@dataclass(frozen=True)
class Groups:
    """Values cut into groups."""

    values: np.ndarray
    codes: Ints | None
    """None for one group of all."""
    n: Ints
    mean: Floats
    variance: Floats

    @classmethod
    def of(cls, values: np.ndarray, codes: Ints | None = None, size: int = 1) -> Groups:
        every = np.zeros(len(values), dtype=np.uint8) if codes is None else codes
        n = np.bincount(every, minlength=size)
        mean = np.bincount(every, values, size) / n.clip(1)
        return cls(values, codes, n, mean, np.bincount(every, (values - mean[every]) ** 2, size) / (n - 1).clip(1))

    @classmethod
    def of_misses(cls, missed: np.ndarray, codes: Ints | None, n: Ints, misses: Ints) -> Groups:
        """The same from counts that are already known."""
        rate = misses / n.clip(1)
        return cls(missed, codes, n, rate, rate * (1 - rate) * n / (n - 1).clip(1))


@dataclass(frozen=True)
class _Cells:
    """The rows that each group has in each unit, and the sum of their values."""

    group: Ints
    unit: Ints
    rows: Floats
    total: Floats


@dataclass(frozen=True)
class _Spread:
    """For each group, how its units differ."""

    excess: Floats
    """Their sum of squares, beyond that of independent rows."""
    capacity: Floats
    """The excess that a correlation of 1 would give."""
    company: Floats
    """How many other rows of its unit a typical row has."""
    freedom: Floats

    @property
    def correlation(self) -> float:
        return float(np.clip(self.excess.sum() / self.capacity.sum(), 0, 1)) if self.capacity.sum() > 0 else 0.0


def design_effects(groups: Groups, copied: Floats, ways: Sequence[Units], level: float | None = None) -> Floats:
    """How many times larger the variance of each group's mean is than that of independent rows.

    `copied` is the effect of copies alone. With `level`, the values are misses.
    """
    scales = [
        _Scale(groups, cells, units.least_correlation, None if is_block else level)
        for units in ways
        for is_block, cells in enumerate(_scales(groups, units))
    ]
    effects = np.maximum.reduce([copied, *(scale.within_groups() for scale in scales)])
    # A fault must not hide behind the variation that it causes itself, so groups that stand out are left out of
    # the estimate. They rejoin it as soon as the others vary enough to explain them.
    suspects = _stand_out(groups, effects, level)
    while scales:
        effects = np.maximum.reduce([effects, *(scale.among(~suspects) for scale in scales)])
        still = suspects & _stand_out(groups, effects, level)
        if (still == suspects).all():
            break
        suspects = still
    return effects


def move_together(groups: Groups, copied: float, units: Units) -> bool:
    """Whether the units differ by more than chance and copies explain, at any scale. `groups` is one group."""
    copies = groups.n[0] * (copied - 1)
    return any(_differ(cells, groups.variance[0], copies) for cells in _scales(groups, units))


def correlation(groups: Groups, units: Units) -> float:
    return _spread(next(iter(_scales(groups, units))), groups.variance).correlation


def _stand_out(groups: Groups, effects: Floats, level: float | None) -> np.ndarray:
    if level is None:
        return np.zeros(len(effects), dtype=bool)
    return shortfall_p(1 - groups.mean, groups.n / effects, level) < SUSPECT_RISK


class _Scale:
    """The groups' rows in units of one size. With `level`, each unit has a shock of its own."""

    def __init__(self, groups: Groups, cells: _Cells, least_correlation: float, level: float | None) -> None:
        self._groups, self._cells, self._least = groups, cells, least_correlation
        self._spread = _spread(cells, groups.variance)
        rows = np.bincount(cells.unit, cells.rows)
        freedom = max(1, rows.sum() ** 2 / max(1, (rows**2).sum()) - 1)
        self._doubt = (stdtrit(freedom, ERROR_BAR_TAIL) / ndtri(ERROR_BAR_TAIL)) ** 2
        self._own_weight = self._spread.freedom / (self._spread.freedom + PRIOR_FREEDOM)
        shortfall = 0 if level is None else (groups.mean - 1 + level).clip(0) / np.sqrt(level * (1 - level))
        self._skew = SHOCK_SKEW * shortfall * (1 - self._own_weight)

    def within_groups(self) -> Floats:
        """From all groups' own units together, raised towards a group's own figure where that is higher."""
        spread = self._spread
        pooled = spread.correlation
        own = np.divide(spread.excess, spread.capacity, out=np.zeros(len(spread.excess)), where=spread.capacity > 0)
        return self._effects(pooled + (own - pooled).clip(0) * self._own_weight)

    def among(self, chosen: np.ndarray) -> Floats:
        """From the rows of the chosen groups as one, which shows what a group that fills whole units cannot."""
        cells, groups = self._cells, self._groups
        kept, n = chosen[cells.group], groups.n * chosen
        if n.sum() < 2:
            return self._effects(self._least, self._skew * np.sqrt(self._least))
        merged = _gather(None, 1, cells.unit[kept], int(cells.unit.max()) + 1, cells.total[kept], cells.rows[kept])
        squares = (n - 1).clip(0) @ groups.variance + n @ (groups.mean - n @ groups.mean / n.sum()) ** 2
        variance = squares / (n.sum() - 1)
        shared = _spread(merged, np.array([variance])).correlation if _differ(merged, variance) else 0.0
        shared = max(shared, self._least)
        return self._effects(shared, self._skew * np.sqrt(shared))

    def _effects(self, shared: Floats | float, tail: Floats | float = 0) -> Floats:
        return 1 + np.minimum(shared * self._doubt + tail, 1) * self._spread.company


def _scales(groups: Groups, units: Units) -> list[_Cells]:
    size = len(groups.n)
    finest = _gather(groups.codes, size, units.of_row, units.size, groups.values)
    coarser = (
        _gather(finest.group, size, blocks[finest.unit], int(blocks.max()) + 1, finest.total, finest.rows)
        for blocks in units.blocks
    )
    return [finest, *coarser]


def _gather(
    group: Ints | None, group_count: int, unit: Ints, unit_count: int, values: np.ndarray, rows: Floats | None = None
) -> _Cells:
    keys = unit if group is None else group * np.int64(unit_count) + unit
    if group_count * unit_count > 4 * len(keys) + 100_000:  # most cells are empty
        frame = pl.DataFrame({"key": keys, "total": values, "rows": 1.0 if rows is None else rows})
        used, totals, counts = (column.to_numpy() for column in frame.group_by("key").sum().sort("key"))
    else:
        counts = np.bincount(keys, rows)
        totals = np.bincount(keys[values], minlength=len(counts)) if values.dtype == bool else np.bincount(keys, values)
        used = np.flatnonzero(counts)
        counts, totals = counts[used], totals[used]
    return _Cells(used // unit_count, used % unit_count, counts.astype(float), totals.astype(float))


def _spread(cells: _Cells, variance: Floats) -> _Spread:
    def summed(values: Floats) -> np.ndarray:
        return np.bincount(cells.group, values, len(variance))

    n = summed(cells.rows).clip(1)
    share, pairs = cells.rows / n[cells.group], cells.rows * (cells.rows - 1)
    squares = summed((cells.total - share * summed(cells.total)[cells.group]) ** 2)
    concentration, all_pairs = summed(share**2), summed(pairs)
    return _Spread(
        excess=squares - variance * n * (1 - concentration) * (concentration > 0),
        capacity=variance * (all_pairs * (1 + concentration) - 2 * summed(pairs * share)).clip(0),
        company=all_pairs / n,
        freedom=1 / np.where(concentration > 0, concentration, 1) - 1,
    )


def _differ(cells: _Cells, variance: float, copies: float = 0) -> bool:
    """A chi-squared test on the cells of one group, less the pairs of rows that are `copies`."""
    pairs = cells.rows * (cells.rows - 1)
    if len(pairs) < 2 or not pairs.any() or not variance:
        return False
    units = max(2, float(pairs.sum() ** 2 / (pairs**2).sum()))
    excess = _spread(cells, np.array([variance])).excess[0] / variance - copies
    return bool(chdtrc(units - 1, max(0, units - 1 + excess / np.sqrt(pairs.sum() / units))) < INDEPENDENCE_RISK)
