"""Columns of a classifier's file that follow from its outcome or restate its probabilities, such as hit flags."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.table import Table
from coverlens.engine.intervals.sets import Sets, at_truth
from coverlens.engine.leaks.outcome_names import names_an_outcome
from coverlens.engine.leaks.sample import floats, rank_correlation, sample_rows
from coverlens.engine.reading.classes import actual_values

SAME_ORDER = 0.995
MOST_CLASSES_TRIED = 20
FEWEST_ROWS_A_VALUE = 5
FLAG_VALUES = 2
FEWEST_VALUES_TO_RANK = 21


def follow_the_class(table: Table, names: Sequence[str], actual: str, sets: Sets) -> list[str]:
    """`sets` holds the likeliest class alone, if they are yet to be made from probabilities."""
    rows = sample_rows(table.height)
    sample, sets = table.take(rows).columns, sets.take(rows)
    truths = actual_values(sample[actual], sets.classes)
    hits, sizes = sets.covers(truths), sets.members.sum(axis=0).astype(float)
    amounts = []
    if (chances := sets.chances) is not None:
        amounts = [at_truth(chances, truths)[0], chances.max(axis=0), *chances[:MOST_CLASSES_TRIED]]

    def follows(name: str, column: pl.Series) -> bool:
        values = column.drop_nulls().unique()
        labels = values.cast(pl.String).to_list() if len(values) <= FLAG_VALUES else []
        # A group that is never covered mirrors the misses too, so a flag must also be named as one.
        is_flag = _determines(column, hits) and names_an_outcome(name, labels, set())
        is_amount = column.dtype.is_numeric() and (
            any(_same_order(floats(column), each) for each in amounts if len(values) >= FEWEST_VALUES_TO_RANK)
            or (len(values) > 1 and (floats(column) == sizes).all())
        )
        return is_flag or is_amount or _determines(pl.Series(truths), column)

    return [name for name in names if table.kinds[name] != "date" and follows(name, sample[name])]


def _determines(cause: pl.Series, effect: pl.Series | np.ndarray) -> bool:
    pairs = pl.DataFrame({"cause": cause, "effect": effect})
    count = cause.n_unique()
    return pairs["effect"].n_unique() > 1 and pairs.n_unique() == count <= len(cause) / FEWEST_ROWS_A_VALUE


def _same_order(first: Floats, second: Floats) -> bool:
    return abs(rank_correlation(first, second)) >= SAME_ORDER
