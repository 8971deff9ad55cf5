import numpy as np
import pytest
from scipy.stats import expon

from coverlens.engine.fitting.models.blend import blend_weights
from coverlens.engine.fitting.models.tail import Tail


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_equal_members_share_their_weight_and_an_idle_one_gets_none(random):
    truth, idle, noise = random.normal(size=(3, 2000))
    weights = blend_weights(np.column_stack([truth, truth, idle]), truth + 0.1 * noise)
    assert weights == pytest.approx([0.5, 0.5, 0], abs=0.02)


@pytest.mark.parametrize("quantile", [0.05, 0.95])
def test_a_tail_follows_skewed_errors_that_the_size_overstates(random, quantile):
    centre, size = random.normal(size=4000), random.uniform(0.3, 3, 4000)
    errors = random.exponential(size=4000) - 1
    inputs = random.normal(size=(4000, 2))
    bounds = Tail().fit(inputs, centre, size, errors, quantile, 0).predict(inputs, centre, size)
    truth = expon.ppf(quantile) - 1
    one_multiple = size * np.quantile(errors / size, quantile)
    assert np.abs(bounds - centre - truth).mean() < 0.4 * np.abs(one_multiple - truth).mean()
