"""Decisions about the data, gathered so that like decisions share one sentence."""

from engine.text import listed, quoted

MOST_LISTED = 9


class Notes:
    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def say(self, sentence: str) -> None:
        self._subjects.setdefault(sentence, {})

    def about(self, column: str, sentence: str, detail: str = "") -> None:
        """Add a column to those that `sentence` lists in place of its `{}`."""
        self._subjects.setdefault(sentence, {})[quoted(column) + (f" ({detail})" if detail else "")] = None

    def sentences(self) -> list[str]:
        return [
            sentence.replace("{}", listed(list(subjects), most=MOST_LISTED), 1) if subjects else sentence
            for sentence, subjects in self._subjects.items()
        ]

    def absorb(self, other: "Notes") -> None:
        for sentence, subjects in other._subjects.items():
            self._subjects.setdefault(sentence, {}).update(subjects)
