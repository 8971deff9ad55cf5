"""Columns of probabilities: whose class each is, and that they are probabilities at all."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.errors import InputError
from coverlens.engine.core.flags import setting
from coverlens.engine.core.text import amount, counted, listed_names, quoted
from coverlens.engine.reading.classes import TIE, YES_AND_NO, Spellings, class_key, in_order

ROUNDING = 1e-6
# Probabilities that were saved with two decimals do not quite add up.
ROUNDING_PER_CLASS, MOST_ROUNDING = 0.0051, 0.06


def name_columns(pairs: Sequence[tuple[str, str]], truths: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Each class's column, under the true values' own spelling, and all the classes."""
    labels = [each for each in truths if each != TIE] if set(truths) <= {"0", "1", TIE} else list(truths)
    spellings = Spellings(labels)
    columns: dict[str, str] = {}
    for label, column in pairs:
        own = spellings.add(label or _class_in_name(column, labels, len(pairs)))
        if own in columns or column in columns.values():
            raise InputError(f"The class {quoted(own)} or the column {quoted(column)} is named twice. Give each once.")
        columns[own] = column
    if set(truths).isdisjoint(columns) and (len(columns) > 1 or len(labels) > 1):
        raise InputError(
            f"None of the classes {listed_names(list(columns))} is a true value: those are {listed_names(truths)}. "
            f"Name each column's class, as in {setting('probability', f'{truths[0]}={pairs[0][1]}')}."
        )
    if len(columns) > 1:
        own_classes = in_order(columns)
        return columns, [*own_classes, *(label for label in labels if label not in columns)]
    classes = in_order({*labels, *columns} | ({"0", "1"} if {*labels, *columns} <= {"0", "1"} else set()))
    if len(classes) > 2:
        raise InputError(
            f"One column of probabilities is enough only for two classes, and there are {len(classes):,}: "
            f"{listed_names(classes)}. Give one for each."
        )
    return columns, classes if classes[1:] else [*classes, f"not {classes[0]}"]


def _class_in_name(column: str, labels: Sequence[str], column_count: int) -> str:
    """A lone column is that of yes, true or 1. Others are called after their class, as p_cat is."""
    answers = {YES_AND_NO.get(class_key(label), class_key(label)): label for label in labels}
    is_yes_or_no = column_count == 1 and set(answers) <= {"0", "1"}
    words = f" {' '.join(''.join(mark if mark.isalnum() else ' ' for mark in column.casefold()).split())} "
    for label in sorted(labels, key=len, reverse=True):
        is_named = (
            class_key(column) == class_key(label)
            or f" {class_key(label).replace('_', ' ').replace('-', ' ')} " in words
        )
        if is_named or (
            label.isdigit()
            and not is_yes_or_no
            and column.removesuffix(label)[-1:].isalpha()
            and column.endswith(label)
        ):
            return label
    if is_yes_or_no:
        return answers.get("1", "1")
    raise InputError(
        f"Cannot tell whose probability {quoted(column)} is: the true values are {listed_names(labels)}. "
        f"Name its class, as in {setting('probability', f'{labels[-1]}={column}')}."
    )


def read_chances(
    table: Mapping[str, pl.Series], columns: Mapping[str, str], classes: Sequence[str], percent: Sequence[str]
) -> Floats:
    """Classes × rows, and NaN in a row that lacks any. The `percent` columns were written with that sign."""
    chances = np.zeros((len(classes), len(table[next(iter(columns.values()))])))
    for label, name in columns.items():
        values = table[name].cast(pl.Float64).to_numpy() / (100 if name in percent else 1)
        _require_probabilities(name, values)
        chances[classes.index(label)] = values.clip(0, 1)
    total = chances.sum(axis=0)
    if len(columns) == 1:
        chances[1 - classes.index(next(iter(columns)))] = 1 - total
    elif (wrong := abs(total - 1) > min(MOST_ROUNDING, ROUNDING_PER_CLASS * len(columns))).any():
        lacking = [label for label in classes if label not in columns]
        raise InputError(
            f"The probabilities do not add up to 1 in {counted(int(wrong.sum()), 'row')}: in the first of those they "
            f"make {amount(total[wrong][0])}. "
            + (
                f"Give the column of {listed_names(lacking)} too."
                if lacking
                else "Give one for every class, each as a share of their sum."
            )
        )
    chances[:, np.isnan(total)] = np.nan
    return chances


def _require_probabilities(name: str, values: Floats) -> None:
    if (wrong := (values < -ROUNDING) | (values > 1 + ROUNDING)).any():
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        mend = (
            "If they are percentages, divide them by 100."
            if low >= 0 and high <= 100
            else "Scores and logits must be turned into probabilities first."
        )
        raise InputError(
            f"{quoted(name)} does not hold probabilities: its values run from {amount(low)} to {amount(high)}, and "
            f"{wrong.sum():,} of them lie outside 0 to 1. {mend}"
        )
