"""Columns of a file of predictions that were computed from the outcome: hit flags, errors, scores and the like.

Explaining the misses is never enough, since that is what a failing group does. A column must be an exact function of
the outcome, or both be named as one and move with it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.table import Table
from coverlens.engine.intervals.bounds import Bounds
from coverlens.engine.leaks.error_measures import Forecasts, Measure, excess, position
from coverlens.engine.leaks.formulas import FormulaSearch, exact_sum
from coverlens.engine.leaks.identities import MOST_FORMULAS, TARGET_STEPS
from coverlens.engine.leaks.outcome_names import is_yes_or_no, letter_words, names_an_outcome
from coverlens.engine.leaks.rounding import Written
from coverlens.engine.leaks.sample import FEWEST_ROWS, finite, floats, level_ranks, rank_correlation, ranks, sample_rows
from coverlens.engine.leaks.steps import FLAG_LEVELS, Steps, steps
from coverlens.engine.leaks.suspects import by_suspicion, is_total

EXTRA_ROWS = 100
NEAREST_ROWS = 30
MOST_POINTS = 20
MOST_BANDS = 100
MEASURES_TRIED = 8
CLOSE = 0.8
LOOSE = 0.5


def follow_the_error(table: Table, names: Sequence[str], actual: Floats, bounds: Bounds) -> list[str]:
    # The matrices are small, and threads that wait for each other on a busy machine take many times as long.
    with threadpool_limits(1, "blas"):
        return _follow_the_error(table, names, actual, bounds)


def _follow_the_error(table: Table, names: Sequence[str], actual: Floats, bounds: Bounds) -> list[str]:
    outside = excess(actual, bounds.lower, bounds.upper)
    missed, rows = outside > 0, _telling_rows(outside)
    ends = Written.of(bounds.lower[rows]), Written.of(bounds.upper[rows])
    forecasts = Forecasts(Written.of(actual[rows], TARGET_STEPS), *ends, missed[rows])
    sample = table.take(rows)
    columns = {name: _Column.of(sample.columns[name]) for name in names if table.kinds[name] != "date"}
    numbers = {name: Written.of(column.values) for name, column in columns.items() if column.is_ordered}
    found = {*_in_formulas(forecasts, numbers), *_scores(forecasts, numbers)}
    points = _other_forecasts(forecasts, {name: numbers[name] for name in numbers if name not in found})
    measures = list(forecasts.measures([forecasts.lower, forecasts.upper, forecasts.centre, *points.values()]))
    if not _follows_time(forecasts.actual.values, sample):
        measures.append(Measure(np.positive, [forecasts.actual]))
    judge = _Judge(forecasts, measures)
    model_words = _model_words(sample, forecasts)
    for name, column in columns.items():
        is_named = names_an_outcome(name, column.labels, model_words)
        if name not in found and judge.follows(column, is_named, points.get(name)):
            found.add(name)
    return [name for name in names if name in found]


def _telling_rows(outside: Floats) -> Ints:
    """A sample that also has some misses, however rare, and the rows just inside and just outside their bounds."""
    misses = np.flatnonzero(outside > 0)
    groups = [misses]
    for side in (misses, np.flatnonzero(outside <= 0)):
        if len(distances := np.abs(outside[side])):
            place = min(NEAREST_ROWS, len(side)) - 1
            groups.append(side[distances <= np.partition(distances, place)[place]])
    extra = [rows[sample_rows(len(rows), EXTRA_ROWS)] for rows in groups]
    return np.unique(np.concatenate([sample_rows(len(outside)), *extra]))


@dataclass(frozen=True)
class _Column:
    values: Floats
    """Numbers, or codes for labels."""
    is_ordered: bool
    labels: list[str]
    """Only if they are as few as a flag's."""

    @classmethod
    def of(cls, column: pl.Series) -> _Column:
        levels = column.drop_nulls().unique()
        labels = levels.cast(pl.String).str.strip_suffix(".0").to_list() if len(levels) <= FLAG_LEVELS else []
        if len(levels) == 1:  # a tick among blanks
            return cls(floats(column.is_null()), False, labels)
        is_ordered = column.dtype.is_numeric()
        return cls(floats(column if is_ordered else column.cast(pl.String).rank("dense")), is_ordered, labels)


