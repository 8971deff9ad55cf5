"""What a random split would have claimed of a run that is split forward, from one more model."""

import numpy as np

from coverlens.engine.core.arrays import Floats, Ints
from coverlens.engine.core.progress import Progress
from coverlens.engine.core.text import level_text, percent
from coverlens.engine.fitting.fitter import Fitter
from coverlens.engine.fitting.splitters import Shuffled
from coverlens.engine.intervals.fits import Fits, Predictions
from coverlens.engine.intervals.ranks import conformal_quantile
from coverlens.engine.runs.run import Run

PARTS = 8  # one calibrates, one is tested, and the others train
FEWEST_MISSES = 10


def fit_beside_random_split(run: Run, fitter: Fitter, folds: Ints, progress: Progress) -> tuple[Fits, str]:
    """The folds, and a sentence for the split. A table too small for a fair trial gets none."""
    about, clusters = run.about, run.training_units("cluster")
    separate_rows = len(folds) if clusters is None else len(np.unique(clusters))
    if separate_rows / PARTS * min(about.level, 1 - about.level) < FEWEST_MISSES:
        return fitter.fit(folds, progress), ""
    parts = Shuffled(len(folds), clusters, about.seed).folds(PARTS)
    left_out = parts < 2
    fits, own, later = fitter.fit_with_trial(folds, left_out, progress)
    scores, calibrates = _scores(own, fits.actual[left_out]), parts[left_out] == 0
    margin = conformal_quantile(scores[calibrates], about.level)
    claimed = (scores[~calibrates] <= margin).mean()
    held = (_scores(later, run.actual()[run.held_out]) <= margin).mean()
    return fits, (
        f" Split at random instead, a model aiming at {level_text(about.level)} would have claimed "
        f"{percent(claimed)}, and then held {percent(held)} of the latest rows."
    )


def _scores(predicted: Predictions, actual: Floats) -> Floats:
    return np.maximum(predicted.lower - actual, actual - predicted.upper)
