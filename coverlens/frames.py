"""The caller's frames and arrays as one Polars frame, and results as the caller's kind of frame."""

import os
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import beside, column_key, find_column
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import check_size, distinct_names
from coverlens.engine.store.files import parquet_bytes

ALIGN = "Reorder one of them, or pass its values with .to_numpy() if they are in the same order."


@dataclass(frozen=True)
class FrameKind:
    library: str = "polars"
    index: Any = field(default=None, compare=False, repr=False)
    """That of a pandas frame, if the run's rows are still numbered as its rows are."""

    def of(self, frame: pl.DataFrame, rows: np.ndarray | None = None) -> Any:
        if self.library == "pandas":
            index = None if rows is None or self.index is None else self.index[rows]
            return sys.modules["pandas"].DataFrame(
                {column.name: column.to_numpy(writable=True) for column in frame}, index
            )
        return frame.to_arrow() if self.library == "pyarrow" else frame


@dataclass
class Columns:
    """A table being put together. Arrays are taken by position, and pandas Series by their index."""

    named: dict[str, pl.Series]
    own: list[str]
    """The names of the frame's own columns, in order."""
    kind: FrameKind
    has_pandas_frame: bool = False

    @classmethod
    def of(cls, data: Any, mentioned: Collection[str] = ()) -> Self:
        """A pandas index that describes its rows becomes a column. Row numbers do only if they are `mentioned`."""
        if data is None:
            return cls({}, [], FrameKind())
        if isinstance(data, np.ndarray) and data.ndim == 2:
            data = {f"x{position}": values for position, values in enumerate(data.T)}
        if isinstance(data, Mapping):
            table = cls({}, [], FrameKind())
            table.own = [table.add(str(name), values, keep_name=True) for name, values in data.items()]
            return table
        if _is_pandas(data, "Series"):
            data = data.to_frame("y" if data.name is None else data.name)
        if _is_pandas(data, "DataFrame"):
            data = _unnested(data)
            levels = [data.index.get_level_values(at) for at in range(data.index.nlevels)]
            levels = [level for level in levels if _describes_rows(level, data, mentioned)]
            header = [*map(name_text, data.columns), *(name_text(level.name or "date") for level in levels)]
            check_size("The frame", rows=len(data), columns=len(header))
            parts = [*(values for _, values in data.items()), *levels]
            named = dict(zip(distinct_names(header, Notes()), map(_series, parts), strict=True))
            return cls(named, list(named)[: data.shape[1]], FrameKind("pandas", data.index), True)
        frame = data.collect() if isinstance(data, pl.LazyFrame) else data
        if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "schema"):
            raise InputError(f"The data must be a frame, a 2-D array or a path, and not a {type(data).__name__}.")
        frame = pl.DataFrame(frame)
        named = {column.name: _storable(column) for column in frame}
        return cls(named, frame.columns, FrameKind(library_of(data) if library_of(data) == "pyarrow" else "polars"))

    def add(self, keyword: str, values: Any, keep_name: bool = False) -> str:
        """The name that the column gets: its own if that is free, or else the keyword."""
        values = self.lined_up(keyword, values)
        shape: tuple[int, ...] = (len(values),) if library_of(values) == "pyarrow" else np.shape(values)
        if shape[1:] == (1,):
            values = np.asarray(values)[:, 0]
        elif len(shape) != 1:
            raise InputError(f"{keyword} must be a column's name or one value for each row, but has shape {shape}.")
        column, own = _series(values), getattr(values, "name", None)
        if self.named and len(column) != (height := len(next(iter(self.named.values())))):
            raise InputError(f"{keyword} has {len(column):,} values, but the data has {height:,} rows.")
        own = own if isinstance(own, str) and own.strip() and not keep_name else keyword
        if own in self.named and self.named[own].equals(column):
            return own
        name = keyword if find_column(own, self.named) else own
        while any(column_key(name) == column_key(taken) for taken in self.named):
            name += " (given)"
        self.named[name] = column
        return name

    def lined_up(self, keyword: str, values: Any) -> Any:
        if not _is_pandas(values, "DataFrame", "Series"):
            return values
        index, own = self.kind.index, values.index
        if index is None:
            self.kind = FrameKind(self.kind.library if self.own else "pandas", own)
        if index is None or own.equals(index):
            return values
        # 0, 1, 2… may be labels, or only say that the labels were lost. And with no frame, arrays have no known order.
        is_counted = any(each.equals(sys.modules["pandas"].RangeIndex(len(each))) for each in (index, own))
        if is_counted or not (self.has_pandas_frame and own.is_unique and index.isin(own).all()):
            raise InputError(f"The index of {keyword} does not line up with that of the other data. {ALIGN}")
        return values.reindex(index)

    def followed_by(self, data: Any, added: pl.DataFrame) -> Any:
        """The caller's own frame, with more columns. One of its own that has such a name gives it up."""
        if self.has_pandas_frame:
            labels = beside(list(data.columns), added.columns)
            own = data if labels == list(data.columns) else data.set_axis(labels, axis=1)
            return own.assign(**{column.name: column.to_numpy(writable=True) for column in added})
        own = pl.DataFrame(dict(zip(beside(self.named, added.columns), self.named.values(), strict=True)))
        return self.kind.of(own.hstack(added))

    def frame(self) -> pl.DataFrame:
        return pl.DataFrame(self.named).rechunk()


