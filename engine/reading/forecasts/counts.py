"""Rows that were passed over, counted across all of a backtest's files."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, time

from coverlens.engine.core.quantiles import MODEL
from coverlens.engine.core.text import counted, listed, quoted

MOST_EXAMPLES = 3
MOST_KEYS = 6


class Counts:
    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._examples: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, sentence: str, rows: int, example: str = "") -> None:
        """`sentence` has {} for the number of rows."""
        self._rows[sentence] += int(rows)
        self._examples[sentence] |= {example} - {""}

    def sentences(self) -> list[str]:
        def examples(sentence: str) -> str:
            shown = sorted(self._examples[sentence])[:MOST_EXAMPLES]
            return f", such as {listed(shown)}" if shown else ""

        return [f"{text.format(counted(rows, 'row'))}{examples(text)}." for text, rows in self._rows.items() if rows]


def described(row: Mapping[str, object]) -> str:
    """One row, by its keys."""
    cells = [(name, cell) for name, cell in row.items() if cell is not None][:MOST_KEYS]
    return ", ".join(f"{'model' if name == MODEL else name} {quoted(_text(cell))}" for name, cell in cells)


def _text(cell: object) -> object:
    return cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell
