"""An order of the rows that depends on their values alone, and samples taken along it."""

from __future__ import annotations

import numpy as np

from .sample import Array


def place(x: Array) -> Array:
    """Return each row's place along a fixed direction, on which distinct rows do not tie."""
    return x @ np.random.RandomState(0).standard_normal(x.shape[1])


def evenly_spaced(x: Array, weights: Array, size: int) -> Array:
    """Return the rows of up to `size` observations, evenly spaced in that order."""
    order = np.argsort(place(x))
    reached = np.cumsum(weights[order])
    size = min(size, round(reached[-1]))
    return order[np.searchsorted(reached, (np.arange(size) + 0.5) * reached[-1] / size)]
