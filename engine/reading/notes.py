"""Decisions about the data, gathered so that like decisions share one sentence.

Notes are stored, and may be shown to people who cannot see the rows. So a cell's value appears only in the `detail` of
a note about its own column, and always in “ ”.
"""

from collections.abc import Collection

from coverlens.engine.core.text import listed, quoted

MOST_LISTED = 9


class Notes:
    def __init__(self) -> None:
        self._subjects: dict[str, dict[tuple[str, str], None]] = {}

    def say(self, sentence: str) -> None:
        self._subjects.setdefault(sentence, {})

    def about(self, column: str, sentence: str, detail: str = "") -> None:
        """Add a column to those that `sentence` lists in place of its `{}`."""
        self._subjects.setdefault(sentence, {})[column, detail] = None

    def sentences(self, without: Collection[str] = ()) -> list[str]:
        """With nothing about the columns in `without`."""
        sentences = []
        for sentence, subjects in self._subjects.items():
            shown = [quoted(name) + (detail and f" ({detail})") for name, detail in subjects if name not in without]
            if shown or not subjects:
                sentences.append(sentence.replace("{}", listed(shown, most=MOST_LISTED), 1) if shown else sentence)
        return sentences

    def absorb(self, other: Notes) -> None:
        for sentence, subjects in other._subjects.items():
            self._subjects.setdefault(sentence, {}).update(subjects)
