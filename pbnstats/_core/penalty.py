"""The penalty on each coefficient."""

from __future__ import annotations

import numpy as np

from .matrix import Matrix
from .sample import Array, Sample, shares


def variances(sample: Sample, matrix: Matrix, rows: Array, rescale: bool) -> Array:
    """Return each column's variance in each sample, and 0 for the intercept.

    A penalty in these units is the same as if each sample were standardised on its own.
    """
    if sample.kernel or not rescale or (rows == sample.weights).all():
        spread = np.ones((len(rows), sample.x.shape[1]))
    else:
        share = shares(rows)
        spread = matrix.squares(share) - sample.intercept * (share @ sample.x) ** 2
        spread[spread < 1e-10] = 1.0  # constant in this sample: its coefficient goes to zero
    if sample.intercept:
        spread[:, 0] = 0.0
    return spread


def candidates(n: float, l1_ratio: float) -> Array:
    """Return the values of alpha that cross-validation tries, the largest first."""
    if l1_ratio:  # no gradient on standardised columns is much over the first of these
        return 0.3 * 0.6 ** np.arange(13) / l1_ratio
    return 10 ** (np.arange(6, -5, -1) / 2) / n
