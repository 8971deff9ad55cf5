"""A table as JSON or CSV."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson
import polars as pl

from coverlens.engine.core.table import by_position

CSV_BATCH_CELLS = 2_000_000
FORMULA_START = r"^\s*[=+\-@\t\r]"


def to_json(content: Any) -> bytes:
    """Infinities and NaN become null, so the text is always valid JSON."""
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY)


def csv_chunks(frames: pl.DataFrame | Iterable[pl.DataFrame]) -> Iterator[bytes]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    for position, frame in enumerate([frames] if isinstance(frames, pl.DataFrame) else frames):
        if not position:
            yield _header(frame)
        # Each batch costs a little for every column, so text is made safe beforehand.
        safe = by_position(_as_text(column.alias("")) for column in frame)
        for batch in safe.iter_slices(max(1, CSV_BATCH_CELLS // frame.width)):
            yield batch.write_csv(include_header=False, datetime_format="%Y-%m-%d %H:%M:%S%.f").encode()


def _header(frame: pl.DataFrame) -> bytes:
    names = pl.Series(frame.columns, dtype=pl.String)
    # Without the mark, Excel reads UTF-8 as its own code page. A file of plain ASCII is better off without it.
    texts = (column.alias("") for column in (names, *frame) if column.dtype == pl.String)
    is_ascii = all((text.str.len_bytes() == text.str.len_chars()).all() for text in texts)
    return _as_text(names).to_frame().transpose().write_csv(include_header=False, include_bom=not is_ascii).encode()


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):  # which CSV has no way to write
        column = pl.Series([None if cell is None else str(cell) for cell in column.to_list()], dtype=pl.String)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = column.cast(pl.String)
    risky = column.str.contains(FORMULA_START) & column.cast(pl.Float64, strict=False).is_null()
    return ("'" + column).zip_with(risky.fill_null(False), column) if risky.any() else column
