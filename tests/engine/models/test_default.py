"""The default recipe against simulated truth, and on tables at the edge of what it may be given.

A margin is what the recipe gives on average, and four standard errors. Those were measured over 12 to 20 seeds.
"""

import numpy as np
import pytest
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from coverlens.engine.fitting.models import default
from coverlens.engine.fitting.models.default import DefaultModel


def fitted(values, target, categorical=(), alpha=0.1, clusters=None, seed=0):
    return DefaultModel(np.isin(np.arange(values.shape[1]), categorical), alpha, seed).fit(values, target, clusters)


def interval_score(target, lower, upper, alpha=0.1):
    return np.mean(upper - lower + 2 / alpha * np.maximum(0, np.maximum(lower - target, target - upper)))


def coverage(target, predicted):
    return np.mean((predicted[:, 0] <= target) & (target <= predicted[:, 2]))


@pytest.fixture(autouse=True, scope="module")
def one_native_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    ("alpha", "ratio_error", "coverage_error"), [(0.02, 0.026, 0.006), (0.1, 0.009, 0.01), (0.5, 0.006, 0.013)]
)
def test_scores_close_to_the_true_quantiles_when_the_spread_varies(random, alpha, ratio_error, coverage_error):
    values = random.uniform(-1, 1, (6000, 4))
    mean, spread = 3 * np.sin(3 * values[:, 0]) * values[:, 1], np.exp(values[:, 2])
    target = random.normal(mean, spread)
    predicted = fitted(values[:3000], target[:3000], alpha=alpha).predict(values[3000:])
    reach = norm.ppf(1 - alpha / 2) * spread
    best = interval_score(target[3000:], (mean - reach)[3000:], (mean + reach)[3000:], alpha)
    assert interval_score(target[3000:], predicted[:, 0], predicted[:, 2], alpha) < (1.07 + 4 * ratio_error) * best
    # Before calibration it covers about a point too little.
    assert coverage(target[3000:], predicted) == pytest.approx(1 - alpha - 0.01, abs=4 * coverage_error)


def test_follows_a_line_with_little_noise(random):
    values = random.normal(size=(1400, 6))
    target = values @ np.arange(6) + random.normal(0, 0.1, 1400)
    lower, _, upper = fitted(values[:400], target[:400]).predict(values[400:]).T
    assert interval_score(target[400:], lower, upper) < 0.46 + 4 * 0.016  # The true quantiles score 0.41.


def test_follows_a_surface_that_bends_in_several_columns_among_idle_ones(random):
    values = random.uniform(-1, 1, (1800, 8))
    target = np.sin(3 * values[:, 0] + 2 * values[:, 1] * values[:, 2]) + random.normal(0, 0.05, 1800)
    lower, _, upper = fitted(values[:800], target[:800]).predict(values[800:]).T
    assert interval_score(target[800:], lower, upper) < 0.26 + 4 * 0.01  # The true quantiles score 0.21.


def test_one_absurd_target_leaves_the_other_intervals_alone(random):
    values = random.uniform(size=(1500, 3))
    target = 10_000 * np.exp(values[:, 0] + random.normal(0, 0.1, 1500))
    spoiled = np.concatenate([[26e6], target[1:500]])
    clean, dirty = (fitted(values[:500], known).predict(values[500:]) for known in (target[:500], spoiled))
    scores = [interval_score(target[500:], bounds[:, 0], bounds[:, 2]) for bounds in (clean, dirty)]
    assert scores[1] < (1.01 + 4 * 0.015) * scores[0]


@pytest.mark.parametrize("jitter", [0, 0.01], ids=["copies", "entities"])
def test_clusters_do_not_narrow_the_intervals(random, jitter):
    clusters = np.repeat(np.arange(1000), 5)
    values = random.normal(size=(1000, 3))[clusters] + random.normal(0, jitter, (5000, 3))
    model = fitted(values, random.normal(size=1000)[clusters], clusters=clusters)
    # Before calibration, copies get 0.88 and entities 0.845. Without their clusters, both get under 0.5.
    assert coverage(random.normal(size=5000), model.predict(random.normal(size=(5000, 3)))) > 0.845 - 4 * 0.013


