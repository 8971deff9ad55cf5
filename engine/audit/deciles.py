"""Coverage across the range: by tenths of the prediction, its size, its confidence or the true value."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import polars as pl

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.coverage import judge, without_verdicts
from coverlens.engine.audit.disclosure import large_groups
from coverlens.engine.audit.links import link
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.filter import OUTCOME, RANKINGS, Filter
from coverlens.engine.core.text import exact
from coverlens.engine.runs.grouping import BINS, bin_codes, quantile_bins, range_labels

type Deciles = dict[str, tuple[Partition, list[str], list[tuple[Filter, ...]]]]
"""For each kind of decile, the rows cut into tenths, the range of each, and the filters that keep it."""
THREADED_ROWS = 50_000


def cut_deciles(selection: Selection, kinds: Sequence[str]) -> Deciles:
    outcomes = selection.outcomes
    values = [
        selection.take(outcomes.actual) if kind == "actual" else outcomes.ranking(kind, selection.measures)
        for kind in kinds
    ]
    with ThreadPoolExecutor(len(kinds)) as pool:  # sorting releases the GIL
        names = {kind: name for name, kind in RANKINGS.items()} | {"actual": selection.run.about.target}
        cut = partial(_deciles, rough=bool(selection.run.about.smallest_group))
        bins = (pool.map if selection.count > THREADED_ROWS else map)(cut, values, map(names.__getitem__, kinds))
        return {
            kind: (selection.partition(codes, len(labels)), labels, filters)
            for kind, (codes, labels, filters) in zip(kinds, bins, strict=True)
        }


def decile_kinds(selection: Selection) -> tuple[str, ...]:
    return (*selection.outcomes.rankings(), *["actual"] * selection.source.can("widths"))


def by_decile(selection: Selection, medians: bool = True) -> pl.DataFrame:
    """Tenths of the selected rows. Those of predicted value and of width are one family; the others get no verdict."""
    bins = cut_deciles(selection, decile_kinds(selection))
    widths = pl.concat(selection.widths(partition, medians) for partition, *_ in bins.values())
    table = judge_deciles(selection, bins).hstack(widths)
    return large_groups(table, selection.run.about.smallest_group, within="by")


def judge_deciles(selection: Selection, bins: Deciles) -> pl.DataFrame:
    tallies = [selection.tally(partition) for partition, *_ in bins.values()]
    judged = sum(kind in selection.outcomes.judged_rankings for kind in bins)
    figures = [judge(tallies[:judged], selection.view, verdicts.DECILES_RISK)] if judged else []
    figures += [without_verdicts(judge([tally], selection.view, 0)) for tally in tallies[judged:]]
    is_open = not selection.run.about.smallest_group  # a decile's ends are rows' own values
    labels = pl.DataFrame(
        [
            (kind, number + 1, text, link(selection, "", filters[number]) if is_open else None)
            for kind, (_, texts, filters) in bins.items()
            for number, text in enumerate(texts)
        ],
        schema={"by": pl.String, "decile": pl.Int64, "range": pl.String, "link": pl.String},
        orient="row",
    )
    return labels.hstack(pl.concat(figures))


def _sizes(sizes: Floats) -> tuple[Ints, Floats, Floats]:
    """A bin for each, however rare, unless they are many."""
    distinct = np.flatnonzero(np.bincount(sizes.astype(np.intp))).astype(float)
    if len(distinct) > BINS:
        return quantile_bins(sizes)
    return bin_codes(sizes, distinct[:-1]), distinct, distinct


def _deciles(values: Floats, name: str, rough: bool) -> tuple[Ints, list[str], list[tuple[Filter, ...]]]:
    unbounded = np.isnan(values)
    if unbounded.all():
        return np.zeros(len(values), dtype=np.uint8), ["unbounded"] * min(1, len(values)), [()]
    is_size = RANKINGS.get(name) == "size"
    codes, starts, ends = _sizes(values) if is_size else quantile_bins(values)
    labels = range_labels(starts, ends, rough and not is_size)
    filters: list[tuple[Filter, ...]] = [
        (Filter(name, (), exact(a), exact(b)),) for a, b in zip(starts, ends, strict=True)
    ]
    if len(labels) == 1:
        filters = [(Filter(OUTCOME, ("bounded",)),) if unbounded.any() else ()]
    if unbounded.any():
        codes[unbounded] = len(labels)
        return codes, [*labels, "unbounded"], [*filters, (Filter(OUTCOME, ("unbounded",)),)]
    return codes, labels, filters
