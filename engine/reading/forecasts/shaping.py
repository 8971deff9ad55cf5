"""One file in any layout, as a row for each forecast of each model and a column for each quantile."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.names import NONE, column_key, find_column, label_key, resolve_column
from coverlens.engine.core.quantiles import MODEL, quantile_name
from coverlens.engine.core.text import listed_names
from coverlens.engine.reading import dates
from coverlens.engine.reading.cells import as_text, blanks, sample
from coverlens.engine.reading.forecasts import names
from coverlens.engine.reading.forecasts.counts import Counts
from coverlens.engine.reading.forecasts.long import pivoted
from coverlens.engine.reading.schema import ForecastSchema
from coverlens.engine.reading.sheet import Sheet, check_size

OBSERVED = "observed"
HUB_TARGET = r"^(-?\d+) (wk|day) ahead (.+)$"
QUANTILE_COLUMN = re.compile(r"q0\.\d+")


def has_forecasts(sheet: Sheet, how: ForecastSchema) -> bool:
    stated = [name for name in (how.layout.quantile, how.layout.value) if name]
    return names.is_backtest(list(sheet.columns)) or bool(stated and all(find_column(n, sheet.columns) for n in stated))


def shaped(sheet: Sheet, how: ForecastSchema, counts: Counts, dropped: Sequence[str] = ()) -> Sheet:
    """It has a `MODEL` column if the file names its models."""
    sheet = _without_row_numbers(sheet)
    if long := names.long_columns(list(sheet.columns), how.layout):
        unwanted = {find_column(name, sheet.columns) for name in dropped} - set(long)
        own = {name: cells for name, cells in sheet.columns.items() if name not in unwanted}
        sheet = pivoted(replace(sheet, columns=own), *long, counts)
    columns = _stacked(sheet, how)
    if MODEL not in columns and (name := _model_column(columns, how, bool(long))):
        columns[MODEL] = as_text(columns.pop(name))
    return replace(sheet, columns=columns | _hub_horizon(columns), typed=None, is_shaped=True)


def quantile_columns(sheet: Sheet) -> list[str]:
    return sorted(name for name in sheet.columns if QUANTILE_COLUMN.fullmatch(name))


def actual_column(columns: Sequence[str], stated: str | None) -> str | None:
    return find_column(stated, columns) if stated else names.known(names.ACTUAL, columns)


def _without_row_numbers(sheet: Sheet) -> Sheet:
    """An unnamed index holds row numbers, or else the dates."""
    columns = {}
    for name, cells in sheet.columns.items():
        if name not in sheet.index:
            columns[name] = cells
        elif cells.dtype == pl.Datetime or not as_text(sample(cells)).str.contains(r"^\d+$").all():
            is_date = cells.dtype == pl.Datetime or dates.may_be_dates(as_text(sample(cells)))
            columns["date" if is_date and not find_column("date", [*sheet.columns, *columns]) else name] = cells
    return replace(sheet, columns=columns, index=())


def _stacked(sheet: Sheet, how: ForecastSchema) -> dict[str, pl.Series]:
    """Each family of quantile columns below the last."""
    columns = sheet.columns
    if not (found := names.families(list(columns), how.level)):
        raise InputError(
            f"{sheet.file} has no quantiles that make a central interval, in any layout that is known: its columns "
            f"are {listed_names(list(columns), 8)}. Give {setting('lower')} and {setting('upper')}, or "
            f"{setting('predicted')} for point predictions, or {setting('quantile')} and {setting('value')} if each "
            "quantile has a row."
        )
    actual = actual_column(list(columns), how.actual)
    used = {name for each in found.values() for name in (*each.quantiles.values(), *each.points)} - {actual}
    # A prefix is the variable that is forecast, unless it is a model's name.
    are_variables = not any(each.is_model for each in found.values()) and all(
        each.is_variable or (prefix in columns and actual in (None, *found)) for prefix, each in found.items()
    )
    wanted = how.actual if are_variables else how.model
    found = {prefix: each for prefix, each in found.items() if column_key(prefix) == column_key(wanted or "/")} or found
    check_size(sheet.file, rows=len(found) * sheet.height)

    def below_each_other(parts: Sequence[str | None]) -> pl.Series:
        cells = (columns[name] if name else blanks(sheet.height).cast(pl.Null) for name in parts)
        return pl.concat([each.to_frame("cell") for each in cells], how="vertical_relaxed").to_series().alias("")

    stacked = {name: below_each_other([name] * len(found)) for name in columns if name not in used}
    prefixes = pl.Series(list(found)).gather(pl.int_range(len(found) * sheet.height, eager=True) // sheet.height)
    if are_variables and not actual and found.keys() <= columns.keys():
        stacked[OBSERVED] = below_each_other(list(found))
    if len(found) > 1 or any(each.is_model for each in found.values()):
        stacked["variable" if are_variables else MODEL] = prefixes
    for quantile in sorted({quantile for each in found.values() for quantile in each.quantiles}):
        stacked[quantile_name(quantile)] = below_each_other([each.quantiles.get(quantile) for each in found.values()])
    return stacked


def _model_column(columns: dict[str, pl.Series], how: ForecastSchema, is_long: bool) -> str | None:
    if stated := how.layout.model_column:
        return None if column_key(stated) == NONE else resolve_column(stated, columns)
    if (name := names.known(names.MODELS, columns)) is None or is_long:
        return name
    # A car has a model too. Forecasters are those that answer the same questions.
    when = [found for each in (*names.TIME, *names.ORIGIN) if (found := names.known([each], columns))]
    asked = [each for each in columns if each != name and not QUANTILE_COLUMN.fullmatch(each)]
    questions = pl.DataFrame({str(at): columns[each] for at, each in enumerate(asked)})
    return name if when or not asked or questions.is_duplicated().mean() > 0.5 else None  # type: ignore[operator]


def _hub_horizon(columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """The older hubs write it into the target, as in “2 wk ahead inc death”."""
    name = names.known(["target"], columns)
    if not name or names.known([names.HORIZON], columns) or columns[name].dtype != pl.String:
        return {}
    target = columns[name]
    if not sample(target).str.contains(HUB_TARGET).all():
        return {}
    parts = {each: re.match(HUB_TARGET, label_key(each)) for each in target.drop_nulls().unique()}
    return {
        names.HORIZON: target.replace_strict({key: at and at[1] for key, at in parts.items()}, default=None),
        "target_variable": target.replace({key: f"{at[2]} {at[3]}" for key, at in parts.items() if at}),
    }
