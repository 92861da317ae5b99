"""The comparison that the other tests rest on."""

import numpy as np
import pytest

from .helpers import close


@pytest.mark.parametrize(
    ("expected", "bound", "allowed"),
    [
        (1, {}, 1e-6),
        (1000, {}, 1e-6),
        (1, {"atol": 0.05}, 0.05),
        (1000, {"atol": 0.05}, 0.05),
        (1, {"rtol": 0.05}, 0.05),
        (1e-9, {"rtol": 0.05}, 5e-11),
    ],
)
def test_a_bound_allows_what_it_states_and_no_more(expected, bound, allowed):
    for sign in 1, -1:
        close(expected + sign * 0.99 * allowed, expected, **bound)
        with pytest.raises(AssertionError):
            close(expected + sign * 1.01 * allowed, expected, **bound)


def test_two_bounds_are_refused():
    with pytest.raises(TypeError, match="not both"):
        close(1, 1, atol=0.1, rtol=0.1)


def test_missing_values_must_be_expected():
    with pytest.raises(AssertionError):
        close([1, np.nan], [1, np.nan])
    close([1, np.nan], [1, np.nan], equal_nan=True)
    with pytest.raises(AssertionError):
        close([1, np.nan], [1, 2], equal_nan=True)


def test_comparing_nothing_fails():
    for actual, expected in ([], 1), (1, []), ([], []):
        with pytest.raises(AssertionError, match="no values"):
            close(actual, expected)
