"""The one rule that turns a column into groups."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.text import MISSING, YEARS, amount, readable

OTHER = "(other)"
MAX_GROUPS = 200
MAX_WHOLE_VALUES = 100
BINS = 10
BLOCK = 32_768
MAX_MONTHS = 36
PERIODS = {"year": "%Y", "month": "%Y-%m"}


@dataclass(frozen=True)
class Grouping:
    labels: tuple[str, ...]
    codes: Ints
    """Each row's position in `labels`."""
    ordered: bool = False


def group_column(column: pl.Series, period: str | None = None, rough: bool = False) -> Grouping:
    """Every level of a category, a date by year or month, a number by value or in quantile bins."""
    if column.dtype.is_numeric():
        return _group_numbers(column.cast(pl.Float64).to_numpy(), rough)
    if column.dtype == pl.Datetime:
        return _group_dates(column, period)
    text = column.cast(pl.String).fill_null(MISSING)
    levels = text.unique().sort()
    return Grouping(tuple(levels), text.cast(pl.Enum(levels)).to_physical().to_numpy())


def fold_rare(grouping: Grouping, most: int, counted: Ints | slice) -> Grouping:
    """Keeps the groups that are commonest in the `counted` rows, and makes the rest one."""
    size = len(grouping.labels)
    if size <= most:
        return grouping
    counts = np.bincount(grouping.codes[counted], minlength=size).astype(float)
    if MISSING in grouping.labels:
        counts[grouping.labels.index(MISSING)] = np.inf
    if OTHER in grouping.labels:
        counts[grouping.labels.index(OTHER)] = -1
    kept = np.sort(np.argsort(-counts, kind="stable")[:most])
    new_codes = np.full(size, most, dtype=np.uint8)
    new_codes[kept] = np.arange(most)
    return Grouping((*(grouping.labels[code] for code in kept), OTHER), new_codes[grouping.codes], grouping.ordered)


def coarsen(grouping: Grouping, most: int, counted: Ints | slice) -> tuple[Grouping, dict[str, tuple[str, ...]]]:
    """At most `most` groups, with the original groups that each holds among the `counted` rows.

    Neighbours merge in an ordered grouping, and the rarest in any other.
    """
    counts = np.bincount(grouping.codes[counted], minlength=len(grouping.labels))
    present = np.flatnonzero(counts)
    bins = np.arange(len(counts))
    if len(present) > most and grouping.ordered:
        bins = (np.cumsum(counts) - counts) * (most - 1) // counts.sum()
        apart = np.isin(grouping.labels, (MISSING, OTHER))
        bins[apart] = most + np.flatnonzero(apart)
    elif len(present) > most:
        rare = np.argsort(np.where(np.array(grouping.labels) == OTHER, 0, -counts), kind="stable")[most - 1 :]
        bins[rare] = len(counts)
    used = np.unique(bins[present])
    members = [tuple(grouping.labels[code] for code in present if bins[code] == each) for each in used]
    labels = [own[0] if len(own) == 1 else f"{own[0]} to {own[-1]}" if grouping.ordered else OTHER for own in members]
    codes = np.searchsorted(used, bins).astype(np.uint8).take(grouping.codes)
    return Grouping(tuple(labels), codes, grouping.ordered), dict(zip(labels, members, strict=True))


def quantile_cuts(ordered: Floats, bins: int) -> Floats:
    """The upper edge of every bin but the last. Edges are values, so equal values never straddle one."""
    positions = -(-np.arange(1, bins) * len(ordered) // bins) - 1
    cuts = np.unique(ordered[positions])
    return cuts[cuts < ordered[-1]]


def bin_codes(values: Floats, cuts: Floats) -> Ints:
    """For a few cuts, several times faster than a binary search. Each block stays in the processor's cache."""
    codes = np.zeros(len(values), dtype=np.uint8)
    for start in range(0, len(values), BLOCK):
        block, own = values[start : start + BLOCK], codes[start : start + BLOCK]
        for cut in cuts:
            own += (block > cut).view(np.uint8)
    return codes


def quantile_bins(values: Floats, bins: int = BINS) -> tuple[Ints, Floats, Floats]:
    """Each value's bin, and each bin's smallest and largest value. NaN falls in no bin's range and gets code 0."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    cuts = quantile_cuts(ordered, bins)
    starts = ordered[np.concatenate([[0], np.searchsorted(ordered, cuts, side="right")])]
    return bin_codes(values, cuts), starts, np.append(cuts, ordered[-1])


def range_labels(starts: Floats, ends: Floats, rough: bool = False) -> list[str]:
    """With as few digits as keep the bins apart. Edges are rows' own values, which `rough` labels do not give away."""
    if rough:
        return _rough_labels(ends[:-1])
    edges = np.unique(np.concatenate([starts, ends]))
    write = readable if YEARS.start <= edges[0] and edges[-1] < YEARS.stop else amount
    digits = next((d for d in range(3, 17) if len({write(start, d) for start in starts}) == len(starts)), 17)
    text = {edge: write(edge, digits) for edge in edges}
    return [text[a] if text[a] == text[b] else f"{text[a]} to {text[b]}" for a, b in zip(starts, ends, strict=True)]


def _rough_labels(cuts: Floats) -> list[str]:
    roundings = ([float(f"{cut:.{digits}g}") for cut in cuts] for digits in range(2, 18))
    edges = [readable(cut, 15) for cut in next(each for each in roundings if len(set(each)) == len(cuts))]
    between = [f"about {low} to {high}" for low, high in pairwise(edges)]
    return [f"up to about {edges[0]}", *between, f"over about {edges[-1]}"] if edges else ["any"]


def _group_numbers(values: Floats, rough: bool) -> Grouping:
    missing = np.isnan(values)
    distinct = np.unique(values[~missing])
    whole = bool((distinct == np.round(distinct)).all())
    if len(distinct) <= (MAX_WHOLE_VALUES if whole else BINS):
        labels, codes = (
            [readable(value, 17 if whole else 15) for value in distinct.tolist()],
            bin_codes(values, distinct[:-1]),
        )
    else:
        codes, starts, ends = quantile_bins(values)
        labels = range_labels(starts, ends, rough)
    if missing.any():
        codes[missing] = len(labels)
        labels.append(MISSING)
    return Grouping(tuple(labels), codes, ordered=True)


def _group_dates(column: pl.Series, period: str | None) -> Grouping:
    months = column.dt.truncate("1mo")
    period = period or ("month" if months.n_unique() <= MAX_MONTHS else "year")
    starts = months if period == "month" else column.dt.truncate("1y")
    distinct = starts.drop_nulls().unique().sort()
    codes = (starts.rank("dense") - 1).fill_null(len(distinct)).to_numpy()
    labels = (*distinct.dt.strftime(PERIODS[period]), *([MISSING] if column.has_nulls() else []))
    return Grouping(labels, codes, ordered=True)
