"""Lines up the columns of several files."""

from collections.abc import Sequence
from dataclasses import replace

from coverlens.engine.core.names import find_column
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.sheet import Sheet


def aligned(sheet: Sheet, names: Sequence[str], notes: Notes) -> Sheet:
    """A later file under the first file's column names, whatever their case, spaces and order."""
    unmatched, columns = [name for name in names if name not in sheet.columns], {}
    for name, cells in sheet.columns.items():
        if (match := name if name in names else find_column(name, unmatched)) and match not in columns:
            columns[match] = cells
        else:
            notes.about(name, "Columns that the first file lacks were left out: {}.", f"in {sheet.file}")
    return replace(sheet, columns=columns)