@dataclass(frozen=True)
class _Judge:
    forecasts: Forecasts
    measures: list[Measure]

    def follows(self, column: _Column, is_named: bool, as_point: Written | None) -> bool:
        if self._mirrors_the_misses(column.values):
            return is_named or (is_yes_or_no(column.labels) and self._cuts_at_both_bounds(column.values))
        for view, is_ordered in self._views(column):
            if not (closest := list(self._closest(view, is_ordered, LOOSE if is_named else CLOSE))):
                continue
            # The costly mistake is to hide a group that is never covered.
            seen, wary = [], bool(np.setdiff1d(view[np.isfinite(view)], view[~self.forecasts.missed]).size)
            for measure, rising in closest:
                if any(each is as_point for each in measure.inputs):
                    continue
                # What would agree as well with another outcome follows from the forecast, as a horizon does.
                other = measure.given(self.forecasts.other_outcome)
                is_foreseen = steps(rising, other, measure.slack) is not Steps.DISORDERED
                seen.append(Steps.APART if is_foreseen else steps(rising, measure.values, measure.slack, wary))
                if is_named and _disagreement(rising, measure.values) < 0.6 * _disagreement(rising, other):
                    return True
            if seen.count(Steps.CUT) > seen.count(Steps.APART):
                return True
        return False

    def _views(self, column: _Column) -> Iterator[tuple[Floats, bool]]:
        """The column, and what it may have been built on. Each comes with whether its values have an order."""
        values, forecasts = column.values, self.forecasts
        yield values, column.is_ordered
        if len(column.labels) == 2:
            # An interval that is not in the file may reach further on one side than on the other.
            for inside in np.unique(values[np.isfinite(values + self._position)]):
                side = np.sign(self._position - np.nanmedian(self._position[values == inside]))
                yield np.where(values == inside, 0, side) + 0 * values, True
        elif column.is_ordered and not column.labels and np.isfinite(values).any():
            with np.errstate(all="ignore"):
                yield finite(values / forecasts.width.values).round(9), True
            # A penalty or a PIT value may rest on quantiles that are not in the file, but turns at one that is.
            least, most = np.nanmin(values), np.nanmax(values)
            for turn in compress((0, 0.5), (least == 0, least >= 0 and most <= 1)):
                if not self._mirrors_the_misses(past := (values > turn) + 0 * values):
                    yield past, True

    def _closest(self, view: Floats, is_ordered: bool, least: float) -> Iterator[tuple[Measure, Floats]]:
        """The measures that best explain the view, each with the view put in rising order."""
        known = np.isfinite(view)
        codes, sizes = np.unique(view[known], return_inverse=True, return_counts=True)[1:]
        if len(sizes) < 2 or (not is_ordered and len(sizes) > min(MOST_BANDS, len(codes) / 4)):
            return
        ranked, present, pattern = self._ranked
        if is_ordered:
            own = np.zeros(len(view))
            own[known] = level_ranks(sizes)[codes]
            slopes = own @ ranked / (own**2 @ present)[pattern].clip(1e-9)
            agreement = np.abs(slopes)
        else:
            members = csr_array((np.ones(len(codes)), (codes, np.flatnonzero(known))), (len(sizes), len(view)))
            means = members @ ranked / (members @ present)[:, pattern].clip(1)
            shares = sizes / sizes.sum()
            agreement = np.sqrt(12 * (shares @ means**2) / (1 - (shares**3).sum()))
        # Missing values can push an agreement past the 1 of an exact function.
        for best in np.argsort(np.abs(1 - agreement).round(9), kind="stable")[:MEASURES_TRIED]:
            if agreement[best] >= least:
                rising = view.copy()
                rising[known] = view[known] * np.sign(slopes[best]) if is_ordered else means[codes, best]
                yield self.measures[best], rising

    @cached_property
    def _ranked(self) -> tuple[Floats, Floats, Ints]:
        """The measures' ranks, the few patterns of rows in which they have a value, and each one's pattern."""
        ranked = np.array([ranks(measure.values) for measure in self.measures])
        present = np.isfinite(ranked)
        keys = [bytes(bits) for bits in np.packbits(present, axis=1)]
        _, firsts, pattern = np.unique(keys, return_index=True, return_inverse=True)
        return np.nan_to_num(ranked).T.copy(), present[firsts].T.astype(float, order="C"), pattern

    @cached_property
    def _position(self) -> Floats:
        return Measure(position, [self.forecasts.actual, self.forecasts.lower, self.forecasts.upper]).values

    def _mirrors_the_misses(self, values: Floats) -> bool:
        known = np.isfinite(values)
        covered, missed = (np.unique(values[known & (self.forecasts.missed == side)]) for side in (False, True))
        return len(covered) == len(missed) == 1 and covered[0] != missed[0]

    def _cuts_at_both_bounds(self, values: Floats) -> bool:
        forecasts = self.forecasts
        outside = Measure(excess, [forecasts.actual, forecasts.lower, forecasts.upper])
        errors = forecasts.error[forecasts.missed]
        is_two_sided = (errors < 0).any() and (errors > 0).any()
        return bool(is_two_sided) and steps(forecasts.missed + 0 * values, outside.values, outside.slack) is Steps.CUT


