"""The three ways to an `Audit`. Frames are written to a file, so that they are read and judged as any file is."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from coverlens.class_arrays import names_columns, probability_columns, set_column, sets_by_level
from coverlens.engine.building import pipeline
from coverlens.engine.bundles import verifying
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import worded_for
from coverlens.engine.core.names import resolve_column
from coverlens.engine.core.spec import ImportSpec, Reading, RunSpec, load_settings
from coverlens.engine.reading import read_table
from coverlens.engine.store import Store
from coverlens.frames import Columns, FrameKind, as_file, library_of, name_text
from coverlens.notebook import progress
from coverlens.results import Audit

type Data = Any
"""A pandas, Polars or Arrow frame, a dict of columns, a 2-D array, or the path of a file or a spec."""
type Column = Any
"""A column's name, or one value for each row."""
COLUMN_KEYS = "target", "actual", "lower", "upper", "predicted", "time", "origin", "group"
CLASS_ARRAYS = {"set": set_column, "probability": probability_columns}
RESHAPING_KEYS = "filter", "derive", "rename"


@worded_for("python")
def audit(
    data: Data = None,
    *,
    actual: Column = None,
    lower: Column = None,
    upper: Column = None,
    intervals: Any = None,
    set: Any = None,
    probability: Any = None,
    classes: Any = None,
    level: float | Sequence[float] | None = None,
    by: Column | Sequence[Column] = None,
    name: str | None = None,
    **settings: Any,
) -> Audit:
    """Audits a model's intervals, sets or probabilities, as `coverlens import` does. Other keywords are spec keys.

    A backtest needs no column names, and `truth` may be a frame of its true values.
    `intervals` stands for `lower` and `upper`: an array of shape (n, 2), or (n, 2, k) with k levels in `level`.
    `set` and `probability` may be arrays of rows × classes, whose columns are `classes` or else the sorted labels.
    """
    levels = [None] if level is None else np.ravel(level).tolist()
    # A caller who writes intervals=… will try these plurals too.
    sets, probability = settings.pop("sets", set), settings.pop("probabilities", probability)
    keys = settings | {"actual": actual, "by": by, "name": name, "probability": probability, "classes": classes}
    keys |= {"lower": lower, "upper": upper}
    if sets is not None and intervals is None:
        pairs = [{"set": each} for each in sets_by_level(sets, len(levels))]
    elif intervals is None and len(levels) == 1:
        pairs = [{}]
    elif intervals is None or any(each is not None for each in (lower, upper, sets, probability)):
        raise InputError("Pass either intervals=…, or lower=… and upper=… with one level.")
    else:
        pairs = _pairs(intervals, len(levels))
    # The first level goes last, so that the name means it.
    audits = [
        _make(ImportSpec, data, keys | pair | {"level": at}) for pair, at in zip(pairs[::-1], levels[::-1], strict=True)
    ]
    return replace(audits[-1], _by_level={each.level: each.id for each in audits} if audits[1:] else {})


@worded_for("python")
def fit(
    data: Data,
    target: Column = None,
    *,
    estimator: Any = None,
    level: float | None = None,
    by: Column | Sequence[Column] = None,
    name: str | None = None,
    **settings: Any,
) -> Audit:
    """Fits CV+ intervals or sets to a table and audits them, as `coverlens run` does. Other keywords are spec keys.

    An `estimator` object is cloned for each fold, and gets the frame as it is, without the target.
    """
    keys = settings | {"target": target, "level": level, "by": by, "name": name}
    if estimator is None or isinstance(estimator, str):
        return _make(RunSpec, data, keys | {"estimator": estimator})
    path = f"{type(estimator).__module__}.{type(estimator).__qualname__}"
    return _make(RunSpec, data, keys | {"estimator": path}, estimator)


@worded_for("python")
def open(run: str) -> Audit:
    """A stored run, by its id or name."""
    store = Store()
    return Audit(store, store.runs.find(run).id, _called=run)


def verify(path: str | os.PathLike[str]) -> verifying.Verification:
    """Works out a bundle's figures again from its rows. The result is true if nothing was altered."""
    return verifying.verify(Path(path))


def _pairs(intervals: Any, count: int) -> list[dict[str, Any]]:
    if isinstance(intervals, tuple) and len(intervals) == 2:  # MAPIE's points and intervals, or both bounds
        if np.ndim(intervals[1]) == 1 and count == 1:
            return [{"lower": intervals[0], "upper": intervals[1]}]
        intervals = intervals[1]
    shape = np.shape(intervals)
    if len(shape) not in (2, 3) or shape[1] != 2:
        raise InputError(f"intervals must have the shape (rows, 2) or (rows, 2, levels), and not {shape}.")
    if (*shape, 1)[2] != count:
        raise InputError(f"intervals holds {(*shape, 1)[2]} levels, but level has {count}. List each, in their order.")
    if hasattr(intervals, "iloc"):
        return [{"lower": intervals.iloc[:, 0], "upper": intervals.iloc[:, 1]}]
    bounds = np.asarray(intervals).reshape(shape[0], 2, count)
    return [{"lower": bounds[:, 0, at], "upper": bounds[:, 1, at]} for at in range(count)]


