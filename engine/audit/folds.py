"""A run's folds one by one, set against the spread that sampling alone would give."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import chdtrc

from coverlens.engine.audit import verdicts
from coverlens.engine.audit.coverage import judge
from coverlens.engine.audit.selection import Selection
from coverlens.engine.core.errors import InputError, WithheldError
from coverlens.engine.core.memo import memoized
from coverlens.engine.runs.run import Run
from coverlens.engine.sources.fitted import training_bounds


@dataclass(frozen=True)
class FoldSpread:
    table: pl.DataFrame
    mean: float
    spread: float
    """The standard deviation of the folds' coverage."""
    chance_spread: float
    p_value: float
    """The chance of a spread this large from sampling alone."""


def fold_spread(selection: Selection) -> FoldSpread:
    run, view = selection.run, replace(selection.view, out_of_fold=True)
    selection.source.require("folds", "The fold spread")
    fits, first = run.fits(), run.about.rows_audited
    training = Selection(run, view).narrowed(_is_training(run))
    if training.rows is None or not training.count:
        raise InputError("No training row matches these filters, so the folds have nothing to show.")
    rows = training.rows - first
    folds = fits.folds[rows]
    by_fold = training.partition(folds, fits.fold_count)
    tally = training.tally(by_fold)
    if tally["n"].min() < run.about.smallest_group:
        raise WithheldError("This run's rows are not public, and these folds have too few to show. Widen the filters.")
    q_hat = np.bincount(folds, training_bounds(run, view.rule)[1][rows])[tally["code"]] / tally["n"]
    figures = judge([tally], view, verdicts.GROUPS_RISK).drop("verdict", "p_value", "p_adjusted", "rows_to_settle")
    coverage = figures["coverage"].to_numpy()
    mean = float(tally["covered"].sum() / tally["n"].sum())
    # A fold that is hard also loosens the others' q̂, which pushes the folds further apart.
    coupling = 0 if view.rule.method == "uncalibrated" else (fits.fold_count / (fits.fold_count - 1)) ** 2 - 1
    variances = mean * (1 - mean) / tally["n_effective"] * (1 + coupling * training.count / len(fits.folds))
    chance = np.sqrt(variances)
    table = pl.DataFrame({"fold": tally["code"] + 1}).hstack(figures).hstack(training.widths(by_fold))
    table = table.with_columns(
        q_hat=q_hat, chance_low=(mean - 1.96 * chance).clip(0), chance_high=(mean + 1.96 * chance).clip(max=1)
    )
    if len(coverage) < 2 or not variances.any():
        return FoldSpread(table, mean, 0.0, float(chance.mean()), 1.0)
    p_value = chdtrc(len(coverage) - 1, ((coverage - mean) ** 2 / variances).sum())
    return FoldSpread(table, mean, float(coverage.std(ddof=1)), float(np.sqrt(variances.mean())), float(p_value))


@memoized
def _is_training(run: Run) -> np.ndarray:
    return np.arange(len(run.actual())) >= run.about.rows_audited
