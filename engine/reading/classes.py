"""Labels as classes: their order, their codes, and the one rule by which another spelling finds its class."""

import math
import re
from collections.abc import Iterable, Sequence

import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.limits import MAX_CLASS_CELLS, MAX_CLASSES
from coverlens.engine.core.names import label_key
from coverlens.engine.core.text import quoted, read_number
from coverlens.engine.reading.cells import as_text

TIE = "0.5"
"""Between the classes 0 and 1."""
YES_AND_NO = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def plain_label(label: str) -> str:
    """1.0 and 1,00 are the class 1, as a spreadsheet or a column with gaps writes it."""
    label = label.strip()
    return TIE if re.fullmatch(r"0?[.,]50*", label) else re.sub(r"^(-?\d+)[.,]00?$", r"\1", label)


def class_key(label: str) -> str:
    return label_key(plain_label(label))


class Spellings:
    """Finds a label among the classes. Yes, true and 1 are one class, unless the classes tell them apart."""

    def __init__(self, classes: Iterable[str]) -> None:
        self._keys = {class_key(label): label for label in classes}
        self._answers = {YES_AND_NO.get(key, key): label for key, label in self._keys.items() if len(self._keys) <= 3}

    def find(self, label: str) -> str | None:
        key = class_key(label)
        return self._keys.get(key) or self._answers.get(YES_AND_NO.get(key, key))

    def add(self, label: str) -> str:
        """Its class, which is new if there is none."""
        return self.find(label) or self._keys.setdefault(class_key(label), plain_label(label))


def as_classes(column: pl.Series, classes: Sequence[str] = ()) -> pl.Series:
    text, spellings = as_text(column), Spellings(classes)
    labels = text.drop_nulls().unique().sort().head(100 * MAX_CLASSES)
    changes = {label: own for label in labels if (own := spellings.add(label)) != label}
    return text.replace(changes) if changes else text


def in_order(labels: Iterable[str]) -> list[str]:
    """As scikit-learn sorts them: by value if all are numbers."""
    found = sorted(set(labels))
    return sorted(found, key=read_number) if all(math.isfinite(read_number(each)) for each in found) else found


def with_new_labels(classes: Sequence[str], column: pl.Series) -> list[str]:
    """Codes that were given stay as they are."""
    known = {*classes, *[TIE] * (list(classes[:2]) == ["0", "1"])}
    return [*classes, *(label for label in column.drop_nulls().unique(maintain_order=True) if label not in known)]


def actual_values(column: pl.Series, classes: Sequence[str]) -> Floats:
    """A target as numbers: its own, or each label's place among the classes."""
    if not classes:
        return column.cast(pl.Float64).to_numpy()
    codes = {TIE: 0.5} | {label: float(code) for code, label in enumerate(classes)}
    return column.replace_strict(codes, default=None, return_dtype=pl.Float64).to_numpy()


def check_class_count(name: str, count: int, rows: int) -> None:
    if count > MAX_CLASSES:
        raise InputError(
            f"{quoted(name)} has {count:,} classes, and the limit is {MAX_CLASSES:,}. Choose another column, or merge "
            "its rare labels."
        )
    if count * rows > MAX_CLASS_CELLS:
        raise InputError(
            f"{rows:,} rows of {count:,} classes make {count * rows:,} cells, and the limit is {MAX_CLASS_CELLS:,}. "
            "Bring fewer rows."
        )