def _make(kind: type[RunSpec | ImportSpec], data: Data, keys: dict[str, Any], estimator: Any = None) -> Audit:
    store, keys = Store(), {key: value for key, value in keys.items() if value is not None}
    store.expire()
    with _as_files(data, keys) as (settings, table), progress() as report:
        spec = kind.parse(settings)
        model = None if estimator is None else _given_model(estimator, spec, data, keys.get("test"), table)
        made = pipeline.make(spec, store, report, model)
    if spec.public is not None or made.displaced or store.runs.find(made.id).public:
        print(*made.remarks(spec, store.runs), sep="\n", file=sys.stderr)
    frames = table.kind if table else FrameKind()
    keeps_its_rows = not (spec.filter or getattr(spec, "test", None) or getattr(spec, "is_backtest", False))
    frames = frames if keeps_its_rows else replace(frames, index=None)
    return Audit(
        store,
        made.id,
        _frames=frames,
        _trusted=_packages(getattr(spec, "estimator", None), estimator),
        _called=spec.name,
    )


def _packages(path: str | None, estimator: Any) -> frozenset[str]:
    """Code that the caller has chosen to run already."""
    if not path:
        return frozenset()
    from coverlens.engine.fitting.models.storage import MODEL_LIBRARIES, packages_of

    return frozenset({path.replace(":", ".").partition(".")[0], *packages_of(estimator)}).difference(MODEL_LIBRARIES)


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_name(value: Any) -> bool:
    return isinstance(value, str | int)


@contextmanager
def _as_files(data: Data, keys: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Columns | None]]:
    """Settings that hold only names and paths, and the table if it is in memory."""
    by = keys.get("by", [])
    by = list(by) if isinstance(by, list | tuple) or getattr(by, "inferred_type", None) else [by]
    columns = {key: keys[key] for key in COLUMN_KEYS if key in keys}
    names = [name_text(value) for value in (*columns.values(), *by) if _is_name(value)]
    arrays = {key: keys[key] for key in CLASS_ARRAYS if key in keys and not names_columns(keys[key], key)}
    classes, keys = keys.get("classes"), {key: value for key, value in keys.items() if key != "classes"}
    has_arrays, table = bool(arrays) or len(names) < len(columns) + len(by), None
    if _is_path(data) and has_arrays:
        reading = Reading.parse({key: keys[key] for key in keys.keys() & Reading.model_fields})
        keys = {key: value for key, value in keys.items() if key not in Reading.model_fields}
        data = pl.DataFrame(read_table([Path(data)], reading).table.columns)
    if not (_is_path(data) or (isinstance(data, list | tuple) and data and all(map(_is_path, data)))):
        if data is None and not has_arrays:
            raise InputError("Pass the data first: a frame, or the path of a file.")
        table = Columns.of(data, names)
        columns = {key: value if _is_name(value) else table.add(key, value) for key, value in columns.items()}
        by = [value if _is_name(value) else table.add("by", value) for value in by]
        actual = name_text(columns.get("actual", ""))
        columns |= {key: CLASS_ARRAYS[key](table, value, actual, classes) for key, value in arrays.items()}
    with tempfile.TemporaryDirectory() as folder:
        files = {key: as_file(keys[key], folder, f"{key} frame", names) for key in ("test", "truth") if key in keys}
        settings = keys | columns | files | {"by": by}
        if isinstance(data, list | tuple):
            data, settings["more_data"] = data[0], [*map(os.fspath, data[1:])]
        source = as_file(table or data, folder, "frame")
        yield load_settings(source, settings), table


def _given_model(estimator: Any, spec: Any, data: Data, test: Data, table: Columns | None) -> Any:
    from coverlens.engine.fitting.models.given import GivenModel

    if _is_path(data) or _is_path(test) or table is None:
        return GivenModel.of(estimator, [], [])
    if reshaping := [key for key in (*RESHAPING_KEYS, "scale") if getattr(spec, key)]:
        raise InputError(f"An estimator object gets your frame as it is, so do what {reshaping[0]}=… does yourself.")
    target, *dropped = (resolve_column(name, table.named) for name in (spec.target, *spec.drop))
    chosen = [resolve_column(name, table.own) for name in spec.features] or table.own
    names = [name for name in chosen if name != target and name not in dropped]
    frames = [
        _narrowed(data, table.own, names),
        *([] if test is None else [_narrowed(test, Columns.of(test).own, names)]),
    ]
    tables = [table, *([] if test is None else [Columns.of(test)])]
    cells = [pl.DataFrame({name: each.named[resolve_column(name, each.own)] for name in names}) for each in tables]
    return replace(
        GivenModel.of(estimator, frames, names),
        native=_native(frames[0]),
        cells=pl.concat(cells, how="vertical_relaxed"),
    )


def _native(frame: Any) -> Any:
    from coverlens.engine.fitting.models.native import Native

    library = library_of(frame)
    if hasattr(frame, "iloc"):
        labels = [label if isinstance(label, int | tuple) else str(label) for label in frame.columns.tolist()]
        return Native(library="pandas", labels=labels, dtypes=[*map(str, frame.dtypes)], is_understood=False)
    return Native.model_validate(
        {"library": library if library in ("numpy", "pyarrow") else "polars", "is_understood": False}
    )


def _narrowed(data: Data, own: list[str], names: list[str]) -> Any:
    from sklearn.utils import _safe_indexing

    native = data if hasattr(data, "shape") else Columns.of(data).frame()
    return _safe_indexing(native, [own.index(resolve_column(name, own)) for name in names], axis=1)
