"""Whether each group got better or worse from one run to another, by its coverage and by its interval score."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.special import betainc

from coverlens.engine.audit.policy import SMALLEST_SCORE_CHANGE
from coverlens.engine.audit.scores import mean_differs, row_scores, two_sided_p
from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.audit.verdicts import benjamini_hochberg
from coverlens.engine.core.arrays import Floats

RISK = 0.05
type Sides = Sequence[Selection]


def change_tests(sides: Sides, partitions: Sequence[Partition], is_paired: bool) -> pl.DataFrame:
    """For each group's code: two-sided p-values for coverage and score, and the score's change as a share of A's."""
    scores = [row_scores(side) for side in sides]
    if is_paired:
        known = ~np.isnan(scores[0] + scores[1])
        change, score_p = mean_differs(sides[0], scores[1] - scores[0], partitions[0])
        base = _sums(np.where(known, scores[0], 0), partitions[0]) / partitions[0].n.clip(1)
        coverage_p = _mcnemar(sides, partitions[0])
    else:
        (base, doubt_a), (later, doubt_b) = map(_mean_score, sides, scores, partitions, strict=True)
        change = later - base
        score_p = two_sided_p(change, doubt_a + doubt_b, np.minimum(partitions[0].n, partitions[1].n) - 1)
        coverage_p = _fisher(sides, partitions)
    with np.errstate(divide="ignore", invalid="ignore"):
        share = np.nan_to_num(change / base)
    tests = {"p_value": coverage_p, "score_change": share, "score_p_value": score_p}
    return pl.DataFrame({"code": np.arange(len(share))} | tests)


def with_change(table: pl.DataFrame, sides: Sides, scores_compare: bool, size_is_earned: bool) -> pl.DataFrame:
    """One family of tests. Anything clearly worse outweighs anything better, so width cannot buy a gain."""
    level, lowest = sides[0].view.rule.level, sides[1].view.lowest_acceptable
    before, after = pl.col("coverage_a"), pl.col("coverage_b")
    moved = pl.col("p_adjusted") <= RISK
    rose, fell = moved & (after > before) & (before < lowest), moved & (after < before) & (after < lowest)
    if level != sides[1].view.rule.level:  # each can only be held to its own promise
        verdicts = pl.concat_str("verdict_a", "verdict_b", separator=" ")
        moved, rose, fell = pl.lit(False), verdicts == "short meets", verdicts == "meets short"
    rescored = (pl.col("score_p_adjusted") <= RISK) & (pl.col("score_change").abs() > SMALLEST_SCORE_CHANGE)
    rescored = rescored & (pl.col("score_change") < 0) if size_is_earned else rescored
    change = (
        pl.when(fell | (rescored & (pl.col("score_change") > 0)))
        .then(pl.lit("worse"))
        .when(rose | rescored)
        .then(pl.lit("better"))
        .when(moved & (pl.min_horizontal(before, after) >= lowest))
        .then(pl.lit("both on target"))
        .otherwise(pl.lit("no clear change"))
    )
    adjusted = table.with_columns(
        p_adjusted=benjamini_hochberg(table["p_value"].to_numpy()),
        score_p_adjusted=benjamini_hochberg(table["score_p_value"].to_numpy()),
    )
    if not scores_compare:
        adjusted = adjusted.with_columns(pl.when(False).then(pl.col("^score_.*$")).name.keep())
    return adjusted.with_columns(difference=after - before, change=change)


def earns_its_size(table: pl.DataFrame, sides: Sides) -> bool:
    """Larger sets always score worse, but it takes them to cover rows that were short."""
    rose = (
        (pl.col("verdict_a") == "short") & (pl.col("coverage_b") > pl.col("coverage_a")) & (pl.col("p_value") <= RISK)
    )
    return not sides[0].outcomes.score_is_proper and table.filter(rose).height > 0


def _sums(values: np.ndarray, partition: Partition) -> np.ndarray:
    return (
        values.sum(keepdims=True) if partition.codes is None else np.bincount(partition.codes, values, len(partition.n))
    )


def _mean_score(selection: Selection, scores: Floats, partition: Partition) -> tuple[Floats, Floats]:
    """Each group's mean over its bounded rows, and that mean's variance."""
    known = ~np.isnan(scores)
    count = _sums(known, partition)
    mean = _sums(np.where(known, scores, 0), partition) / count.clip(1)
    centred = np.where(known, scores - mean[0 if partition.codes is None else partition.codes], 0)
    size = selection.effective_sizes(centred, partition)
    variance = partition.groups(centred).variance / size.clip(1) * (partition.n / count.clip(1)) ** 2
    return mean, np.where(count > 1, variance, np.inf)


def _mcnemar(sides: Sides, partition: Partition) -> Floats:
    """McNemar's exact test, with the rows on which the runs disagree scaled down to their effective number."""
    gain = sides[1].covered.astype(float) - sides[0].covered
    weight = sides[0].effective_sizes(gain, partition) / partition.n.clip(1)
    lost, gained = _sums(gain < 0, partition) * weight, _sums(gain > 0, partition) * weight
    more, fewer = np.maximum(lost, gained), np.minimum(lost, gained)
    return np.where(more > 0, np.minimum(1, 2 * betainc(more, fewer + 1, 0.5)), 1.0)


def _fisher(sides: Sides, partitions: Sequence[Partition]) -> Floats:
    """Fisher's exact test on the effective counts, twice the smaller tail."""
    from scipy.stats import hypergeom

    size, hits = np.zeros((2, 2, len(partitions[0].n)))
    for side, (selection, partition) in enumerate(zip(sides, partitions, strict=True)):
        tally = selection.tally(partition)
        size[side, tally["code"]] = np.round(tally["n_effective"])
        hits[side, tally["code"]] = np.round(tally["covered"] / tally["n"] * np.round(tally["n_effective"]))
    urn = size.sum(axis=0), hits.sum(axis=0), size[0]
    tail = np.minimum(hypergeom.cdf(hits[0], *urn), hypergeom.sf(hits[0] - 1, *urn))
    return np.minimum(1, 2 * np.nan_to_num(tail, nan=1))
