"""The interval score row by row: against no model at all, and as a test of whether a mean is more than luck."""

import numpy as np
from scipy.special import stdtr

from coverlens.engine.audit.selection import Partition, Selection
from coverlens.engine.core.arrays import Floats
from coverlens.engine.core.memo import memoized
from coverlens.engine.runs.run import Run
from coverlens.engine.sources import source_of
from coverlens.engine.sources.source import BoundsRule


def row_scores(selection: Selection) -> Floats:
    """NaN for an unbounded row."""
    return _against_no_model(selection)[0]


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
    known = np.nan_to_num(differences)
    groups, size = partition.groups(known), selection.effective_sizes(known, partition)
    return groups.mean, two_sided_p(groups.mean, groups.variance / size.clip(1), groups.n - 1)


def two_sided_p(mean: Floats, variance: Floats, freedom: np.ndarray) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.nan_to_num(2 * stdtr(freedom, -np.abs(mean) / np.sqrt(variance)), nan=1)


def _against_no_model(selection: Selection) -> tuple[Floats, Floats]:
    scores, constant = _scores(selection.run, selection.view.rule, selection.view.out_of_fold)
    return selection.take(scores), selection.take(constant)


@memoized
def _scores(run: Run, rule: BoundsRule, out_of_fold: bool) -> tuple[Floats, Floats]:
    source = source_of(run)
    return source.outcomes(rule, out_of_fold).scores(source.baseline())
