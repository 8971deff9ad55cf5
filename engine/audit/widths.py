"""How interval width varies with a number, and with the target."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import quantile_bins, range_labels
from coverlens.engine.runs.run import Run

MAP_COLUMNS, MAP_ROWS = 36, 24
EDGE_SAMPLE = 20_000
TRIMMED = 0.005


@dataclass(frozen=True)
class Density:
    x: Floats
    """Cell centres. Dates are in days since 1970."""
    width: Floats
    counts: Ints
    """Widths × x."""
    outside: int
    """Rows off the map: the extremes of either axis, missing values, and cells too small to show."""


def width_axes(run: Run) -> list[str]:
    """What width can be drawn against: audited columns first, the target last."""
    about = run.about
    names = [name for name, kind in about.columns.items() if kind in ("number", "date")]
    return sorted(names, key=lambda name: (name in about.outcome_columns, name not in about.audited))


def width_by(selection: Selection, name: str) -> pl.DataFrame:
    """Width, or set size, in each group of a column."""
    grouping = columns.groups(selection.run, name)
    frame = pl.DataFrame({"code": selection.take(grouping.codes), "width": selection.measures["size"]})
    size = selection.run.words.size
    figures = {f"mean_{size}": pl.mean("width"), f"median_{size}": pl.median("width")}
    table = frame.group_by("code").agg(n=pl.len(), **figures).sort("code")
    labels = pl.Series("group", grouping.labels, dtype=pl.String).gather(table["code"])
    table = table.select(pl.lit(name).alias("column"), labels, pl.exclude("code"))
    return large_groups(table, selection.run.about.smallest_group)


def relative_width(selection: Selection) -> pl.DataFrame:
    """Median width as a share of the actual value's size, by decile of that value. Zeros are left out."""
    actual = selection.take(selection.outcomes.actual)
    codes, starts, ends = quantile_bins(actual)
    frame = pl.DataFrame({"code": codes, "actual": actual, "width": selection.measures["size"]})
    share = pl.col("width") / pl.when(pl.col("actual") != 0).then(pl.col("actual").abs())
    table = frame.group_by("code").agg(n=pl.len(), relative_width=share.median()).sort("code")
    least = selection.run.about.smallest_group
    return large_groups(
        table.select(pl.Series("range", range_labels(starts, ends, bool(least))), pl.exclude("code")), least
    )


def density(selection: Selection, name: str) -> Density | None:
    """None when no row has both a value and a finite width."""
    if columns.scale_of(selection.run, name) == "category":
        raise InputError(f"“{name}” holds labels. Choose a number or a date to draw width against.")
    across = _cells(selection.take(columns.numbers(selection.run, name)), MAP_COLUMNS)
    up = _cells(selection.measures["size"].to_numpy(), MAP_ROWS)
    if across is None or up is None:
        return None
    (x, x_codes), (width, width_codes) = across, up
    shape = len(width) + 2, len(x) + 2
    counts = np.bincount(width_codes * shape[1] + x_codes, minlength=shape[0] * shape[1]).reshape(shape)[1:-1, 1:-1]
    counts[counts < selection.run.about.smallest_group] = 0
    return Density(x, width, counts, selection.count - int(counts.sum()))


def _cells(values: Floats, most: int) -> tuple[Floats, Ints] | None:
    """Even cells over the bulk of the values. Code 0 and the last code are off the map."""
    sample = values[:: len(values) // EDGE_SAMPLE + 1]
    sample = sample[np.isfinite(sample)]
    if not len(sample):
        return None
    low, high = np.quantile(sample, TRIMMED, method="lower"), np.quantile(sample, 1 - TRIMMED, method="higher")
    if (sample == np.round(sample)).all():
        step = float(np.ceil((high - low + 1) / most))  # whole cells, or years would alias into stripes
        start = low // step * step - 0.5
    else:
        # Rounded, so that no edge is a row's value.
        step = float(f"{max((high - low) / (most - 1), abs(high) * 1e-3) or 1:.2g}")
        start = low // step * step
    count = int((high - start) // step) + 1
    codes = np.fmin(np.fmax((values - start) / step + 1, 0), count + 1).astype(np.uint16)
    return start + step * (np.arange(count) + 0.5), codes
