"""A file or a frame of any length, given its intervals a batch at a time."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import polars as pl

from coverlens.engine.core.names import beside
from coverlens.engine.core.progress import Progress
from coverlens.engine.predicting.predictor import Predictor
from coverlens.engine.reading.cells import blanks, filled
from coverlens.engine.reading.files import BATCH_ROWS, load_batches, load_sheet
from coverlens.engine.reading.later import laid_out
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import Schema
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.reading.typed import sheet_of_frame

PLAIN_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d+)?$"


def predict_file(predictor: Predictor, path: Path, notes: Notes, progress: Progress) -> Iterator[pl.DataFrame]:
    """The file's rows as they came, each followed by its interval."""
    names, done = None, 0
    for sheet, total in later_batches(path, predictor.schema, notes):
        progress("Predicting", done, max(total, done + 1))
        cells = sheet.typed or sheet.columns
        names = names or list(cells)
        added = predictor.predict(sheet)
        own = {name: cells.get(name, blanks(sheet.height)) for name in names}
        yield pl.DataFrame(dict(zip(beside(names, added.columns), own.values(), strict=True))).hstack(added)
        done += sheet.height
    progress("Predicting", done, done)


def later_batches(path: Path, schema: Schema, notes: Notes) -> Iterator[tuple[Sheet, int]]:
    """A forecast's quantiles may lie anywhere in its file, so a backtest is one batch, a row for each forecast."""
    if schema.forecasts is None:
        yield from load_batches(path, schema.reading, notes)
        return
    sheet = laid_out(load_sheet(path, schema.reading, notes, None), schema)
    yield sheet, sheet.height


def predict_frame(predictor: Predictor, frame: pl.DataFrame, progress: Progress) -> pl.DataFrame:
    """Only the added columns."""
    parts = []
    for start in range(0, frame.height, BATCH_ROWS):
        if frame.height > BATCH_ROWS:
            progress("Predicting", start, frame.height)
        parts.append(predictor.predict(sheet_of_frame("The frame", frame.slice(start, BATCH_ROWS), Notes())))
    return pl.concat(parts)


def write_parquet(batches: Iterable[pl.DataFrame], file: IO[bytes], keeps_types: bool) -> None:
    """Unless it `keeps_types`, a column of text becomes one of numbers if that loses nothing in any batch."""
    with TemporaryDirectory() as folder:
        parts: list[Path] = []
        types: dict[int, type[pl.DataType]] = {}
        for batch in batches:
            if not keeps_types:
                types = _number_types(batch, types if parts else None)
            parts.append(Path(folder, str(len(parts))))
            batch.write_parquet(parts[-1], compression="lz4")
        casts = [pl.nth(position).cast(types.get(position, dtype)) for position, dtype in enumerate(batch.dtypes)]
        pl.scan_parquet(parts, glob=False, low_memory=True).select(casts).sink_parquet(file, row_group_size=BATCH_ROWS)


def _number_types(batch: pl.DataFrame, earlier: dict[int, type[pl.DataType]] | None) -> dict[int, type[pl.DataType]]:
    types = {}
    for position, named in enumerate(batch):
        column = named.alias("")
        is_open = (
            column.dtype == pl.String
            and named.name not in ("caution", "set")
            and (earlier is None or position in earlier)
        )
        if is_open and column.head(100).str.contains(PLAIN_NUMBER).all() and column.str.contains(PLAIN_NUMBER).all():
            is_whole = filled(column.cast(pl.Int64, strict=False)) == filled(column)
            types[position] = (earlier or {}).get(position, pl.Int64) if is_whole else pl.Float64
    return types