def as_file(data: Any, folder: str, name: str, mentioned: Collection[str] = ()) -> str:
    """A frame is written into the folder, so that it is read as any file is."""
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    Path(folder, name).write_bytes(
        parquet_bytes((data if isinstance(data, Columns) else Columns.of(data, mentioned)).frame())
    )
    return str(Path(folder, name))


def _unnested(data: Any) -> Any:
    """sktime's `evaluate` holds each window's forecasts and true values as frames inside a row."""
    nested = [name for name in ("y_pred_interval", "y_pred_quantiles") if name in data.columns]
    if not (nested and {"y_test", "cutoff"} <= set(data.columns)):
        return data
    windows = []
    for forecasts, truths, cutoff in zip(data[nested[0]], data["y_test"], data["cutoff"], strict=True):
        window = forecasts.set_axis([*map(name_text, forecasts.columns)], axis=1)
        own = {"y": truths} if truths.ndim == 1 else {name_text(name): values for name, values in truths.items()}
        windows.append(window.assign(**own, cutoff=cutoff))
    return sys.modules["pandas"].concat(windows)


def name_text(name: Any) -> str:
    return " ".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name)


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _is_pandas(value: Any, *classes: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, name) for name in classes))


def _describes_rows(level: Any, frame: Any, mentioned: Collection[str]) -> bool:
    if level.name is None:
        return level.dtype.kind == "M" or str(level.dtype).startswith("period")
    numbers_rows = level.dtype.kind in "iu" and level.is_unique and name_text(level.name) not in mentioned
    return not numbers_rows and level.name not in frame.columns


def _series(values: Any) -> pl.Series:
    if _is_pandas(values, "Series", "Index", "Categorical"):
        missing, dtype = np.asarray(values.isna()), values.dtype
        known = values[~missing].to_numpy("datetime64[us]" if dtype.kind == "M" else None)
        column = _series(known)
        if getattr(dtype, "tz", None):
            column = column.dt.replace_time_zone("UTC")
        return (
            column.gather(pl.Series(np.cumsum(~missing) - 1).set(pl.Series(missing), None)) if missing.any() else column
        )
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _storable(pl.Series(values))
    array = np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
    if array.dtype.kind == "O":  # the reader makes sense of mixed cells, as it does in a file
        return pl.Series([None if cell is None else str(cell) for cell in array], dtype=pl.String)
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    return pl.Series(array.astype(np.float32) if array.dtype == np.float16 else array)


def _storable(column: pl.Series) -> pl.Series:
    return _series(np.fromiter(column, object, len(column))) if column.dtype == pl.Object else column
