"""Columns that all but equal the target, or that the spec derives from it."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.names import column_key
from coverlens.engine.core.spec import Reading
from coverlens.engine.core.table import Table
from coverlens.engine.leaks.identities import Identity, break_identities, sample_of
from coverlens.engine.leaks.sample import FEWEST_ROWS, floats, rank_correlation, ranks

SAME_ORDER = 0.98


def find_leaks(
    table: Table, target: str, names: Sequence[str], identities: Sequence[Identity] | None = None
) -> dict[tuple[str, ...], str]:
    """Each column or set of columns that all but equals the target, with the evidence in words.

    `identities` are those among all of `names`, if the caller has them already.
    """
    sample = sample_of(table, [target, *names])
    resemblance = _resembles_amounts if table.kinds[target] == "number" else _resembles_classes
    leaks: dict[tuple[str, ...], str] = {
        (name,): evidence
        for name in names
        if table.kinds[name] != "date" and (evidence := resemblance(sample, name, target))
    }
    identities = break_identities(sample, target, names, names) if identities is None else identities
    return leaks | {identity.columns: identity.evidence for identity in identities}


def derived_from(target: str, reading: Reading) -> list[str]:
    """The columns that the spec itself derives from the target."""
    final = {column_key(old): new for old, new in reading.rename.items()}
    tainted = [target]
    for name, expression in reading.derive.items():
        sources = {column_key(final.get(column_key(root), root)) for root in pl.sql_expr(expression).meta.root_names()}
        if sources & set(map(column_key, tainted)):
            tainted.append(final.get(column_key(name), name))
    return tainted[1:]


def _resembles_amounts(sample: Table, name: str, target: str) -> str | None:
    column, outcome = sample.columns[name], floats(sample.columns[target])
    if sample.kinds[name] == "category":
        is_determined = _explained_share(column, ranks(outcome)) >= SAME_ORDER
        return f"“{name}” all but determines “{target}”" if is_determined else None
    if (agreement := abs(rank_correlation(floats(column), outcome))) < SAME_ORDER:
        return None
    return f"“{name}” ranks the rows almost exactly as “{target}” does (correlation {agreement:.3f})"


def _resembles_classes(sample: Table, name: str, target: str) -> str | None:
    """Whether rows that are neighbours in the column nearly always share their class."""
    frame = pl.DataFrame({"value": sample.columns[name], "class": sample.columns[target]}).drop_nulls()
    # Shuffled, so that rows with one value are not in the file's order, which may be by class.
    frame = frame[np.random.default_rng(0).permutation(frame.height)].sort("value", maintain_order=True)
    value, label = frame["value"], frame["class"]
    changes = (label != label.shift()).drop_nulls()
    if sample.kinds[name] == "category":
        changes, needed = changes.filter((value == value.shift()).drop_nulls()), 0
    else:
        needed = label.n_unique() - 1
    shares = label.unique_counts().to_numpy() / max(1, frame.height)
    by_chance = len(changes) * (1 - shares @ shares)
    if by_chance < FEWEST_ROWS / 2 + needed or changes.sum() - needed > 2 * (1 - SAME_ORDER) * by_chance:
        return None
    return f"“{name}” all but determines “{target}”"


def _explained_share(labels: pl.Series, values: Floats) -> float:
    """The adjusted R² of the values on the labels."""
    frame = pl.DataFrame({"label": labels, "value": values})
    freedom = frame.height - labels.n_unique()
    if freedom < FEWEST_ROWS or not (total := values.var(ddof=1)):
        return 0.0
    within = frame.select(((pl.col("value") - pl.col("value").mean().over("label")) ** 2).sum()).item()
    return float(1 - within / freedom / total)
