"""The Gaussian process against the textbook's formulas, which are slow but plain."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from coverlens.engine.fitting.models import process
from coverlens.engine.fitting.models.kernel import Kernel
from coverlens.engine.fitting.models.process import QUICK, Effort, Process


@pytest.fixture
def random():
    return np.random.default_rng(0)


def fitted(columns, target, units, random, effort=QUICK):
    model = Process(columns, np.ones(columns.shape[1]), target)
    return model, model.fit_predict(columns, target, units, effort, random)


def test_slopes_are_those_of_the_likelihood(random):
    rows, target = random.uniform(-2, 2, (100, 3)), random.normal(size=100)
    kernel = Kernel(random.uniform(0.2, 1, (2, 3)), np.array([1, 0.5, 0.2]), np.full(3, 2.0))

    def likelihood(move):
        moved = kernel.scaled(np.exp(move))
        return multivariate_normal(cov=moved.between(rows, rows) + moved.noise * np.eye(100)).logpdf(target)

    differences = [(likelihood(move) - likelihood(-move)) / 0.02 for move in 0.01 * np.eye(9)]
    assert kernel.slopes(rows, target) == pytest.approx(differences, rel=0.02, abs=0.02)


def test_a_row_is_estimated_as_if_its_unit_had_been_left_out(random):
    columns, units = random.normal(size=(190, 2)), np.unique(random.integers(0, 70, 190), return_inverse=True)[1]
    target = np.sin(2 * columns[:, 0]) + random.normal(0, 0.1, 190)
    model, (estimates, doubts) = fitted(columns, target, units, random)
    kernel, rows = model._kernel, model._expand(columns)
    for own in (units == unit for unit in range(20)):
        known, links = kernel.between(rows[~own], rows[~own]), kernel.between(rows[own], rows[~own])
        expected = links @ np.linalg.solve(known + kernel.noise * np.eye(len(known)), target[~own])
        assert estimates[own] == pytest.approx(expected, abs=model._step)
        assert doubts[own] ** 2 == pytest.approx(kernel.signal + kernel.noise - links.max(axis=1))


def test_cells_and_a_sample_err_on_new_rows_as_they_claim_to(random, monkeypatch):
    monkeypatch.setattr(process, "MOST_ROWS", 1500)
    columns = random.uniform(-2, 2, (4000, 5))
    target = np.sin(2 * columns[:, 0]) * columns[:, 1] + random.normal(0, 0.1, 4000)
    model, (estimates, _) = fitted(columns[:2000], target[:2000], np.arange(2000), random, Effort(18, 128, 0))
    assert (len(model._rows), len(model._ends) - 1) == (1500, 8)
    claimed, found = (estimates - target[:2000]).std(), (model.predict(columns[2000:])[0] - target[2000:]).std()
    # The noise alone gives 0.1, and the target's spread is 0.85.
    assert found < 0.14 and claimed == pytest.approx(found, rel=0.12)


def test_equal_rows_never_make_a_large_cell(random):
    columns = random.integers(0, 2, (5000, 1)).astype(float)
    model, (estimates, _) = fitted(columns, columns[:, 0] + random.normal(0, 0.1, 5000), np.arange(5000), random)
    assert len(model._rows) < 1000
    assert estimates == pytest.approx(columns[:, 0], abs=0.05)
