"""A batch's file, set against the rows that a run has: which are new, which were waiting, and which are there."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.building.inputs import model_in_name, stem_of
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError, LackingError, UnmatchableError
from coverlens.engine.core.identity import file_hash
from coverlens.engine.core.names import find_column
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import AddSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, exact, listed_names
from coverlens.engine.reading.cells import whole_if_possible
from coverlens.engine.reading.expressions import rows_passing, sources_of
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.forecasts.counts import Counts, described
from coverlens.engine.reading.forecasts.files import UNNAMED_MODEL, named
from coverlens.engine.reading.forecasts.shaping import quantile_columns
from coverlens.engine.reading.later import LaterRows, laid_out, read_like
from coverlens.engine.reading.missing_codes import question_codes
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.reading.truth import Question, read_truth
from coverlens.engine.runs.batches import batch_column, batch_frame, stacked, waiting_rows
from coverlens.engine.runs.columns import source_column
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.store.layers import Stack

IDENTIFYING = 0.99


@dataclass(frozen=True)
class Addition:
    frame: pl.DataFrame
    """Empty if nothing is new."""
    content: str
    said: list[str]


def read_batch(run: Run, stack: Stack, path: Path, sha256: str, spec: AddSpec) -> Addition:
    """`run` has every row so far: it is not mended, and has all of a backtest's models."""
    about, schema, notes, counts = run.about, run.schema, Notes(), Counts()
    sheet = laid_out(load_sheet(path, schema.reading, notes, None), schema, counts, about.settings["drop"])
    if schema.forecasts and quantile_columns(sheet):
        sheet = _with_model(run, sheet, path)
        schema = schema.model_copy(
            update={"columns": schema.columns | dict.fromkeys(quantile_columns(sheet), schema.forecasts.quantiles)}
        )
    ends = quantile_columns(sheet) if schema.forecasts else list(source_of(run).bound_columns().values())
    needed = [*ends, *about.features, *(name for name in about.columns if _is_needed(run, name))]
    try:
        if schema.forecasts and not ends:
            raise LackingError(f"{path.name} has no forecasts in a known layout.")
        new = read_like(sheet, schema, list(dict.fromkeys(needed)), list(about.columns), [about.target, *ends])
    except LackingError as lacking:
        return _true_values(run, path, spec, lacking)
    known = [
        *schema.columns,
        *about.settings["drop"],
        *(s for name in schema.columns for s in sources_of(name, schema.reading)),
    ]
    others = [name for name in sheet.columns if not find_column(name, known)]
    if others and about.target not in new.table.columns:
        raise InputError(
            f"{path.name} has no column “{about.target}”, and has {listed_names(others)}, which the run does not. "
            "Rename the true values, or remove those columns if the rows are to wait for theirs."
        )
    said = [f"Left out {listed_names(others)}, which the run does not have."] * bool(others) + counts.sentences()
    said += [
        f"{counted(int(cells.sum()), 'cell')} of “{name}” could not be read, and count as missing."
        for name, cells in new.unreadable.items()
    ]
    addition = _rows(run, stack, _whole(run, new), path, sha256, spec)
    return replace(addition, said=[*addition.said, *said])


def _is_needed(run: Run, name: str) -> bool:
    about = run.about
    return name in (
        about.time,
        about.origin,
        about.entity,
        about.horizon,
        MODEL,
        *about.series,
        *about.searched,
    ) or any(source_column(run, each) == name for each in about.audited)


def _with_model(run: Run, sheet: Sheet, path: Path) -> Sheet:
    models = run.schema.columns[MODEL].labels
    if MODEL not in sheet.columns and models[1:] and not (model_in_name(path) or stem_of(path) in models):
        raise InputError(f"{path.name} does not say whose forecasts it has. Give it a column “model”.")
    is_named = models[1:] or models != [UNNAMED_MODEL]
    own = (model_in_name(path) or (stem_of(path) if models[1:] else None)) if is_named else None
    return named(sheet, own or models[0])


