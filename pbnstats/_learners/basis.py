"""Nyström features of a Gaussian kernel: a flexible score at a cost linear in the rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._frame.sample import Array
from .._model_selection.ordering import systematic_sample
from .._optimize.matrix import slices

#: The most landmarks, which limits both the cost and the flexibility.
LANDMARKS = 100
#: Eigenvalues of the landmarks' kernel matrix under this fraction of the largest are dropped.
_MIN_RELATIVE_EIGENVALUE = 1e-6
#: Standardised inputs are clipped here, far from any landmark, so that squares cannot overflow.
_CLIP = 1e6
#: Rows whose kernels are held at once.
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Basis:
    """Nyström features, whose inner products approximate exp(-squared distance / `width`).

    A row's features are its kernel values at the landmarks, times `mixing`. A linear fit with a
    ridge penalty on these features is a kernel model, which thus needs no solver of its own.
    """

    #: (landmarks, columns)
    landmarks: Array
    width: float
    #: (landmarks, features): an inverse square root of the landmarks' own kernel matrix.
    mixing: Array

    @classmethod
    def fit(cls, x: Array, weights: Array, variance: float = 1.0) -> Basis:
        """Take landmarks by systematic sampling. `variance` is the kernel's value at distance 0."""
        return cls.on(x[systematic_sample(x, weights, LANDMARKS)], variance)

    @classmethod
    def on(cls, rows: Array, variance: float = 1.0) -> Basis:
        """Return the basis whose landmarks are the distinct `rows`."""
        landmarks = np.unique(rows, axis=0)
        distances = squared_distances(landmarks, landmarks)
        total_variance = float(distances.mean() / 2)
        width = total_variance or 1.0
        values, vectors = np.linalg.eigh(np.exp(-distances / width))
        keep = values > _MIN_RELATIVE_EIGENVALUE * values[-1]
        mixing = vectors[:, keep] * np.sqrt(variance / values[keep])
        return cls(landmarks, width, mixing)

    def __call__(self, x: Array) -> Array:
        """Return a constant, then the features: (rows, 1 + features)."""
        result = np.ones((len(x), 1 + self.mixing.shape[1]))
        for block in slices(len(x), _BLOCK_ROWS):
            rows = np.clip(x[block], -_CLIP, _CLIP)
            kernel = np.exp(squared_distances(rows, self.landmarks) / -self.width)
            result[block, 1:] = kernel @ self.mixing
        return result


def squared_distances(a: Array, b: Array) -> Array:
    """Return the squared distance from each row of `a` to each of `b`: (rows of a, rows of b)."""
    # |a|² - 2 a·b + |b|² takes one matrix product, but rounding can leave it just under zero.
    result = a @ (-2 * b.T)
    result += (a**2).sum(axis=1)[:, None]
    result += (b**2).sum(axis=1)
    return np.maximum(result, 0, out=result)
