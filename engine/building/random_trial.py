"""What a random split would have claimed of a run that is split forward, from one more model."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import level_text, percent
from coverlens.engine.fitting.fitter import Fitter
from coverlens.engine.fitting.splitters import Shuffled
from coverlens.engine.intervals.class_fits import ClassFits, conformity
from coverlens.engine.intervals.fits import Fits
from coverlens.engine.intervals.ranks import conformal_quantile
from coverlens.engine.intervals.sets import at_truth
from coverlens.engine.runs.run import Run

PARTS = 8  # one calibrates, one is tested, and the others train
FEWEST_MISSES = 10


def fit_beside_random_split(run: Run, fitter: Fitter, folds: Ints, progress: Progress) -> tuple[Fits | ClassFits, str]:
    """The folds, and a sentence for the split. A table too small for a fair trial gets none."""
    about, clusters = run.about, run.training_units("cluster")
    separate_rows = len(folds) if clusters is None else len(np.unique(clusters))
    if separate_rows / PARTS * min(about.level, 1 - about.level) < FEWEST_MISSES:
        return fitter.fit(folds, progress), ""
    parts = Shuffled(len(folds), clusters, about.seed).folds(PARTS)
    left_out = parts < 2
    fits, trial = fitter.fit_with_trial(folds, left_out, progress)
    (scores, later), calibrates = _scores(trial, run.actual()[run.held_out], about.method), parts[left_out] == 0
    margin = conformal_quantile(scores[calibrates], about.level)
    claimed, held = (scores[~calibrates] <= margin).mean(), (later <= margin).mean()
    return fits, (
        f" Split at random instead, a model aiming at {level_text(about.level)} would have claimed "
        f"{percent(claimed)}, and then held {percent(held)} of the latest rows."
    )


def _scores(trial: Fits | ClassFits, later: Floats, method: str) -> list[Floats]:
    """Those of the rows that the trial left out, and of the later ones."""
    pairs = (np.asarray(trial.out_of_fold), trial.actual), (np.asarray(trial.held_out)[:, 0], later)
    if isinstance(trial, ClassFits):
        return [at_truth(conformity(chances, method), actual)[0] for chances, actual in pairs]
    return [np.maximum(lower - actual, actual - upper) for (lower, _, upper), actual in pairs]
