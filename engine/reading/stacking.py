"""Lines up the columns of several files."""

from collections.abc import Sequence
from dataclasses import replace

from engine.reading.notes import Notes
from engine.reading.sheet import Sheet


def aligned(sheet: Sheet, names: Sequence[str], notes: Notes) -> Sheet:
    """A later file under the first file's column names, whatever their case, spaces and order."""
    unmatched = {_key(name): name for name in names if name not in sheet.columns}
    columns = {}
    for name, cells in sheet.columns.items():
        if match := name if name in names else unmatched.pop(_key(name), None):
            columns[match] = cells
        else:
            notes.about(name, "Columns that the first file lacks were left out: {}.", f"in {sheet.file}")
    return replace(sheet, columns=columns)


def _key(name: str) -> str:
    return "".join(name.split()).casefold()
