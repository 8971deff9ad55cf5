"""A batch's file, read as the run's own were."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from coverlens.engine.building.batch_matching import Addition, added_rows, added_true_values, is_keyed, row_keys
from coverlens.engine.building.forecast_keys import without_repeats
from coverlens.engine.building.inputs import model_in_name, stem_of
from coverlens.engine.building.roles import is_usable
from coverlens.engine.core.errors import InputError, LackingError
from coverlens.engine.core.names import find_column
from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.spec import AddSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.reading import understand_sheets
from coverlens.engine.reading.classes import as_classes, check_class_count, with_new_labels
from coverlens.engine.reading.expressions import rows_passing, sources_of
from coverlens.engine.reading.files import load_sheet
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.files import UNNAMED_MODEL, named, with_model_names
from coverlens.engine.reading.forecasts.shaping import quantile_columns
from coverlens.engine.reading.later import LaterRows, laid_out, read_like
from coverlens.engine.reading.missing_codes import question_codes
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.runs.columns import source_column
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.store.layers import Stack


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
        return added_true_values(run, path, spec, lacking)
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
    said = [f"Left out {listed_names(others)}, which the run does not have."] * bool(others)
    said += [
        f"{counted(int(cells.sum()), 'cell')} of “{name}” could not be read, and count as missing."
        for name, cells in new.unreadable.items()
    ]
    rows = _whole(run, new, sheet, counts)
    if is_keyed(run):
        rows = replace(rows, table=without_repeats(rows.table, row_keys(run, ()), about.target, counts), cells={})
    addition = added_rows(run, stack, rows, path, sha256, spec)
    return replace(addition, said=[*addition.said, *said, *counts.sentences()])


def _is_needed(run: Run, name: str) -> bool:
    about = run.about
    return name != about.target and (
        name
        in (
            about.time,
            about.origin,
            about.entity,
            about.horizon,
            MODEL,
            *about.series,
            *about.searched,
        )
        or any(source_column(run, each) == name for each in about.audited)
    )


def _with_model(run: Run, sheet: Sheet, path: Path) -> Sheet:
    models = run.schema.columns[MODEL].labels
    if MODEL not in sheet.columns and models[1:] and not (model_in_name(path) or stem_of(path) in models):
        raise InputError(f"{path.name} does not say whose forecasts it has. Give it a column “model”.")
    is_named = models[1:] or models != [UNNAMED_MODEL]
    own = (model_in_name(path) or (stem_of(path) if models[1:] else None)) if is_named else None
    return named(sheet, own or models[0])


def _whole(run: Run, new: LaterRows, sheet: Sheet, counts: Counts) -> LaterRows:
    """With every column of the run, and only the rows that its filter keeps."""
    about, table = run.about, new.table
    empty = {name: run.column(name).clear(table.height) for name in about.columns if name not in table.columns}
    table = Table(table.columns | empty, table.kinds | about.columns)
    actual = table.columns[about.target]
    if about.classes:
        table = replace(table, columns=table.columns | {about.target: as_classes(actual, about.classes)})
        check_class_count(about.target, len(with_new_labels(about.classes, table.columns[about.target])), 0)
    else:
        question_codes({about.target: actual}, [about.target], run.schema.reading.not_missing, Notes())
    kept = (actual.is_null() | is_usable(actual)) & (
        table.columns[MODEL].is_not_null() if MODEL in about.columns else True
    )
    counts.add("Set aside {} with an infinite true value, or no model", int((~kept).sum()))
    if sql := about.settings["filter"]:
        dropped = {
            name: sheet.columns[found] for name in about.settings["drop"] if (found := find_column(name, sheet.columns))
        }
        seen = table
        if dropped := {name: cells for name, cells in dropped.items() if not find_column(name, table.columns)}:
            plain = run.schema.reading.model_copy(update={"types": {}})
            more = understand_sheets([replace(sheet, columns=dropped)], plain, Notes(), keep=list(dropped)).table
            seen = Table(table.columns | more.columns, table.kinds | more.kinds)
        kept &= rows_passing(sql, with_model_names(seen, how.layout) if (how := run.schema.forecasts) else seen)
    rows = np.flatnonzero(kept.to_numpy())
    return LaterRows(table.take(rows), {name: cells.gather(rows) for name, cells in new.cells.items()}, {})
