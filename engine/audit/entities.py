"""Entities that nobody asked to audit one by one, and that stand out from the others."""

from dataclasses import replace

import numpy as np
import polars as pl

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.coverage import judge
from coverlens.engine.audit.dependence import has_entity_groups
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.reading.cells import as_text

MOST_SUSPECTS = 200
GROSS_MULTIPLE = 3  # of the promised miss rate: entities differ by nature, and a few always trail


def outlying_entities(selection: Selection) -> tuple[pl.DataFrame, Partition] | None:
    """The suspects and then all other rows as one, as groups. An entity whose column is not at hand has no label."""
    run, level = selection.run, selection.view.rule.level
    name, entities = run.about.entity, run.units("entity")
    if entities is None or (name in run.about.audited and has_entity_groups(run)):
        return None
    own = selection.take(entities) + 1  # 0 names no entity
    rows = np.bincount(own)
    misses = np.bincount(own[~selection.covered], minlength=len(rows))
    risk = verdicts.ENTITIES_RISK / np.count_nonzero(rows)
    # Only those that would be short as independent rows can be short at all, which spares weighing the rest.
    is_gross = misses >= rows * min(GROSS_MULTIPLE * (1 - level), 1 - level / 2)
    under = np.flatnonzero((is_gross & ((1 - level) ** misses <= risk))[1:]) + 1
    chances = verdicts.shortfall_p(1 - misses[under] / rows[under], rows[under].astype(float), level)
    order = np.argsort(chances, kind="stable")[:MOST_SUSPECTS]
    if not len(suspects := under[order][chances[order] <= risk]):
        return None
    codes = np.full(len(rows), len(suspects), dtype=np.uint8)
    codes[suspects] = np.arange(len(suspects))
    partition = replace(selection.partition(codes[own], len(suspects) + 1), claim="outlying")
    table = judge([selection.tally(partition)], selection.view, 1).head(len(suspects))
    labels = pl.Series([None] * len(suspects), dtype=pl.String)
    if name in run.about.columns:
        firsts = np.unique(codes[own], return_index=True)[1][: len(suspects)]
        labels = as_text(run.column(name).gather(selection.positions(firsts)))
    verdict = pl.when(pl.col("p_value") <= risk).then("verdict").otherwise(pl.lit("unclear"))
    return table.with_columns(verdict, column=pl.lit(name), group=labels), partition
