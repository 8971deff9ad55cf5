"""A classifier's arrays, as the columns that a file of its answers would have."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.text import counted
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.reading.cells import as_text
from coverlens.engine.reading.classes import in_order
from coverlens.frames import Columns, name_text


def sets_by_level(sets: Any, count: int) -> list[Any]:
    """MAPIE gives its predictions and an array of rows × classes × levels."""
    sets = sets[1] if isinstance(sets, tuple) and len(sets) == 2 and getattr(sets[1], "ndim", 0) == 3 else sets
    parts = list(np.moveaxis(sets, 2, 0)) if getattr(sets, "ndim", 0) == 3 else [sets]
    if len(parts) != count:
        raise InputError(
            f"The sets are for {counted(len(parts), 'level')}, but level has {count}. List each, in their order."
        )
    return parts


def set_column(table: Columns, sets: Any, actual: str, classes: Any) -> str:
    """From a list of labels for each row, or from rows × classes of true and false."""
    cells = np.asarray(table.lined_up("set", sets)) if _is_matrix(sets) else np.zeros(0, dtype=object)
    is_membership = cells.dtype.kind in "biuf" and np.isin(cells, (0, 1)).all()
    if cells.dtype.kind == "f" and not is_membership and (cells % 1).any():
        raise InputError("An array of sets holds only true and false. Pass probabilities as probability=….")
    if is_membership:
        labels = tuple(_classes(table, sets, actual, classes))
        return table.add("set", Sets(labels, 1.0 - cells.T).written()["set"])
    if not isinstance(sets, pl.Series):
        cells = table.lined_up("set", sets)
        sets = pl.Series(
            [_listed(cell) for cell in (cells.to_pylist() if hasattr(cells, "to_pylist") else cells)], dtype=pl.String
        )
    return table.add("set", sets)


def probability_columns(table: Columns, chances: Any, actual: str, classes: Any) -> list[Any]:
    """From one value for each row, rows × classes, or a mapping of classes to either names or values."""
    if isinstance(chances, Mapping):
        by_class = {name_text(label): values for label, values in chances.items()}
    elif _is_matrix(chances):
        labels, cells = _classes(table, chances, actual, classes), np.asarray(table.lined_up("probability", chances))
        by_class = dict(zip(labels, cells.T, strict=True))
    else:
        return [["", table.add("probability", chances, keep_name=True)]]
    return [
        [label, values if isinstance(values, str) else table.add(f"P({label})", values, keep_name=True)]
        for label, values in by_class.items()
    ]


def names_columns(value: Any, key: str) -> bool:
    """Whether a `set` or a `probability` has no values of its own."""
    if key == "set" or not isinstance(value, Mapping | list | tuple):
        return isinstance(value, str)
    return all(isinstance(part, str) for part in (value.values() if isinstance(value, Mapping) else value))


def _is_matrix(values: Any) -> bool:
    if isinstance(values, list):
        first = values[0] if values else None
        # Pairs of whole numbers are sets of two classes.
        kinds = (bool, float, int) if isinstance(first, list) and first[2:] else (bool, float)
        is_row = isinstance(first, list) and len(first) > 1 and isinstance(first[0], kinds)
        return is_row and len({len(row) for row in values}) == 1
    return len(getattr(values, "shape", ())) == 2 and values.shape[1] > 1


def _listed(cell: Any) -> str | None:
    if isinstance(cell, str) or not hasattr(cell, "__iter__"):
        return None if cell is None or cell != cell else str(cell)
    return json.dumps(sorted(map(str, cell)), ensure_ascii=False)


def _classes(table: Columns, matrix: Any, actual: str, given: Any) -> list[str]:
    """Unless they are given or a frame names them, they are the true labels in order, as scikit-learn has them."""
    width = np.shape(matrix)[1]
    if given is None and hasattr(matrix, "columns") and list(matrix.columns) != list(range(width)):
        given = matrix.columns
    if given is not None:
        if len(labels := [*map(name_text, given)]) != width:
            raise InputError(f"classes has {counted(len(labels), 'label')}, and the array has {width:,} columns.")
        return labels
    truths = table.named[resolve_column(actual, table.named)]
    found = as_text(truths.fill_nan(None) if truths.dtype.is_float() else truths).drop_nulls().unique()
    labels = in_order(found) if truths.dtype.is_numeric() else sorted(found)
    if len(labels) == width:
        return labels
    if set(labels) <= set(places := [*map(str, range(width))]) and "0" in labels:
        return places
    raise InputError(
        f"The array has {width:,} columns, and the true values have {counted(len(labels), 'class', 'classes')}. "
        "Say which class each column is, with classes=model.classes_."
    )
