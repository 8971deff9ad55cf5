"""Parquet files, whose columns already have names and types."""

from pathlib import Path

import polars as pl

from engine.errors import InputError
from engine.reading.cells import standard
from engine.reading.notes import Notes
from engine.reading.sheet import Sheet, check_size, distinct_names

PROBE_ROWS = 100
SMALLEST_CELL_BYTES = 8


def load_parquet(path: Path, notes: Notes, sample_rows: int | None) -> Sheet:
    try:
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        rows, width = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_size(path.name, rows=rows, columns=width, unpacked_bytes=rows * width * SMALLEST_CELL_BYTES)
        if not rows or not width:
            raise InputError(f"{path.name} has no rows of data.")
        # Polars does not expose the unpacked sizes in the metadata, so long texts are judged from the first rows.
        probe = scan.head(PROBE_ROWS).collect()
        check_size(path.name, unpacked_bytes=int(probe.estimated_size() / probe.height * rows))
        columns = (scan.head(sample_rows) if sample_rows else scan).collect().get_columns()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        raise InputError(f"{path.name} is a damaged Parquet file. Save or copy it again.") from None
    names = distinct_names([column.name for column in columns], notes)
    for name, column in zip(names, columns, strict=True):
        if column.dtype.is_nested() or column.dtype == pl.Binary:
            notes.about(name, "Lists and other packed values cannot be used, and count as missing in {}.")
        elif column.dtype == pl.Duration:
            notes.about(name, "Durations were read as seconds in {}.")
        elif getattr(column.dtype, "time_zone", None):
            notes.about(name, "Times with a time zone were converted to UTC in {}.")
    cells = {name: standard(column.rename("")) for name, column in zip(names, columns, strict=True)}
    return Sheet(path.name, cells, "parquet")