def _disagreement(rising: Floats, measure: Floats) -> float:
    """0 if the column is an exact function of the measure, however many ties it has, and 1 if it is unrelated."""
    known = np.isfinite(rising + measure)
    own = ranks(rising[known])
    return round(float(1 - own @ ranks(measure[known]) / (own @ own)), 9) if own.any() else 1.0


def _in_formulas(forecasts: Forecasts, numbers: Mapping[str, Written]) -> Iterator[str]:
    """If revenue is price × actual, then the actual value is revenue ÷ price, and only revenue carries its error."""
    of_bounds = {"(lower)": forecasts.lower, "(upper)": forecasts.upper, "(centre)": forecasts.centre}
    search = FormulaSearch(forecasts.actual, {**of_bounds, "(width)": forecasts.width, **numbers})
    by_chance = 3 / np.sqrt(len(forecasts.missed))
    for _ in range(MOST_FORMULAS):
        if not (formula := search.find()):
            return
        names = [name for name in formula.weights if name in numbers]
        links = {name: abs(rank_correlation(numbers[name].values, forecasts.error)) for name in names}
        leaders = [name for name in names if links[name] > max(links.values()) - by_chance]
        suspects = by_suspicion(formula, numbers, "", {name: links[name] + 2 * (name in leaders) for name in names})
        parts = [name for name in names if links[name] > by_chance] if is_total(formula, numbers) else []
        yield from (blamed := (*suspects[:1], *parts))
        search.discard(blamed or tuple(formula.weights))


def _scores(forecasts: Forecasts, numbers: Mapping[str, Written]) -> Iterator[str]:
    of_bounds, of_outcome = forecasts.score_terms()
    design = np.column_stack([term.values for term in (of_bounds | of_outcome).values()])
    rows = np.isfinite(design).all(axis=1)
    if rows.sum() < FEWEST_ROWS:
        return
    basis = np.linalg.qr(np.column_stack([np.ones(rows.sum()), design[rows]]))[0]
    for name, column in numbers.items():
        values = column.values[rows]
        is_far = np.linalg.norm(values - basis @ (basis.T @ values)) > 0.1 * np.sqrt(len(values)) * values.std()
        if is_far or len(np.unique(values[np.isfinite(values)])) < FEWEST_ROWS:
            continue
        if exact_sum(column, of_bounds | of_outcome) and not exact_sum(column, of_bounds):
            yield name


def _other_forecasts(forecasts: Forecasts, numbers: Mapping[str, Written]) -> dict[str, Written]:
    """The columns that stay nearest to the actual value, as point forecasts and other quantiles do."""

    def distance(values: Floats) -> float:
        gaps = np.abs(values - forecasts.actual.values)
        return float(np.quantile(gaps[np.isfinite(gaps)], 0.75)) if np.isfinite(gaps).sum() >= FEWEST_ROWS else np.nan

    reach = 5 * np.fmax(distance(forecasts.lower.values), distance(forecasts.upper.values))
    near = {name: gap for name, column in numbers.items() if (gap := distance(column.values)) <= reach}
    return {name: numbers[name] for name in sorted(near, key=near.__getitem__)[:MOST_POINTS]}


def _follows_time(actual: Floats, sample: Table) -> bool:
    """A running total only rises, so that months and its own lags are bands of it."""
    dates = [floats(column.to_physical()) for name, column in sample.columns.items() if sample.kinds[name] == "date"]
    return any(abs(rank_correlation(time, actual)) > 0.999 for time in [np.arange(len(actual), dtype=float), *dates])


def _model_words(sample: Table, forecasts: Forecasts) -> set[str]:
    """The words in the names of the actual value and its bounds, such as a model's name."""
    ends = [end.values for end in (forecasts.actual, forecasts.lower, forecasts.upper)]
    return {
        word
        for name, column in sample.columns.items()
        if column.dtype.is_numeric() and any(np.allclose(floats(column), end, equal_nan=True) for end in ends)
        for word in letter_words(name)
    }
