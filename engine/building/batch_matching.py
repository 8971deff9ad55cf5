"""A batch set against the rows that a run has: which are new, which were waiting, and which are there."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError, UnmatchableError
from coverlens.engine.core.identity import file_hash
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import AddSpec
from coverlens.engine.core.table import Table, by_position
from coverlens.engine.core.text import counted, exact, listed_names, quoted
from coverlens.engine.reading.cells import whole_if_possible
from coverlens.engine.reading.classes import actual_values, as_classes
from coverlens.engine.reading.forecasts.counts import described
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.reading.truth import Question, read_truth
from coverlens.engine.runs.batches import batch_column, batch_frame, stacked, waiting_rows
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


def added_rows(run: Run, stack: Stack, new: LaterRows, path: Path, sha256: str, spec: AddSpec) -> Addition:
    about, table = run.about, new.table
    ordered = by_position(table.columns[name] for name in sorted(table.columns))
    content = hashlib.sha256(ordered.sort(ordered.columns).write_csv().encode()).hexdigest()
    keys = row_keys(run, spec.key)
    theirs, ours = _hashes([_column(run, name) for name in keys], [table.columns[name] for name in keys])
    known, actual = _column(run, about.target), table.columns[about.target]
    if spec.key and not ours.is_unique().all():
        raise InputError(f"{listed_names(keys)} does not tell the rows of {path.name} apart. Give a further key.")
    is_key = bool(spec.key) or is_keyed(run) or theirs.n_unique() >= IDENTIFYING * len(theirs)
    if not is_key and (
        content in (each.content for each in stack.batches) or sha256 in (f["sha256"] for f in about.files)
    ):
        return Addition(pl.DataFrame(), content, [])
    # Rows that nothing tells apart may be new, so they can only be ones that were waiting for this true value.
    # A backtest's quantiles are not among its columns, so there even that is unknown.
    candidates = np.arange(0 if is_key else len(theirs) if run.schema.forecasts else len(run.actual()), len(theirs))
    places = _matched(theirs.gather(candidates), ours)
    places = np.where((places >= 0) & (is_key | actual.is_not_null().to_numpy()), np.append(candidates, -1)[places], -1)
    fresh = np.flatnonzero(places < 0)
    matched = np.flatnonzero(places >= 0)
    values = actual.gather(pl.repeat(None, len(known), dtype=pl.Int64, eager=True).scatter(places[matched], matched))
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


def is_keyed(run: Run) -> bool:
    return bool(run.schema.forecasts and run.schema.forecasts.is_keyed)


def row_keys(run: Run, asked: Sequence[str]) -> list[str]:
    about = run.about
    model = [MODEL] * (MODEL in about.columns)
    if asked:
        return [*model, *map(run.resolve, asked)]
    if is_keyed(run):
        return [
            name for name in (*model, about.time, about.origin, about.horizon, *about.series) if name in about.columns
        ]
    return [name for name in about.columns if name not in about.outcome_columns]


def _column(run: Run, name: str) -> pl.Series:
    """Of the run's rows, and then of the waiting ones."""
    waiting = [waiting_rows(run)[name]] if run.about.rows_waiting else []
    return stacked([each.to_frame("value") for each in (run.column(name), *waiting)]).to_series()


def _hashes(first: list[pl.Series], second: list[pl.Series]) -> tuple[pl.Series, pl.Series]:
    frames = [by_position(side) for side in (first, second)]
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


def added_true_values(run: Run, path: Path, spec: AddSpec, lacking: InputError) -> Addition:
    about = run.about
    unwanted, apart = (MODEL, *about.outcome_columns), about.series or [about.entity or ""]
    kinds = {name: kind for name, kind in about.columns.items() if name not in unwanted}
    series = [name for name in kinds if name in apart and not spec.key]
    time = about.time if about.time in kinds else None
    question = Question(
        Table({name: _column(run, name) for name in kinds}, kinds),
        about.target,
        time,
        series,
        spec.key,
        bool(about.classes),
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
    values = as_classes(values, about.classes) if about.classes else values
    given, known = values.head(count), run.truths()
    same = given == known if about.classes else pl.Series(np.isclose(actual_values(given, ()), run.actual(), 1e-6, 0))
    if len(changed := (given.is_not_null() & ~same).arg_true()):
        row, write = changed[0], quoted if about.classes else exact
        raise InputError(
            f"{path.name} changes the true value of {counted(len(changed), 'row')}, such as the one with "
            f"{described({name: run.column(name)[row] for name in keys})}, from {write(known[row])} to "
            f"{write(given[row])}. Nothing was added. Remove those rows or, to revise the history, make the run again."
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
