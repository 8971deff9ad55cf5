"""Prediction sets as they are written: cat|dog, cat;dog, or a list as Python, NumPy, JSON or R prints it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Mask
from coverlens.engine.reading.cells import as_text, positions
from coverlens.engine.reading.classes import Spellings, check_class_count

EMPTY = {"", "∅", "set()", "character(0)"}
BRACKETED = re.compile(r"(?:c|list|array|set|frozenset)?(?:\(\[|\(\{|[\[({])(.*?)(?:\]\)|\}\)|[\])}])", re.DOTALL)
QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
SEPARATORS = "|;,"


def read_sets(column: pl.Series, classes: Sequence[str]) -> tuple[tuple[str, ...], Mask]:
    """The classes followed by any other label, and labels × rows: which are in each set. An empty cell holds none."""
    cells = as_text(column).fill_null("")
    distinct, spellings = cells.unique().sort(), Spellings(classes)
    lists = [text for text in distinct if spellings.find(text) is None]
    separator = next((mark for mark in SEPARATORS if any(mark in text for text in lists)), "|")
    codes = {label: code for code, label in enumerate(classes)}
    found: dict[str, int] = {}

    def code_of(label: str) -> int:
        if label not in found:
            found[label] = codes.setdefault(spellings.add(label), len(codes))
        return found[label]

    sets = [[*map(code_of, _labels(text, separator, spellings))] for text in distinct]
    check_class_count("The sets", len(codes), len(cells))
    members = np.zeros((len(codes), len(sets)), dtype=bool)
    for position, own in enumerate(sets):
        members[own, position] = True
    return tuple(codes), members.take(positions(cells, distinct).to_numpy(), axis=1)


def _labels(text: str, separator: str, spellings: Spellings) -> list[str]:
    if text in EMPTY or spellings.find(text):
        return [text] * (text not in EMPTY)
    if inside := BRACKETED.fullmatch(text):
        with suppress(ValueError, TypeError):
            return [
                each if isinstance(each, str) else json.dumps(each) for each in json.loads(text) if each is not None
            ]
        text = NUMPY_SCALAR.sub(r"\1", inside[1])
        if text.lstrip()[:1] in ("'", '"'):
            return [first or second for first, second in QUOTED.findall(text)]
    parts = [part for each in text.split(separator) if (part := each.strip())]
    words = parts[0].split() if len(parts) == 1 and not spellings.find(parts[0]) else []
    is_spaced = words and all(spellings.find(word) or word.isdigit() for word in words)
    return words if is_spaced else parts
