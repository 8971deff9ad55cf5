"""Decisions about the data, gathered so that like decisions share one sentence."""

from collections.abc import Sequence

LISTED_AT_MOST = 8
QUOTED_LENGTH = 60


def quoted(text: object) -> str:
    shown = " ".join(str(text).split())
    return f"“{shown}”" if len(shown) <= QUOTED_LENGTH else f"“{shown[: QUOTED_LENGTH - 1]}…”"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str]) -> str:
    shown = list(items)
    if len(shown) > LISTED_AT_MOST + 1:
        shown = [*shown[:LISTED_AT_MOST], f"{len(shown) - LISTED_AT_MOST:,} more"]
    return shown[0] if len(shown) == 1 else f"{', '.join(shown[:-1])} and {shown[-1]}"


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
            sentence.replace("{}", listed(list(subjects)), 1) if subjects else sentence
            for sentence, subjects in self._subjects.items()
        ]

    def absorb(self, other: "Notes") -> None:
        for sentence, subjects in other._subjects.items():
            self._subjects.setdefault(sentence, {}).update(subjects)