def _whole(run: Run, new: LaterRows) -> LaterRows:
    """With every column of the run, and only the rows that its filter keeps."""
    about, table = run.about, new.table
    empty = {name: run.column(name).clear(table.height) for name in about.columns if name not in table.columns}
    table = Table(table.columns | empty, table.kinds | about.columns)
    actual = table.columns[about.target]
    question_codes({about.target: actual}, [about.target], run.schema.reading.not_missing, Notes())
    kept = (actual.is_null() | actual.is_finite()) & (
        table.columns[MODEL].is_not_null() if MODEL in about.columns else True
    )
    if sql := about.settings["filter"]:
        kept &= rows_passing(sql, table)
    rows = np.flatnonzero(kept.to_numpy())
    return LaterRows(table.take(rows), {name: cells.gather(rows) for name, cells in new.cells.items()}, {})


def _rows(run: Run, stack: Stack, new: LaterRows, path: Path, sha256: str, spec: AddSpec) -> Addition:
    about, table = run.about, new.table
    ordered = pl.DataFrame({str(at): table.columns[name] for at, name in enumerate(sorted(table.columns))})
    content = hashlib.sha256(ordered.sort(ordered.columns).write_csv().encode()).hexdigest()
    keys = _keys(run, spec)
    theirs, ours = _hashes([_column(run, name) for name in keys], [table.columns[name] for name in keys])
    known, actual = _column(run, about.target), table.columns[about.target]
    is_exact = bool(spec.key or (run.schema.forecasts and about.time and (about.origin or about.series)))
    if spec.key and not ours.is_unique().all():
        raise InputError(f"{listed_names(keys)} does not tell the rows of {path.name} apart. Give a further key.")
    is_key = is_exact or theirs.n_unique() >= IDENTIFYING * len(theirs)
    if not is_key and (
        content in (each.content for each in stack.batches) or sha256 in (f["sha256"] for f in about.files)
    ):
        return Addition(pl.DataFrame(), content, [])
    # Rows that nothing tells apart may be new, so they can only be ones that were waiting for this true value.
    candidates = np.arange(len(theirs)) if is_key else np.arange(len(run.actual()), len(theirs))
    places = _matched(theirs.gather(candidates), ours)
    places = np.where((places >= 0) & (is_key | actual.is_not_null().to_numpy()), np.append(candidates, -1)[places], -1)
    fresh = np.flatnonzero((places < 0) & (ours.is_last_distinct().to_numpy() | (not is_exact)))
    matched = np.flatnonzero(places >= 0)
    values = pl.repeat(None, len(known), dtype=pl.Float64, eager=True).scatter(places[matched], actual.gather(matched))
    filled = _filled(run, values, keys, path)
    frames = [filled] if filled.height else []
    if len(fresh):
        rows = LaterRows(table.take(fresh), {name: cells.gather(fresh) for name, cells in new.cells.items()}, {})
        own = source_of(run).batch(rows, frozenset(spec.trust))
        frames.append(batch_frame(about, _next_row(run) + np.arange(len(fresh)), rows.table.columns, own))
    waiting, there = actual.gather(fresh).null_count(), table.height - len(fresh) - filled.height
    said = [
        f"Added {counted(len(fresh), 'row')}" + f", of which {waiting:,} wait for a true value" * bool(waiting) + "."
    ]
    said = (
        said * bool(len(fresh))
        + _gave(filled)
        + [f"{counted(there, 'row was', 'rows were')} there already."] * bool(there)
    )
    return Addition(stacked(frames) if frames else pl.DataFrame(), content, said)


def _keys(run: Run, spec: AddSpec) -> list[str]:
    about = run.about
    model = [MODEL] * (MODEL in about.columns)
    if spec.key:
        return [*model, *map(run.resolve, spec.key)]
    if model and about.time and (about.origin or about.series):
        return [
            name for name in (*model, about.time, about.origin, about.horizon, *about.series) if name in about.columns
        ]
    return [name for name in about.columns if name not in about.outcome_columns]


