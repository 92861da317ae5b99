"""Out-of-sample scores of the positives, their false-negative rate, and calibration."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._core.matrix import Matrix
from .._core.sample import Array, Counts, shares
from .._core.solvers import Solution

#: Scores closer than this are tied: no threshold is put between them.
_TIED = 1e-6


class HeldOut(NamedTuple):
    """Scores of positives and how often each counts; both are (samples, scores)."""

    scores: Array
    counts: Array
    #: The row that each score is of: in the validation sample if there is one.
    rows: Array | None = None

    def fnr(self, shift: Array | float = 0.0) -> Array:
        """Return the share of positives that fall below the boundary."""
        missed = self.scores < -np.reshape(shift, (-1, 1))
        return np.einsum("ij,ij->i", self.counts, missed.astype(float)) / self.counts.sum(axis=1)

    def shift_to(self, phi: Array) -> Array:
        """Return the intercept shift that brings the false-negative rate nearest `phi`.

        The boundary goes midway between two neighbouring scores, or just under the lowest;
        it stays put if it is between those two already. Of two equally near rates, the lower wins.
        """
        present = np.where(self.counts > 0, self.scores, np.finfo(float).max)
        order = np.argsort(present, axis=1)
        above = np.take_along_axis(present, order, axis=1)
        share = np.take_along_axis(shares(self.counts), order, axis=1)
        below = np.column_stack([above[:, 0] - 2 * _TIED, above[:, :-1]])
        distance = np.abs(np.cumsum(share, axis=1) - share - phi[:, None])
        distance[:, 1:][((above - below < _TIED) | (share == 0))[:, 1:]] = np.inf
        cut = np.argmax(distance <= distance.min(axis=1, keepdims=True) + 1e-10, axis=1)
        low, high = (side[np.arange(len(cut)), cut] for side in (below, above))
        return np.where((low < 0) & (high >= 0), 0.0, -(low + high) / 2)


def leave_one_out(matrix: Matrix, at: Array | slice, fit: Solution, counts: Counts) -> Array:
    """Score each of the rows `at` after one Newton step away from it, and from all its copies.

    `matrix` holds those rows.
    """
    slope, curvature = fit.local.slope[:, at], fit.local.curvature[:, at]
    used = matrix if isinstance(fit.columns, slice) else Matrix(matrix.x[:, fit.columns])
    reach = used.quadratic(fit.inverse_hessian) * counts.leaving[:, at]
    return matrix.score(fit.coef) + reach * slope / np.maximum(1 - reach * curvature, 1e-8)
