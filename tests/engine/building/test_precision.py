import numpy as np
import pytest

from coverlens.engine.runs.precision import at_shared_precision

TENTHS = np.arange(1, 400) / 10


def widened(values, digits=17):
    return np.array([float(f"{value:.{digits}g}") for value in values.astype(np.float32).tolist()])


@pytest.mark.parametrize("digits", [15, 17])
@pytest.mark.parametrize("scale", [1e-6, 1, 12_345.67])
def test_values_that_are_equal_as_float32_are_covered(digits, scale):
    exact, narrow = TENTHS * scale, widened(TENTHS * scale, digits)
    for actual, bound in ((exact, narrow), (narrow, exact)):
        assert (bound != actual).any()
        assert all((end == actual).all() for end in at_shared_precision(actual, bound, bound))


def test_the_next_float32_is_still_a_miss():
    lower = np.nextafter(TENTHS.astype(np.float32), np.float32(np.inf)).astype(float)
    upper = np.where(TENTHS > 9, np.inf, np.nan)
    np.testing.assert_array_equal(at_shared_precision(TENTHS, lower, upper), (lower, upper))


@pytest.mark.parametrize(
    ("actual", "bound"),
    [
        (TENTHS, TENTHS + 1e-10),
        (2.0**24 + 2 * np.arange(50) + 1, 2.0**24 + 2 * np.arange(50)),
        (np.arange(50) / 4 + 1e-9, np.arange(50) / 4),
        (TENTHS * 1e300, TENTHS * 2e300),
    ],
)
def test_float64_is_left_alone(actual, bound):
    np.testing.assert_array_equal(at_shared_precision(actual, bound, bound), (bound, bound))
