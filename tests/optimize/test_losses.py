"""The values and derivatives of the loss functions."""

import numpy as np
import pytest

from pbnstats._optimize.losses import LOSSES

from ..helpers import close

DEFINITIONS = {
    "logistic": lambda z: np.log(1 + np.exp(-z)),
    "sigmoid": lambda z: 1 / (1 + np.exp(z)),
    "squared": lambda z: (1 - z) ** 2 / 4,
    "squared_hinge": lambda z: np.maximum(0, 1 - z) ** 2 / 4,
    "double_hinge": lambda z: np.maximum(-z, np.maximum(0, (1 - z) / 2)),
}
pytestmark = pytest.mark.parametrize("loss", LOSSES.values(), ids=list(LOSSES))


def test_value(loss):
    z = np.linspace(-6, 6, 121)
    tolerance = 0.00251 if loss.name == "double_hinge" else 1e-12
    assert np.abs(loss(z)[0] - DEFINITIONS[loss.name](z)).max() < tolerance


def test_weighted_form_and_its_derivatives(loss):
    rng = np.random.default_rng(0)
    g, (a, b) = rng.normal(0, 2, 200), rng.random((2, 200))
    value, slope, curvature = loss.weighted(g, a, b)
    up, down = loss.weighted(g + 1e-6, a, b), loss.weighted(g - 1e-6, a, b)
    close(value, a * loss(g)[0] + b * loss(-g)[0], atol=1e-12)
    close(slope, (up[0] - down[0]) / 2e-6)
    close(curvature, (up[1] - down[1]) / 2e-6)
    assert (curvature >= 0).all() == loss.convex


def test_extreme_scores(loss):
    z = np.array([-1e6, -800, 0, 800, 1e6])
    assert np.isfinite(loss(z)).all()
    close(loss.probability(z), [0, 0, 0.5, 1, 1])
