"""A table as JSON or CSV."""

from collections.abc import Iterator
from typing import Any

import orjson
import polars as pl

CSV_BATCH_CELLS = 2_000_000
FORMULA_START = r"^\s*[=+\-@\t\r]"


def to_json(content: Any) -> bytes:
    """Infinities and NaN become null, so the text is always valid JSON."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def csv_chunks(frame: pl.DataFrame) -> Iterator[bytes]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    names = pl.Series(frame.columns, dtype=pl.String)
    # Without the mark, Excel reads UTF-8 as its own code page. A file of plain ASCII is better off without it.
    is_ascii = all(
        (text.str.len_bytes() == text.str.len_chars()).all() for text in (names, *frame) if text.dtype == pl.String
    )
    yield _as_text(names).to_frame().transpose().write_csv(include_header=False, include_bom=not is_ascii).encode()
    # Each batch costs a little for every column, so text is made safe beforehand.
    safe = pl.DataFrame({str(i): _as_text(column.alias("")) for i, column in enumerate(frame)})
    for batch in safe.iter_slices(max(1, CSV_BATCH_CELLS // frame.width)):
        yield batch.write_csv(include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.f").encode()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    risky = column.str.contains(FORMULA_START) & column.cast(pl.Float64, strict=False).is_null()
    return ("'" + column).zip_with(risky.fill_null(False), column) if risky.any() else column
