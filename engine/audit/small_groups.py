"""Groups too small to judge, taken together as one that can be."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from coverlens.engine.audit.coverage import judge_with_checked
from coverlens.engine.audit.selection import Selection
from coverlens.engine.audit.verdicts import GROUPS_RISK, shortfall_p
from coverlens.engine.core.arrays import Mask
from coverlens.engine.core.filter import Filter
from coverlens.engine.runs.columns import groups

SMALL_GROUP = 30
IS_SMALL = (pl.col("n") < SMALL_GROUP) & pl.col("verdict").eq_missing("unclear")


@dataclass(frozen=True)
class Pool:
    condition: Filter
    rows: Mask
    """Among the selected."""
    figures: pl.DataFrame
    """One row, judged in the family of the checked groups."""


def pool_of(selection: Selection, table: pl.DataFrame) -> Pool | None:
    """`table` has the groups of one column. There is no pool of one group, nor of all."""
    labels = table.filter(IS_SMALL)["group"].to_list()
    if not 1 < len(labels) < table.height:
        return None
    name = table["column"][0]
    grouping = groups(selection.run, name)
    rows = np.isin(np.array(grouping.labels, dtype=object), labels).take(selection.take(grouping.codes))
    both = selection.partition((~rows).view(np.uint8), 2, [name])
    judged = judge_with_checked(
        selection, [{key: values[:1] for key, values in selection.tally(both).items()}], [], True
    )
    figures = judged.select(
        pl.lit(name).alias("column"), pl.lit(f"{len(labels)} small groups").alias("group"), pl.all()
    )
    return Pool(Filter(name, tuple(labels)), rows, figures)


def with_pool(selection: Selection, table: pl.DataFrame) -> tuple[pl.DataFrame, Pool | None]:
    """The table with its small groups as one last row, which has `pooled` set."""
    if (pool := pool_of(selection, table)) is None:
        return table, None
    line = pool.figures.with_columns(pooled=True)
    if selection.run.words.mean_size in table:
        line = line.hstack(selection.among(pool.rows).widths())
    return pl.concat([table.filter(~IS_SMALL), line], how="diagonal_relaxed"), pool


def failing_pools(selection: Selection, table: pl.DataFrame) -> Iterator[Pool]:
    """Only those that would be short as independent rows can be short at all, which spares weighing the rest."""
    sums = table.filter(IS_SMALL).group_by("column", maintain_order=True).agg(pl.sum("n", "covered", "unbounded"))
    for name, n, covered, unbounded in sums.iter_rows():
        chance = shortfall_p(
            np.array((covered - unbounded) / max(1, n - unbounded)).clip(0), n - unbounded, selection.view.rule.level
        )
        pool = pool_of(selection, table.filter(column=name)) if chance <= GROUPS_RISK else None
        if pool and pool.figures["verdict"].item() == "short":
            yield pool
