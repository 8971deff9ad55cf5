"""The `derive`, `rename` and `filter` settings."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.names import find_column, resolve_column
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.cells import as_text, filled, standard, whole_if_possible, without_markers
from coverlens.engine.reading.codes import are_codes
from coverlens.engine.reading.conventions import Context
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.numerals import may_be_numbers, parse_numerals
from coverlens.engine.reading.sheet import Sheet

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?P<name>(?:[^"]|"")*)\"""")


@dataclass(frozen=True)
class _Formula:
    label: str
    expression: pl.Expr
    sources: dict[str, str]
    """The column name that the user wrote, for each name in the expression."""

    @classmethod
    def parse(cls, label: str, sql: str) -> _Formula:
        names: dict[str, str] = {}

        # Polars would read a name such as "^a.*$" as a pattern, so quoted names get stand-ins.
        def stand_in(match: re.Match[str]) -> str:
            if match["name"] is None:
                return match[0]
            key = f"column #{len(names)}"
            names[key] = match["name"].replace('""', '"')
            return f'"{key}"'

        try:
            expression = pl.sql_expr(_QUOTED.sub(stand_in, sql))
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{label} is not a valid SQL expression: {_first_line(error)}.") from None
        return cls(label, expression, {key: names.get(key, key) for key in expression.meta.root_names()})

    def evaluate(self, names: Iterable[str], column: Callable[[str], pl.Series], height: int) -> pl.Series:
        try:
            inputs = {key: column(resolve_column(name, names)) for key, name in self.sources.items()}
            frame = pl.DataFrame(inputs | {"row #": pl.repeat(False, height, eager=True)})
            return frame.with_columns(self.expression.alias("result #"))["result #"]
        except InputError as error:
            raise InputError(f"{self.label} cannot be worked out. {error}") from None
        except pl.exceptions.PolarsError as error:
            reason = _first_line(error)
            if "cannot compare 'date" in reason:
                reason = "a date must be written as DATE '2024-01-31'"
            for key, name in self.sources.items():
                reason = reason.replace(key, name)
            raise InputError(f"{self.label} cannot be worked out: {reason}.") from None


def derive_columns(context: Context, must_apply: bool = True) -> Sheet:
    sheet, reading = context.sheet, context.reading
    columns = dict(sheet.columns)
    for name, sql in reading.derive.items():
        formula = _Formula.parse(f"The derived column {quoted(name)} of {sheet.file}", sql)
        final_name = reading.rename.get(find_column(name, reading.rename) or name, name)
        lacks_source = not all(find_column(source, columns) for source in formula.sources.values())
        if lacks_source and (not must_apply or find_column(name, columns) or find_column(final_name, columns)):
            continue
        columns[find_column(name, columns) or name.strip()] = standard(_derived(formula, columns, context))
        context.notes.about(name, "Columns were worked out from others as the settings ask: {}.")
    return replace(sheet, columns=columns)


def sources_of(name: str, reading: Reading) -> list[str]:
    """The columns of a file from which the settings make this one, if they do."""
    name = next((old for old, new in reading.rename.items() if new.strip() == name), name)
    derived = find_column(name, reading.derive)
    return [*_Formula.parse(name, reading.derive[derived]).sources.values()] if derived else [name]


def _derived(formula: _Formula, columns: dict[str, pl.Series], context: Context) -> pl.Series:
    height = context.sheet.height
    try:
        return formula.evaluate(columns, lambda name: _plain_numbers_or_text(name, columns[name], context), height)
    except InputError as error:
        # A formula for text must also serve a file in which every cell happens to be a plain number.
        try:
            return formula.evaluate(columns, lambda name: as_text(columns[name]), height)
        except InputError:
            raise error from None


def _plain_numbers_or_text(name: str, column: pl.Series, context: Context) -> pl.Series:
    cells = without_markers(column, context.reading.missing)
    if cells.dtype != pl.String:
        return cells
    if not may_be_numbers(cells) or are_codes(name, cells) or cells.str.contains("[^-+0-9.,eE]").any():
        return column
    numerals = parse_numerals(name, cells, replace(context, notes=Notes(), decided={}))
    if numerals.grouped or filled(numerals.values) < filled(cells):
        return column
    return whole_if_possible(without_markers(numerals.values, context.reading.missing))


def rename_columns(sheet: Sheet, renames: dict[str, str], *, must_apply: bool) -> Sheet:
    new_names = {}
    for old, new in renames.items():
        if found := find_column(old, sheet.columns):
            new_names[found] = new.strip() or found
        elif must_apply and not find_column(new, sheet.columns):
            try:
                resolve_column(old, sheet.columns)
            except InputError as error:
                raise InputError(f"Cannot rename {quoted(old)} in {sheet.file}. {error}") from None
    columns: dict[str, pl.Series] = {}
    for old, cells in sheet.columns.items():
        if (name := new_names.get(old, old)) in columns:
            raise InputError(f"Renaming would give {sheet.file} two columns named {quoted(name)}. Choose another name.")
        columns[name] = cells
    return replace(sheet, columns=columns)


def rows_passing(sql: str, table: Table) -> pl.Series:
    formula = _Formula.parse(f"The filter {quoted(sql)}", sql)
    passing = formula.evaluate(table.columns, table.columns.__getitem__, table.height)
    if passing.dtype != pl.Boolean:
        raise InputError(f"{formula.label} must be true or false for each row, as in Price < 1000000.")
    return passing.fill_null(False)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].rstrip(".")
