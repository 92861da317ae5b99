"""Flexible features, for the probabilities that a method needs on its way to the rule."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from .sample import Array


def kernel_basis(x: Array, size: int) -> Array:
    """Return a constant, then up to `size` Nyström features of a Gaussian kernel on `x`.

    The landmarks are spread evenly over the sorted distinct rows, so row order has no say.
    """
    distinct = np.unique(x, axis=0)
    landmarks = distinct[np.unique(np.linspace(0, len(distinct) - 1, size).round().astype(int))]
    between = cdist(landmarks, landmarks, "sqeuclidean")
    width = between.mean() / 2 or 1.0  # the total variance
    values, vectors = np.linalg.eigh(np.exp(-between / width))
    keep = values > 1e-6 * values[-1]
    kernel = np.exp(-cdist(x, landmarks, "sqeuclidean") / width)
    return np.column_stack([np.ones(len(x)), kernel @ (vectors[:, keep] / np.sqrt(values[keep]))])
