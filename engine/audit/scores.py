"""The interval score row by row: against no model at all, and as a test of whether a mean is more than luck."""

import numpy as np
from scipy.special import stdtr

from engine.arrays import Floats
from engine.audit.outcomes import Outcomes, outcomes, pinball
from engine.audit.selection import Partition, Selection
from engine.audit.view import Rule
from engine.intervals.ranks import miss_rate
from engine.memo import memoized
from engine.run import Run


def row_scores(selection: Selection) -> Floats:
    """NaN for an unbounded row."""
    view = selection.view
    return selection.take(_scores(selection.run, view.rule, view.out_of_fold)[0])


def skill(selection: Selection) -> float | None:
    """One minus the score over that of one constant interval between the target's own quantiles."""
    scores, constant = _against_no_model(selection)
    return float(1 - np.nansum(scores) / total) if (total := np.nansum(constant)) > 0 else None


def chance_of_no_skill(selection: Selection) -> float:
    """The chance of scoring this much worse than the constant interval, were the two as good."""
    scores, constant = _against_no_model(selection)
    change, p_value = mean_differs(selection, scores - constant, selection.by(None))
    return float(p_value[0] / 2) if change[0] > 0 else 1.0


def mean_differs(selection: Selection, differences: Floats, partition: Partition) -> tuple[Floats, Floats]:
    """Each group's mean difference, and its two-sided p-value (Diebold and Mariano, 1995). NaN is no difference."""
    groups, size = selection.effective_sizes(np.nan_to_num(differences), partition)
    return groups.mean, two_sided_p(groups.mean, groups.variance / size.clip(1), groups.n - 1)


def two_sided_p(mean: Floats, variance: Floats, freedom: np.ndarray) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(2 * stdtr(freedom, -np.abs(mean) / np.sqrt(variance)), nan=1)


def _against_no_model(selection: Selection) -> tuple[Floats, Floats]:
    scores, constant = _scores(selection.run, selection.view.rule, selection.view.out_of_fold)
    return selection.take(scores), selection.take(constant)


@memoized
def _scores(run: Run, rule: Rule, out_of_fold: bool) -> tuple[Floats, Floats]:
    """Each row's score, and that of the constant interval. A fitted run's is learned from its training rows."""
    scored = outcomes(run, rule, out_of_fold)
    tail = miss_rate(rule.level) / sum(scored.ends)
    low, high = np.quantile(run.actual()[run.held_out if run.imported else run.training], [tail, 1 - tail])
    return _score(scored, scored.lower, scored.upper, tail), _score(scored, low, high, tail)


def _score(scored: Outcomes, lower: Floats, upper: Floats, tail: float) -> Floats:
    with np.errstate(invalid="ignore"):
        losses = pinball(lower - scored.actual, tail), pinball(scored.actual - upper, tail)
        score = np.add.reduce([loss for loss, is_end in zip(losses, scored.ends, strict=True) if is_end]) / tail
    return score if scored.unbounded is None else np.where(scored.unbounded, np.nan, score)
