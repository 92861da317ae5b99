"""An order of the rows that depends on their values alone, and samples taken along it.

Folds and subsamples follow this order, so that shuffling the data does not change them.
"""

from __future__ import annotations

import numpy as np

from .sample import Array


def place(x: Array) -> Array:
    """Return each row's place along a fixed direction, on which distinct rows do not tie."""
    # The stream of `RandomState`, unlike that of `default_rng`, is the same in every NumPy.
    direction = np.random.RandomState(0).standard_normal(x.shape[1])
    return x @ direction


def evenly_spaced(x: Array, weights: Array, size: int) -> Array:
    """Return the row numbers of up to `size` observations, evenly spaced in that order.

    `weights` is each row's count: a row of count 0 is never taken, and a heavy one may repeat.
    """
    order = np.argsort(place(x))
    cumulative = np.cumsum(weights[order])
    total = cumulative[-1]
    size = min(size, round(total))
    midpoints = (np.arange(size) + 0.5) * total / size
    return order[np.searchsorted(cumulative, midpoints)]


def by_importance(x: Array, weights: Array, importance: Array | None, size: int) -> Array:
    """Return what `evenly_spaced` does, with the observations' chances as their `importance`.

    None is taken twice, so there may be fewer. Of few observations, only the faintest are left out.
    """
    if importance is None:
        return evenly_spaced(x, weights, size)
    mass = weights * importance
    drawn = evenly_spaced(x, mass * (size / mass.sum()), size)
    rows, first, times = np.unique(drawn, return_index=True, return_counts=True)
    order = np.argsort(first)
    return np.repeat(rows[order], np.minimum(times, weights[rows]).astype(int)[order])
