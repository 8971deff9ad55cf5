"""A row for each quantile, turned into a row for each forecast. Its cells are moved before they are understood."""

from dataclasses import replace

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Ints, Mask
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.quantiles import DIGITS, quantile_name
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.cells import as_text, value_counts
from coverlens.engine.reading.forecasts.counts import Counts, described
from coverlens.engine.reading.forecasts.names import OUTPUT_TYPE, known
from coverlens.engine.reading.sheet import Sheet, check_size

GRID = 10**DIGITS
# scoringutils can restate a quantile's level in these.
RESTATED = "range", "boundary", "interval_range"
OTHER_TYPES = "Set aside {} of other output types"
NO_QUANTILE = "Set aside {} without a quantile level"
REPEATED = "Set aside {} whose forecast has that quantile again further down"


def pivoted(sheet: Sheet, quantile: str, value: str, counts: Counts) -> Sheet:
    kind = known(OUTPUT_TYPE, sheet.columns)
    usable = _quantile_rows(sheet.columns[kind], counts) if kind else None
    consumed = quantile, value, kind if usable is not None else None, *RESTATED
    keys = {name: cells for name, cells in sheet.columns.items() if name not in consumed}
    places = _places(sheet.columns[quantile])
    has_level = places > 0 if usable is None else (places > 0) & usable
    counts.add(NO_QUANTILE, (len(places) if usable is None else int(usable.sum())) - int(has_level.sum()))
    if not has_level.any():
        raise InputError(f"{sheet.file} has no row with a quantile level, such as 0.05, in {quoted(quantile)}.")
    values = sheet.columns[value]
    if not has_level.all():
        kept = pl.Series(has_level)
        keys = {name: cells.filter(kept) for name, cells in keys.items()}
        values, places = values.filter(kept), places[has_level]
    present = np.flatnonzero(np.bincount(places))
    heads, forecast = _forecasts(keys, len(places))
    if 2 * len(heads) > len(places):
        raise InputError(
            f"Most forecasts in {sheet.file} have only one quantile, and an interval needs two. If a column differs "
            f"between the rows of one forecast, leave it out with {setting('drop')}."
        )
    check_size(sheet.file, columns=len(present), unpacked_bytes=8 * len(present) * len(heads))
    table, repeats = _spread(values, forecast, len(heads), places, present)
    if len(repeats):
        counts.add(REPEATED, len(repeats), described({name: cells[int(repeats[0])] for name, cells in keys.items()}))
    columns = {name: cells.gather(heads) for name, cells in keys.items()}
    return replace(sheet, columns=columns | {quantile_name(at / GRID): cells for at, cells in table.items()})


def _quantile_rows(kinds: pl.Series, counts: Counts) -> Mask | None:
    """None if the column is not one of output types."""
    found = dict(value_counts(as_text(kinds)).sort("value").iter_rows())
    if not (spellings := [kind for kind in found if kind.casefold() == "quantile"]):
        return None
    for kind in found.keys() - spellings:
        counts.add(OTHER_TYPES, found[kind], quoted(kind))
    return kinds.is_in(spellings).fill_null(False).to_numpy()


def _places(cells: pl.Series) -> Ints:
    """Each row's level in ten-thousandths, or 0 if it has none."""
    levels = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and levels.null_count() > len(cells) / 2:
        levels = cells.str.replace(",", ".", literal=True).str.strip_chars("% qQ").cast(pl.Float64, strict=False)
    shares = levels.to_numpy()
    is_percent = (shares[:: len(shares) // 1009 + 1] > 1).mean() > 0.5
    scaled = shares * (GRID / 100 if is_percent else GRID) + 0.5
    scaled[~((scaled >= 1) & (scaled < GRID))] = 0
    return scaled.astype(np.uint16)


def _forecasts(keys: dict[str, pl.Series], count: int) -> tuple[Ints, Ints]:
    """The first row of each forecast, and each row's forecast.

    A forecast's rows usually stand together, so only the first row of each such run needs hashing.
    """
    frame = pl.DataFrame({str(at): cells for at, cells in enumerate(keys.values())} or {"0": np.zeros(count)})
    changes = frame.select(pl.any_horizontal(pl.all().slice(1).ne_missing(pl.all().slice(0, count - 1))).arg_true())
    starts = np.append(0, changes.to_series().to_numpy() + 1).astype(np.int64)
    first = frame[starts].with_row_index().select(pl.first("index").over(frame.columns)).to_series().to_numpy()
    is_first = first == np.arange(len(first))
    return starts[is_first], np.repeat((is_first.cumsum(dtype=np.int32) - 1)[first], np.diff(starts, append=count))


def _spread(
    values: pl.Series, forecast: Ints, count: int, places: Ints, present: Ints
) -> tuple[dict[int, pl.Series], Ints]:
    """A column for each level, and the rows that a later one overwrites."""
    offsets = np.zeros(GRID, dtype=np.int32)
    offsets[present] = np.arange(len(present)) * count
    cells, own = offsets.take(places) + forecast, np.arange(len(values), dtype=np.int32)
    rows = np.full(len(present) * count, -1, dtype=np.int32)
    rows[cells] = own
    is_empty = rows < 0
    has_repeats = len(rows) - np.count_nonzero(is_empty) < len(values)
    spread = values.gather(pl.Series(rows).set(pl.Series(is_empty), None) if is_empty.any() else rows.view(np.uint32))
    table = {place: spread.slice(at * count, count) for at, place in enumerate(present.tolist())}
    return table, np.flatnonzero(rows[cells] != own) if has_repeats else own[:0]
