"""Decides what one column is, and converts its cells from every file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from coverlens.engine.core.errors import InputError, NotNumbersError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.spec import ColumnKind
from coverlens.engine.core.text import counted, listed, quoted
from coverlens.engine.reading import dates
from coverlens.engine.reading.cells import (
    PLACEHOLDERS,
    as_text,
    commonest,
    filled,
    sample,
    value_counts,
    whole_if_possible,
    without_markers,
)
from coverlens.engine.reading.codes import are_codes, na_is_a_label
from coverlens.engine.reading.conventions import AmbiguityError, Context
from coverlens.engine.reading.date_numbers import as_dates, dates_from_numbers, is_named_as_date
from coverlens.engine.reading.extremes import computable
from coverlens.engine.reading.labels import merge_spellings
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.numbers import Numbers, read_numbers
from coverlens.engine.reading.numerals import may_be_numbers
from coverlens.engine.reading.schema import ColumnSchema
from coverlens.engine.reading.units import is_measure
from coverlens.engine.reading.usefulness import CONSTANT, is_constant, names_a_key, why_useless

JUNK_SHARE = 0.1
FEW_LEVELS = 12
CODES = "Codes were read as labels, not as amounts, in {}."


@dataclass(frozen=True)
class ColumnSettings:
    """What the user's settings ask of a column."""

    kind: ColumnKind | None = None
    is_outcome: bool = False
    """The target, or an actual value or bound: it must be numbers, and may be infinite."""
    is_kept: bool = False
    is_dropped: bool = False
    is_time: bool = False
    known: ColumnSchema | None = None
    """How earlier rows of it were read."""


def understand(
    name: str, parts: Sequence[tuple[pl.Series, Context]], asked: ColumnSettings, notes: Notes
) -> tuple[pl.Series, ColumnSchema]:
    def written() -> pl.Series:
        return pl.concat([as_text(cells) for cells, _ in parts])

    if name in parts[0][1].sheet.lists and not (asked.kind or asked.known):
        notes.about(name, "Columns of lists were left out: {}.")
        return written(), ColumnSchema()
    if asked.kind == "ignored" or asked.known == ColumnSchema():
        notes.about(name, "Columns were left out as the settings ask: {}.")
        return written(), ColumnSchema()
    column = _Column(name, parts, asked)
    try:
        values, kind = column.read()
    except AmbiguityError:
        if not asked.is_dropped:
            raise
        return written(), ColumnSchema()
    is_index, known = name in parts[0][1].sheet.index, asked.known
    is_judged = not (asked.is_kept or asked.kind or known)
    labels = values.unique().drop_nulls() if kind == "category" else values.clear()
    reason = None
    if is_judged:
        reason = column.objection or why_useless(name, values, len(labels), len(parts[0][0]), is_index)
    if kind == "category" and not reason:
        earlier = known.labels if known else []
        values, column.decided["labels"] = merge_spellings(name, values, labels, column.notes, earlier)
        reason = CONSTANT if is_judged and is_constant(values) else None
    if reason:
        notes.about(name, reason)
        return (written(), ColumnSchema()) if kind == "category" else (values, ColumnSchema(**column.decided))
    if (known and (known.kind, known.form) == ("category", "number")) or (
        is_judged and values.dtype == pl.Int64 and names_a_key(name)
    ):
        column.notes.about(name, CODES)
        values, kind = as_text(values), "category"
    notes.absorb(column.notes)
    return values, known or ColumnSchema(kind=kind, **column.decided)