def _column(run: Run, name: str) -> pl.Series:
    """Of the run's rows, and then of the waiting ones."""
    waiting = [waiting_rows(run)[name]] if run.about.rows_waiting else []
    return stacked([each.to_frame("value") for each in (run.column(name), *waiting)]).to_series()


def _hashes(first: list[pl.Series], second: list[pl.Series]) -> tuple[pl.Series, pl.Series]:
    frames = [pl.DataFrame({str(at): column for at, column in enumerate(side)}) for side in (first, second)]
    hashes = stacked(frames).hash_rows()
    return hashes.head(frames[0].height), hashes.slice(frames[0].height)


def _matched(theirs: pl.Series, ours: pl.Series) -> Ints:
    """Each of ours' place among theirs, or −1. Equal rows are paired in their order."""
    turn = pl.int_range(pl.len()).over("key")
    known = theirs.to_frame("key").with_row_index("place").filter(pl.col("key").is_in(ours.implode()))
    pairs = (
        ours.to_frame("key")
        .with_columns(turn=turn)
        .join(known.with_columns(turn=turn), ["key", "turn"], "left", maintain_order="left")
    )
    return pairs["place"].cast(pl.Int64).fill_null(-1).to_numpy()


def _true_values(run: Run, path: Path, spec: AddSpec, lacking: InputError) -> Addition:
    about = run.about
    unwanted, apart = (MODEL, *about.outcome_columns), {*about.series} or {about.entity}
    kinds = {name: kind for name, kind in about.columns.items() if name not in unwanted}
    series = [name for name in kinds if name in apart and not spec.key]
    time = about.time if about.time in kinds else None
    question = Question(
        Table({name: _column(run, name) for name in kinds}, kinds), about.target, time, series, spec.key
    )
    try:
        truth = read_truth(path, run.schema.reading, question)
    except UnmatchableError:
        raise lacking from None
    if truth.values.null_count() == len(truth.values):
        raise InputError(
            f"{lacking} As true values, none of its rows matches a row of the run by {listed_names(truth.keys)}."
        )
    filled = _filled(run, truth.values, truth.keys, path)
    unused = [f"{counted(truth.unused, 'true value')} matched no row by {listed_names(truth.keys)}."] * bool(
        truth.unused
    )
    return Addition(filled, file_hash(path), _gave(filled) + unused)


def _filled(run: Run, values: pl.Series, keys: list[str], path: Path) -> pl.DataFrame:
    """The waiting rows that get one of these true values, with their intervals as they were first given."""
    about, count = run.about, len(run.actual())
    given = values.cast(pl.Float64).to_numpy()
    if len(changed := np.flatnonzero(~np.isnan(given[:count]) & ~np.isclose(given[:count], run.actual(), 1e-6, 0))):
        row = int(changed[0])
        raise InputError(
            f"{path.name} changes the true value of {counted(len(changed), 'row')}, such as the one with "
            f"{described({name: run.column(name)[row] for name in keys})}, from {exact(run.actual()[row])} to "
            f"{exact(given[row])}. Nothing was added. Remove those rows or, to revise the history, make the run again."
        )
    if not about.rows_waiting:
        return pl.DataFrame()
    truths = whole_if_possible(values.slice(count)).alias(batch_column(about, about.target))
    return run.record.frame("waiting").with_columns(truths).filter(truths.is_not_null())


def _gave(filled: pl.DataFrame) -> list[str]:
    return [f"Gave {counted(filled.height, 'waiting row')} a true value."] * bool(filled.height)


def _next_row(run: Run) -> int:
    waiting = run.record.frame("waiting")["row"].to_numpy() if run.about.rows_waiting else 0
    return int(max(run.file_rows().max(), np.max(waiting))) + 1
