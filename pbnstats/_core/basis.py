"""Nyström features of a Gaussian kernel: a flexible score at a cost linear in the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .matrix import slices
from .order import evenly_spaced
from .sample import Array

_LANDMARKS = 100


@dataclass(frozen=True)
class Basis:
    """The kernel is exp(-squared distance / `width`); `mixing` makes the features orthonormal."""

    landmarks: Array
    width: float
    mixing: Array

    @classmethod
    def learn(cls, x: Array, weights: Array, height: float = 1.0) -> Basis:
        """Spread the landmarks over the observations. `height` is the kernel's peak."""
        landmarks = np.unique(x[evenly_spaced(x, weights, _LANDMARKS)], axis=0)
        between = squared_distances(landmarks, landmarks)
        width = float(between.mean() / 2 or 1.0)  # the total variance
        values, vectors = np.linalg.eigh(np.exp(-between / width))
        keep = values > 1e-6 * values[-1]
        return cls(landmarks, width, vectors[:, keep] * np.sqrt(height / values[keep]))

    def __call__(self, x: Array) -> Array:
        """Return a constant, then the features."""
        result = np.ones((len(x), 1 + self.mixing.shape[1]))
        for block in slices(len(x), 2048):
            rows = np.clip(x[block], -1e6, 1e6)  # far beyond any landmark's reach
            kernel = np.exp(squared_distances(rows, self.landmarks) / -self.width)
            result[block, 1:] = kernel @ self.mixing
        return result


def squared_distances(a: Array, b: Array) -> Array:
    """Return the squared distance from each row of `a` to each row of `b`."""
    result = a @ (-2 * b.T)
    result += (a**2).sum(axis=1)[:, None]
    result += (b**2).sum(axis=1)
    return np.maximum(result, 0, out=result)
