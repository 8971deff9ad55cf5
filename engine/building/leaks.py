"""Columns that give the target away, or that were computed from the outcome."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from engine.arrays import Floats, Ints
from engine.intervals.methods import Bounds
from engine.spec import Reading
from engine.table import Table, plain
from engine.text import listed_names

SAMPLE_ROWS = 5_000
FEWEST_ROWS = 20
SAME_ORDER = 0.98
EXACT_FIT = 0.9999
SAME_AS_ERROR = 0.85


def sample_rows(count: int) -> Ints:
    return np.sort(np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False))


def find_leaks(table: Table, target: str, names: Sequence[str]) -> dict[tuple[str, ...], str]:
    """Each column or set of columns that all but equals the target, with the evidence in words."""
    sample = table.take(sample_rows(table.height))
    outcome = _floats(sample.columns[target])
    numbers = {name: _floats(sample.columns[name]) for name in names if table.kinds[name] == "number"}
    leaks: dict[tuple[str, ...], str] = {}
    for name in names:
        if name in numbers and (agreement := _rank_correlation(numbers[name], outcome)) >= SAME_ORDER:
            leaks[name,] = f"“{name}” ranks the rows almost exactly as “{target}” does (correlation {agreement:.3f})"
        elif table.kinds[name] == "category" and _explained_share(sample.columns[name], outcome) >= SAME_ORDER:
            leaks[name,] = f"“{name}” all but determines “{target}”"
    parts = _exact_sum(numbers, outcome)
    if len(parts) > 1 and not all((name,) in leaks for name in parts):
        leaks[parts] = f"“{target}” is a weighted sum of {listed_names(parts)}"
    return leaks


def derived_from(target: str, reading: Reading) -> list[str]:
    """The columns that the spec itself derives from the target."""
    final = {plain(old): new for old, new in reading.rename.items()}
    tainted = [target]
    for name, expression in reading.derive.items():
        sources = {plain(final.get(plain(root), root)) for root in pl.sql_expr(expression).meta.root_names()}
        if sources & set(map(plain, tainted)):
            tainted.append(final.get(plain(name), name))
    return tainted[1:]


def follow_the_error(table: Table, names: Sequence[str], actual: Floats, bounds: Bounds) -> list[str]:
    """Columns such as an absolute error, a PIT value or a hit flag, which evaluation files often carry."""
    rows = sample_rows(len(actual))
    rows = rows[np.isfinite(bounds.upper[rows] - bounds.lower[rows])]
    actual, lower, upper, sample = actual[rows], bounds.lower[rows], bounds.upper[rows], table.take(rows)
    centre = (lower + upper) / 2
    error, below, above = actual - centre, np.maximum(lower - actual, 0), np.maximum(actual - upper, 0)
    position = np.divide(error, upper - lower, out=np.full(len(rows), np.nan), where=upper > lower)
    missed = (below + above > 0).astype(float)
    measures = [error, abs(error), position, abs(position), below, above, below + above, missed]
    measures += [np.maximum(error, 0), np.minimum(error, 0)]
    measures += [np.divide(abs(error), abs(actual), out=np.full(len(rows), np.nan), where=actual != 0)]
    ranked = [_ranks(measure) for measure in measures]
    forecast_skill = _rank_correlation(centre, actual)

    def follows(name: str) -> bool:
        column = sample.columns[name]
        if not column.dtype.is_numeric():
            return _explained_share(column, missed) >= SAME_AS_ERROR
        ranks = _ranks(_floats(column))
        if _correlation(ranks, _ranks(actual)) > max(SAME_ORDER, (1 + forecast_skill) / 2):
            return True
        return any(_correlation(ranks, measure) >= SAME_AS_ERROR for measure in ranked)

    return [name for name in names if follows(name)]


def _floats(column: pl.Series) -> Floats:
    return column.cast(pl.Float64).to_numpy()


def _ranks(values: Floats) -> Floats:
    return _floats(pl.Series(values, nan_to_null=True).rank())


def _rank_correlation(first: Floats, second: Floats) -> float:
    return _correlation(_ranks(first), _ranks(second))


def _correlation(first: Floats, second: Floats) -> float:
    """Its size, whatever its sign."""
    known = np.isfinite(first) & np.isfinite(second)
    if known.sum() < FEWEST_ROWS:
        return 0.0
    first, second = first[known] - first[known].mean(), second[known] - second[known].mean()
    scale = np.sqrt((first @ first) * (second @ second))
    return float(abs(first @ second) / scale) if scale else 0.0


def _explained_share(labels: pl.Series, values: Floats) -> float:
    """The adjusted R² of the values' ranks on the labels."""
    frame = pl.DataFrame({"label": labels, "rank": _ranks(values)})
    freedom = frame.height - labels.n_unique()
    if freedom < FEWEST_ROWS or not (total := frame["rank"].to_numpy().var(ddof=1)):
        return 0.0
    within = frame.select(((pl.col("rank") - pl.col("rank").mean().over("label")) ** 2).sum()).item()
    return float(1 - within / freedom / total)


def _exact_sum(numbers: dict[str, Floats], outcome: Floats) -> tuple[str, ...]:
    usable = {name: values for name, values in numbers.items() if np.isnan(values).mean() < 0.05 and np.nanstd(values)}
    matrix = np.column_stack([outcome, *usable.values()])
    matrix = matrix[np.isfinite(matrix).all(axis=1)]
    if not usable or len(matrix) < 2 * len(usable) + FEWEST_ROWS or not matrix.std(axis=0).all():
        return ()
    correlations = np.corrcoef(matrix, rowvar=False)
    weights = np.linalg.lstsq(correlations[1:, 1:], correlations[1:, 0], rcond=1e-10)[0]
    if weights @ correlations[1:, 0] < EXACT_FIT:
        return ()
    return tuple(name for name, weight in zip(usable, weights, strict=True) if abs(weight) > 0.01)
