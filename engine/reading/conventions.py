"""Settles what one cell cannot: whether 1.234 is about one or a thousand, and 01/02 in January or February."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.text import quoted
from coverlens.engine.reading.cells import sample
from coverlens.engine.reading.notes import Notes
from coverlens.engine.reading.schema import ColumnSchema
from coverlens.engine.reading.sheet import Sheet

type Votes = Counter[str]
"""How many cells can be read in only one way, for each way."""


class AmbiguityError(InputError):
    """A column can be read in two ways, and nothing says which is right."""


@dataclass(frozen=True)
class Context:
    """Everything outside a column that bears on how one file's cells are read."""

    sheet: Sheet
    reading: Reading
    notes: Notes
    is_preview: bool = False
    companions: tuple[Sheet, ...] = ()
    """The other files that were saved in the same format."""
    column: ColumnSchema = field(default_factory=ColumnSchema)
    """What the settings, or earlier rows, say of the column at hand."""
    decided: dict[str, Any] = field(default_factory=dict)
    """The keys of its `ColumnSchema` that these rows have settled."""

    def file_convention(self, vote: Callable[[pl.Series], Votes]) -> str | None:
        """The way that this file's columns agree on or, if they are silent, that its companions agree on."""
        return agreed(_poll(self.sheet, vote) or sum((_poll(each, vote) for each in self.companions), Counter()))

    def undecided(self, column: str, value: str, readings: str, key: str, ways: tuple[str, str]) -> str:
        if self.is_preview:  # Later rows usually settle it.
            self.notes.about(column, "The first rows can be read in two ways in {}; the whole file may settle it.")
            return ways[0]
        raise AmbiguityError(
            f"In the column {quoted(column)} of {self.sheet.file}, {quoted(value)} can be {readings}, and the file "
            f"does not say which. Use {setting(key, ways[0])} or {setting(key, ways[1])}, or leave the column out "
            f"with {setting('drop')}."
        )


def agreed(votes: Votes) -> str | None:
    """The way that nearly all cells show, allowing for slips of the pen."""
    return next((way for way, count in votes.items() if count and count >= 0.9 * votes.total()), None)


def chosen(votes: Votes, doubtful: int, setting: str | None) -> str | None:
    """The user's setting, unless the column plainly shows otherwise, as that of a second file may."""
    shown = agreed(votes)
    return shown if shown and (setting is None or votes[shown] > doubtful / 4) else setting


def _poll(sheet: Sheet, vote: Callable[[pl.Series], Votes]) -> Votes:
    if vote not in sheet.polls:
        columns = (column for column in sheet.columns.values() if column.dtype == pl.String)
        sheet.polls[vote] = Counter(way for column in columns if (way := agreed(vote(sample(column, 1000)))))
    return sheet.polls[vote]