class _Column:
    """Tries each reading in turn. Only the notes of the one that fits reach `notes`."""

    def __init__(self, name: str, parts: Sequence[tuple[pl.Series, Context]], asked: ColumnSettings) -> None:
        self.name, self.asked, self.notes = name, asked, Notes()
        self.objection: str | None = None
        self._declared = parts[0][1].reading.missing
        keep_na = asked.kind in (None, "category") and any(
            na_is_a_label(cells, context.sheet.columns.values()) for cells, context in parts
        )
        keep_na = asked.known.na_is_label if asked.known else keep_na
        self.decided: dict[str, Any] = {"na_is_label": keep_na}
        self._parts = [(without_markers(cells, self._declared, keep_na), context) for cells, context in parts]
        if keep_na and any((as_text(cells) == "NA").any() for cells, _ in self._parts):
            self.notes.about(name, "“NA” stands among other codes in {}, so it was read as a label and not as a gap.")
        self._filled = sum(filled(cells) for cells, _ in self._parts)
        self._marked = sum(filled(cells) for cells, _ in parts) - self._filled

    def read(self) -> tuple[pl.Series, ColumnKind]:
        values = self._converted()
        if self._marked:
            self.notes.about(
                self.name, "Cells marked as having no value count as missing in {}.", counted(self._marked, "cell")
            )
        if values is None:
            return self._text, "category"
        return (values, "date") if values.dtype == pl.Datetime else (whole_if_possible(values), "number")

    @cached_property
    def _text(self) -> pl.Series:
        return pl.concat([as_text(cells) for cells, _ in self._parts])

    def _converted(self) -> pl.Series | None:
        if known := self.asked.known:
            return {"number": self._numbers, "date": self._dates, "time of day": self._times}.get(
                known.form, lambda: None
            )()
        if self.asked.kind == "number":
            return self._numbers()
        if self.asked.kind == "date":
            return self._dates()
        if self.asked.kind == "category" or not self._filled:
            return None
        # The first file with any value decides which readings are worth trying on all rows.
        lead = next(cells for cells, _ in self._parts if filled(cells))
        if lead.dtype == pl.Datetime:
            return self._dates()
        if lead.dtype != pl.String:
            return self._numbers_or_dates()
        examples = sample(lead)
        if dates.may_be_times(examples) and not is_named_as_date(self.name) and (times := self._times()) is not None:
            return times
        if dates.may_be_dates(examples) and (moments := self._dates()) is not None:
            return moments
        if not may_be_numbers(examples):
            return None
        if are_codes(self.name, lead):
            self.notes.about(self.name, CODES)
            return None
        return self._numbers_or_dates()

    def _numbers_or_dates(self) -> pl.Series | None:
        numbers = self._numbers()
        if numbers is None or (moments := as_dates(self.name, numbers, self.asked.is_time)) is None:
            return numbers
        self.notes.about(self.name, "Numbers that stand for dates were read as dates in {}.")
        self.decided["form"] = "date"
        return moments

    def _trial(self) -> list[tuple[pl.Series, Context]]:
        """Its parts, with notes and decisions that are kept only if the reading fits."""
        fresh: dict[str, Any] = {"notes": Notes(), "decided": {}} | (
            {"column": self.asked.known} if self.asked.known else {}
        )
        return [(cells, replace(context, **fresh)) for cells, context in self._parts]

    def _fits(self, junk: pl.Series, values: pl.Series, kind: ColumnKind) -> bool:
        if self.asked.kind == kind or (self.asked.known and self._filled >= FEW_LEVELS):
            self._insist(junk, f"{kind}s")
        return self.asked.kind == kind or bool(self.asked.known) or _is_stray(junk, values)

    def _numbers(self) -> pl.Series | None:
        parts = self._trial()
        numbers = read_numbers(
            self.name, [(as_text(c) if c.dtype == pl.Datetime else c, context) for c, context in parts]
        )
        if numbers.clashes > self._filled * JUNK_SHARE / 2:
            self._refuse_units(numbers)
            return None
        junk = self._junk(numbers.values)
        if not self._fits(junk, numbers.values, "number"):
            return None
        numbers.explain(self.name, parts[0][1].notes)
        self._accept(parts[0][1], junk, "number", "numbers")
        values = without_markers(numbers.values, self._declared)
        self._marked += filled(numbers.values) - filled(values)
        return computable(self.name, values, self.asked.is_outcome, self.notes)

    def _refuse_units(self, numbers: Numbers) -> None:
        units = [numbers.units.main, *numbers.units.clashing]
        if self.asked.kind == "number" or self.asked.known:
            raise (InputError if all(map(is_measure, units[:2])) else NotNumbersError)(
                f"The column {quoted(self.name)} mixes {listed([quoted(unit) for unit in units])}, which cannot be "
                "converted into each other. Write all its values in one unit."
            )
        if all(map(is_measure, units[:2])):
            self.objection = (
                "Units that cannot be converted into each other are mixed in {}, so the values were left out."
            )
        else:
            self.notes.about(self.name, "Numbers with differing words beside them were read as labels in {}.")

    def _dates(self) -> pl.Series | None:
        parts = self._trial()
        values = pl.concat([dates.parse_dates(self.name, cells, context) for cells, context in parts])
        if not filled(values) and (self.asked.kind == "date" or self.asked.known):
            values = dates_from_numbers(self._text.cast(pl.Float64, strict=False))
        junk = self._junk(values)
        if not self._fits(junk, values, "date"):
            return None
        parts[0][1].notes.about(self.name, "Dates were recognised in {}.")
        self._accept(parts[0][1], junk, "date", "dates")
        return values

    def _times(self) -> pl.Series | None:
        values = dates.parse_times(self._text)
        junk = self._junk(values)
        # Figures that fit no clock, such as 45:10, show that the column holds durations or something else.
        is_clock = _is_stray(junk, values) and junk.str.contains("^[0-9]").sum() <= 0.01 * self._filled
        if not (is_clock or self.asked.known):
            return None
        self.notes.about(self.name, "Times of day were read as hours since midnight, so 18:30 is 18.5, in {}.")
        self._accept(self._trial()[0][1], junk, "time of day", "times")
        return values

    def _junk(self, values: pl.Series) -> pl.Series:
        """The cells that hold something, but not what `values` needs."""
        if filled(values) == self._filled:
            return pl.Series(dtype=pl.String)
        return self._text.filter(values.is_null()).drop_nulls()

    def _insist(self, junk: pl.Series, what: str) -> None:
        if len(_unexplained(junk)) > self._filled / 2:
            raise (NotNumbersError if what == "numbers" else InputError)(
                f"The column {quoted(self.name)} must hold {what}, but mostly does not: {len(junk):,} of its "
                f"{counted(self._filled, 'value')} are something else, such as "
                f"{quoted(commonest(junk)[0])}. Choose another column or, "
                f"if that means “no value”, declare it with {setting('missing')}."
            )

    def _accept(self, trial: Context, junk: pl.Series, form: str, what: str) -> None:
        self.notes.absorb(trial.notes)
        self.decided |= trial.decided | {"form": form}
        if len(junk):
            detail = f"{counted(len(junk), 'cell')}, such as {quoted(commonest(junk)[0])}"
            self.notes.about(self.name, f"Cells that could not be read as {what} count as missing in {{}}.", detail)


def _unexplained(junk: pl.Series) -> pl.Series:
    return junk.filter(~junk.str.to_lowercase().is_in(PLACEHOLDERS))


def _is_stray(junk: pl.Series, values: pl.Series) -> bool:
    """Whether unreadable cells are slips in a column of values, and not a sign that it holds labels."""
    if not len(junk):
        return True
    junk, readable = _unexplained(junk), filled(values)
    if not len(junk):
        return readable > 0
    levels, cells = values.drop_nulls().n_unique(), readable + len(junk)
    if levels <= FEW_LEVELS and commonest(junk)[1] >= max(3, cells / 100):
        return False  # 1, 2, 3 and "4 or more"
    if len(junk) <= max(JUNK_SHARE * cells, 1 if readable >= 3 else 0):
        return True
    return (
        levels > FEW_LEVELS and value_counts(junk).height <= 3 and len(junk) < cells / 2
    )  # Prices and "Ask for price"
