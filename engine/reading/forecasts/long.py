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
BLOCK = 65_536  # rows whose work stays in the processor's cache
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
    present = np.sort(pl.Series(places).unique().to_numpy())
    heads, forecast = _forecasts(keys, len(places))
    if 2 * len(heads) > len(places):
        raise InputError(
            f"Most forecasts in {sheet.file} have only one quantile, and an interval needs two. If a column differs "
            f"between the rows of one forecast, leave it out with {setting('drop')}."
        )
    check_size(sheet.file, columns=len(present), unpacked_bytes=8 * len(present) * len(heads))
    table, repeats = _spread(values.rechunk(), forecast, len(heads), places, present)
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
    starts = np.append(0, changes.to_series().to_numpy().astype(np.int64) + 1)
    is_scattered = len(starts) > count / 2
    hashes = (frame if is_scattered else frame[starts]).hash_rows().to_frame("key").with_row_index()
    heads = hashes.lazy().group_by("key").agg(pl.min("index")).sort("index").with_row_index("forecast").collect()
    forecast = hashes.join(heads, on="key", how="left", maintain_order="left")["forecast"].to_numpy()
    first = heads["index"].to_numpy()
    return (first, forecast) if is_scattered else (starts[first], np.repeat(forecast, np.diff(starts, append=count)))


def _spread(
    values: pl.Series, forecast: Ints, count: int, places: Ints, present: Ints
) -> tuple[dict[int, pl.Series], Ints]:
    """A column for each level, and the rows that a later one overwrites."""
    offsets = np.zeros(GRID, dtype=np.int64)
    offsets[present] = np.arange(len(present)) * count
    # Numbers are moved as they are, and text by its row number.
    is_text = not values.dtype.is_numeric()
    moved = np.arange(len(values), dtype=float) if is_text else values.cast(pl.Float64).to_numpy()
    table, is_set = np.full(len(present) * count, np.nan), np.zeros(len(present) * count, dtype=bool)
    for start in range(0, len(values), BLOCK):
        block = slice(start, start + BLOCK)
        cells = offsets.take(places[block]) + forecast[block]
        table[cells], is_set[cells] = moved[block], True
    repeats = np.arange(0)
    if np.count_nonzero(is_set) < len(values):
        repeats = np.flatnonzero(~pl.Series(offsets.take(places) + forecast).is_last_distinct().to_numpy())
    columns = (pl.Series(each, nan_to_null=True) for each in table.reshape(len(present), count))
    own = (values.gather(each.cast(pl.UInt32)) if is_text else each for each in columns)
    return dict(zip(present.tolist(), own, strict=True)), repeats
