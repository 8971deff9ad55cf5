"""CV+ sets against their definition, and against MAPIE."""

import math
from fractions import Fraction

import numpy as np
import pytest
from mapie.classification import CrossConformalClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold

import coverlens
from coverlens.engine.intervals.calibration import Calibration
from coverlens.engine.intervals.class_fits import ClassFits
from tests.simulated_classes import PETS, features, pets


def score(chances, label, method):
    return (
        1 - chances[label] if method == "lac" else sum(sorted((p for p in chances if p > chances[label]), reverse=True))
    )


def by_definition(fits, method, level, rows_for):
    """A class is in if fewer than level × (n + 1) scores lie under its own, each from the same fold's model."""
    scores = [score(fits.out_of_fold[:, row], int(label), method) for row, label in enumerate(fits.actual)]

    def is_in(label, new):
        rows = rows_for(label, new)
        under = sum(scores[row] < score(fits.held_out[:, fits.folds[row], new], label, method) for row in rows)
        return under < Fraction(str(level)) * (len(rows) + 1)

    return [[is_in(label, new) for new in range(fits.held_out.shape[2])] for label in range(len(fits.classes))]


def random_fits(random):
    """Half have coarse probabilities, which tie often."""
    classes, folds, rows = random.integers(2, 6), random.integers(2, 7), random.choice([119, 150, 199])
    cells = random.dirichlet(np.ones(classes), rows + folds * 12)
    cells = (random.multinomial(8, cells) / 8 if random.random() < 0.5 else cells).T
    actual = random.permutation(rows) % classes * 1.0
    return ClassFits(
        tuple("abcde"[:classes]),
        actual,
        np.arange(rows) % folds,
        cells[:, :rows],
        cells[:, rows:].reshape(classes, folds, 12),
    )


@pytest.mark.parametrize("method", ["lac", "aps"])
@pytest.mark.parametrize("seed", range(8))
def test_sets_equal_their_definition(seed, method):
    random = np.random.default_rng(seed)
    fits, level = random_fits(random), float(random.choice([0.5, 0.8, 0.9, 0.95]))
    known, new = np.arange(len(fits.actual)) // 7 % 2, np.arange(12) % 2
    for how, rows_for in (
        (Calibration(level, method), lambda label, row: range(len(known))),
        (Calibration(level, method, None, known, new), lambda label, row: np.flatnonzero(known == new[row])),
        (
            Calibration(level, method, None, fits.actual.astype(int), by_class=True),
            lambda label, row: np.flatnonzero(fits.actual == label),
        ),
    ):
        assert fits.answers(how).members.tolist() == by_definition(fits, method, level, rows_for)


@pytest.mark.parametrize("forward", [False, True])
def test_a_training_rows_set_rests_on_other_folds_alone(forward):
    fits = random_fits(np.random.default_rng(3))
    sets, q_hat = fits.training_answers(Calibration(0.8, "lac"), forward)
    scores = 1 - fits.out_of_fold[fits.actual.astype(int), np.arange(len(fits.actual))]
    for row, fold in enumerate(fits.folds):
        known = np.sort(scores[((fits.folds < fold) if fold else fits.folds == 1) if forward else fits.folds != fold])
        assert q_hat[row] == known[math.ceil(Fraction(4, 5) * (len(known) + 1)) - 1]
        assert sets.members[:, row].tolist() == (1 - fits.out_of_fold[:, row] <= q_hat[row]).tolist()


def test_a_run_gives_mapies_sets(home):
    """MAPIE asks for α(n − 1) scores and the definition for ⌊α(n + 1)⌋, which agree at this n."""
    training, new = (features(pets(count, seed)).drop("town") for count, seed in ((1000, 0), (400, 1)))
    audit = coverlens.fit(training, "pet", estimator=LogisticRegression(), test=new)
    peer = CrossConformalClassifier(LogisticRegression(), 0.9, cv=StratifiedKFold(5, shuffle=True, random_state=42))
    peer.fit_conformalize(training.drop("pet").to_numpy(), np.searchsorted(PETS, training["pet"].to_numpy()))
    expected = peer.predict_set(new.drop("pet").to_numpy(), agg_scores="crossval")[1][:, :, 0]
    assert audit.rows()["set"].to_list() == ["|".join(PETS[row]) for row in expected]
