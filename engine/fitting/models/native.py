"""The kind of frame that an estimator object was fitted on, so that new rows can reach it in the same form."""

from contextlib import suppress
from importlib import import_module
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from coverlens.engine.reading.cells import as_text


class Native(BaseModel):
    library: Literal["pandas", "polars", "pyarrow", "numpy"] = "polars"
    labels: list[Any] = []
    """A pandas frame's own column labels and, next, their types."""
    dtypes: list[str] = []
    is_understood: bool = True
    """Whether the columns came from a file, through the reader. Otherwise they are as their owner wrote them."""

    def frame(self, columns: pl.DataFrame) -> Any:
        if self.library == "polars":
            return columns
        if self.library != "pandas":
            return columns.to_numpy() if self.library == "numpy" else columns.to_arrow()
        pandas, parts = import_module("pandas"), []  # whoever fitted on it has it
        for column, dtype in zip(columns, self.dtypes, strict=True):
            part = pandas.Series(column.to_numpy(writable=True))
            with suppress(ValueError, TypeError):  # whole numbers with a gap stay floats
                part = part if column.dtype.is_float() and "int" in dtype else part.astype(dtype)
            parts.append(part.where(part.notna(), np.nan) if dtype == "object" else part)
        labels = [tuple(label) if isinstance(label, list) else label for label in self.labels]
        return pandas.concat(parts, axis=1).set_axis(pandas.Index(labels), axis=1)

    def column(self, cells: pl.Series, understood: pl.Series, dtype: pl.DataType) -> pl.Series:
        """New cells, in the type that the estimator knows."""
        if self.is_understood or cells.dtype == dtype:
            return understood if self.is_understood else cells
        if dtype == pl.Boolean:
            return as_text(cells).str.to_lowercase().is_in(["true", "yes", "1"])
        if understood.dtype == pl.String or not (dtype.is_numeric() or dtype.is_temporal()):
            return as_text(cells).cast(dtype, strict=False)
        return understood if dtype.is_integer() else understood.cast(dtype)