def test_learns_a_category_and_is_not_fooled_by_a_row_label(random):
    level = random.integers(30, size=2000)
    values = np.column_stack([level * 1000, np.arange(2000)]).astype(float)
    target = random.normal(0, 5, 30)[level] + random.normal(size=2000)
    predicted = fitted(values[:1000], target[:1000], categorical=[0, 1]).predict(values[1000:])
    assert coverage(target[1000:], predicted) > 0.885 - 4 * 0.016
    assert interval_score(target[1000:], predicted[:, 0], predicted[:, 2]) < 4.35 + 4 * 0.13  # The truth scores 4.1.


TARGETS = {
    "zero": lambda noise: 0 * noise,
    "constant": lambda noise: 0 * noise + 0.1,
    "binary": lambda noise: (noise > 0) * 1.0,
    "negative": lambda noise: noise - 50,
    "one non-zero": lambda noise: (noise == noise.max()) * 9.0,
    "huge": lambda noise: 1e9 * np.exp(3 * noise),
    "tiny": lambda noise: 1e-9 * noise,
}


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # earlier tests' caches may be collected meanwhile
@pytest.mark.parametrize("rows", [4, 150])
@pytest.mark.parametrize("kind", TARGETS)
def test_awkward_tables_give_finite_ordered_predictions(random, monkeypatch, kind, rows):
    monkeypatch.setattr(default, "MOST_TREES", default.FEWEST_TREES)
    gappy = np.where(random.random(rows) < 0.5, np.nan, 1e300 * random.random(rows))
    values = np.column_stack([np.full(rows, np.nan), np.full(rows, np.nan), np.ones(rows), gappy, np.arange(rows)])
    target = TARGETS[kind](random.normal(size=rows))
    unseen = np.vstack([values, np.full(5, np.nan), np.full(5, 49_999), np.full(5, -1e300)])
    predicted = fitted(values, target, categorical=[0, 4]).predict(unseen)
    assert np.isfinite(predicted).all()
    assert (np.diff(predicted) >= 0).all()
    if not np.ptp(target):
        assert (predicted == target[0]).all()


@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")  # earlier tests' caches may be collected meanwhile
@pytest.mark.parametrize("alpha", [1e-6, 0.999])
def test_one_column_of_copies_of_one_row(alpha):
    model = fitted(np.ones((4, 1)), np.full(4, 7.0), alpha=alpha, clusters=np.zeros(4, dtype=int))
    assert model.predict(np.zeros((1, 1))).tolist() == [[7, 7, 7]]
    assert model.predict(np.zeros((0, 1))).shape == (0, 3)


def test_finds_the_signal_among_many_columns_within_the_row_budget(random, monkeypatch):
    monkeypatch.setattr(default, "MOST_ROWS", 500)
    values = random.normal(size=(1500, 100))
    target = 5 * np.abs(values[:, 77]) + random.normal(size=1500)
    lower, _, upper = fitted(values[:1000], target[:1000]).predict(values[1000:]).T
    assert interval_score(target[1000:], lower, upper) < 4.8 + 4 * 0.23  # The true quantiles score 4.1.


def test_the_seed_fixes_the_result_whatever_the_chunks(random, monkeypatch):
    values, target = random.normal(size=(100, 3)), random.normal(size=100)
    untouched = values.copy()
    first = fitted(values, target).predict(values)
    assert np.array_equal(first, fitted(values, target).predict(values))
    monkeypatch.setattr(default, "CHUNK_ROWS", 30)
    assert np.allclose(first, fitted(values, target).predict(values))
    assert np.array_equal(values, untouched)
