"""A table as JSON or CSV."""

from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

CSV_BATCH = 100_000
FORMULA_START = r"^\s*[=+\-@\t\r]"


def to_json(content: Any) -> bytes:
    """Infinities and NaN become null, so the text is always valid JSON."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def csv_chunks(frame: pl.DataFrame) -> Iterator[bytes]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    yield (
        pl.DataFrame([_as_text(pl.Series([name])).alias(str(i)) for i, name in enumerate(frame.columns)])
        .write_csv(include_header=False)
        .encode()
    )
    for batch in frame.iter_slices(CSV_BATCH):
        columns = {str(i): _as_text(column.alias("")) for i, column in enumerate(batch)}
        yield pl.DataFrame(columns).write_csv(include_header=False).encode()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    risky = column.str.contains(FORMULA_START) & column.cast(pl.Float64, strict=False).is_null()
    return ("'" + column).zip_with(risky.fill_null(False), column)
