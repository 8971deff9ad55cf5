"""One described row: its inputs from the address, its interval, and how rows like it were covered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from coverlens.engine.audit import coverage
from coverlens.engine.audit.results import Figures
from coverlens.engine.core.errors import InputError, WithheldError
from coverlens.engine.core.memo import memoized
from coverlens.engine.core.names import label_key, resolve_column
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.text import MISSING, exact, quoted, read_number
from coverlens.engine.intervals.sets import Sets
from coverlens.engine.predicting.cautions import Cautions, familiar
from coverlens.engine.queries.context import INPUT_PREFIX, RunContext
from coverlens.engine.queries.predicting import predictor_of
from coverlens.engine.reading.cells import as_text, commonest
from coverlens.engine.reading.later import LaterRows
from coverlens.engine.reading.sheet import Sheet
from coverlens.engine.runs import columns
from coverlens.engine.runs.grouping import OTHER
from coverlens.engine.runs.regions import later_groups
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of

LONGEST_INPUT = 200
UNSEEN = "(unseen)"


@dataclass(frozen=True)
class Trial:
    inputs: dict[str, str]
    """As the address gives them, or else a typical value."""
    result: pl.DataFrame
    """One row: its answer and the cautions."""
    groups: list[Figures]
    """The figures of each audited group that the row falls in."""
    classes: pl.DataFrame | None
    """For a set: each `class`, its `chance` if there is one, and whether it is `in_set`."""


def trial(context: RunContext) -> Trial:
    predictor, run = predictor_of(context), context.run
    needed = source_of(predictor.run).needs(predictor.rule)
    if not set(needed) <= run.about.columns.keys():
        raise WithheldError("This model needs columns that are not public.")
    short = [name for region in predictor.cautions.short for name in region.column_names()]
    names = [*needed, *(columns.source_column(run, name) for name in run.about.audited), *short]
    names = [name for name in names if name in run.about.columns and name != run.about.target]
    inputs = _typical_row(run, *names) | _typical_chances(run)
    inputs |= {name: text for name, text in _given(context) if name in inputs}
    sheet = Sheet("The form", {name: _cell(run, name, text) for name, text in inputs.items()}, "typed")
    # The form holds values as the pages show them, so the file's own conventions do not apply.
    plain = {name: c.model_copy(update={"decimal": "."}) for name, c in predictor.schema.columns.items()}
    new = predictor.read(
        sheet, predictor.schema.model_copy(update={"reading": Reading(), "columns": plain}), list(inputs)
    )
    for name in new.unreadable:
        example = "a date such as 2024-03-31" if run.about.columns[name] == "date" else "a number"
        raise InputError(f"{quoted(inputs[name])} cannot be read as “{name}”: write {example}.")
    new = _as_shares(run, new)
    bounds, cautions = predictor.bounds(new), predictor.cautions
    if context.rows_withheld:  # a finding may name rare values, and a range ends at some row's own
        unnamed = [each.model_copy(update={"where": "rows are like this one"}) for each in cautions.short]
        cautions = Cautions(run, [name for name in cautions.compared if name in inputs], unnamed)
    classes = None
    if isinstance(bounds, Sets):
        rare = columns.rare_labels(run, run.about.target)
        bounds = replace(bounds, classes=tuple(OTHER if label in rare else label for label in bounds.classes))
        chances = [np.nan] * len(bounds.classes) if bounds.chances is None else bounds.chances[:, 0]
        classes = pl.DataFrame({"class": bounds.classes, "chance": chances, "in_set": bounds.members[:, 0]})
    result = pl.DataFrame(bounds.written() | cautions.columns(new, bounds))
    return Trial(inputs, result, _groups(context, new), classes)


def chance_columns(run: Run) -> list[str]:
    return [name for _, name in run.about.settings.get("probability") or ()]


def _typical_chances(run: Run) -> dict[str, str]:
    """Medians would not add up to 1, so these are the mean probabilities."""
    return {name: f"{np.nanmean(columns.numbers(run, name)):.4g}" for name in chance_columns(run)}


def _as_shares(run: Run, new: LaterRows) -> LaterRows:
    """The form changes one probability at a time, after which they no longer add up."""
    given = {name: new.table.columns[name] for name in chance_columns(run)}
    total = sum((values[0] or 0) / (100 if name in run.about.percent_columns else 1) for name, values in given.items())
    if len(given) < 2 or total <= 0:
        return new
    scaled = {name: values / total for name, values in given.items()}
    return replace(new, table=replace(new.table, columns=new.table.columns | scaled))


def _given(context: RunContext) -> Iterator[tuple[str, str]]:
    for key, text in context.address.query:
        if key.startswith(INPUT_PREFIX) and text:
            if len(text) > LONGEST_INPUT:
                raise InputError(f"A value may have at most {LONGEST_INPUT} characters.")
            yield resolve_column(key.removeprefix(INPUT_PREFIX), context.run.about.columns), text


def _cell(run: Run, name: str, text: str) -> pl.Series:
    scale = columns.scale_of(run, name)
    if text == MISSING:
        return pl.Series([None], dtype=pl.String)
    if scale == "number" and (number := read_number(text)) == number and "%" not in text:
        return pl.Series([number])
    is_hidden = run.about.smallest_group and scale == "category"
    # A rare label must answer as an absent one does.
    is_unseen = is_hidden and label_key(text) not in map(label_key, familiar(run, name)[name])
    return pl.Series([UNSEEN if is_unseen else text])


@memoized
def _typical_row(run: Run, *names: str) -> dict[str, str]:
    stored = run.columns({*names})
    return {name: _typical(run, stored[name].drop_nulls()) for name in names}


def _typical(run: Run, values: pl.Series) -> str:
    """The commonest label, or a rounded median."""
    if values.dtype == pl.String:
        label, count = commonest(values) if len(values) else (MISSING, 0)
        return label if count >= run.about.smallest_group else MISSING
    if not len(values):
        return MISSING
    middle = values.sort()[len(values) // 2 : len(values) // 2 + 1]
    if values.dtype == pl.Datetime:
        return as_text(middle.dt.truncate("1mo"))[0]
    is_common = (values == middle[0]).sum() >= max(2, run.about.smallest_group)
    return exact(middle[0] if is_common else float(f"{middle[0]:.3g}"))


def _groups(context: RunContext, new: LaterRows) -> list[Figures]:
    """Sizes are worked out for its own groups alone, as they cost far more than the counts."""
    run, selection = context.run, context.selection
    table, found = coverage.audited_groups(selection), []
    for name in (name for name in run.about.audited if name != run.about.target):
        grouping, code = columns.groups(run, name), later_groups(run, name, new.table.columns)[0]
        line = table.filter(pl.col("column") == name, pl.col("group").eq_missing((*grouping.labels, None)[code]))
        if line.height:
            found += line.hstack(selection.narrowed(grouping.codes == code).widths(medians=False)).to_dicts()
    return found
