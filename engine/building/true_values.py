"""An import's true values: joined from their own file, or still to come."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from coverlens.engine.building import roles
from coverlens.engine.core.arrays import Ints
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import column_key
from coverlens.engine.core.spec import ColumnKind, ImportSpec
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import counted, listed_names
from coverlens.engine.reading import ReadResult
from coverlens.engine.reading.forecasts.counts import described
from coverlens.engine.reading.forecasts.shaping import OBSERVED
from coverlens.engine.reading.truth import Question, read_truth


def with_truth(read: ReadResult, path: Path, spec: ImportSpec, question: Question) -> tuple[ReadResult, str]:
    """Also names their column. Where the file has no value, any that the rows bring stays."""
    table, truth = read.table, read_truth(path, spec, question)
    if truth.values.null_count() == table.height:
        example = described({name: table.columns[name][0] for name in truth.keys})
        raise InputError(
            f"No row of {path.name} matches a forecast by {listed_names(truth.keys)}. The first forecast has {example}."
        )
    name = question.actual or (OBSERVED if column_key(truth.name) == "value" else truth.name)
    values = truth.values.fill_null(table.columns[name]) if name in table.columns else truth.values
    found = truth.values.is_not_null().sum()
    note = f"Joined {path.name} by {listed_names(truth.keys)}, which gave {counted(int(found), 'row')} a true value."
    kind: ColumnKind = "category" if question.wants_classes else "number"
    joined = Table(table.columns | {name: values}, table.kinds | {name: kind}, [*table.notes, note])
    return replace(read, table=joined, learned={name: truth.schema} | read.learned), name


def known_and_waiting(table: Table, actual: str, has_answer: pl.Series) -> tuple[Table, Ints, Ints]:
    """The rows that have a true value, their positions, and those of the rows that have only an answer so far."""
    is_waiting = table.columns[actual].is_null() & has_answer
    waiting = np.flatnonzero(is_waiting.to_numpy())
    if len(waiting) and table.columns[actual].null_count() == table.height:
        raise InputError(
            f"None of the {counted(table.height, 'row')} has a true value of “{actual}” yet, so there is nothing to "
            "audit. Import them once the first have come, and add the later ones as they do."
        )
    others = np.flatnonzero(~is_waiting.to_numpy())
    known, rows = roles.with_target(table.take(others) if len(waiting) else table, actual)
    return known, others.astype(np.uint32)[rows], waiting
