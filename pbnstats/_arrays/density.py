"""Kernel densities: statsmodels' estimator, evaluated in log space for a batch of samples."""

from __future__ import annotations

import numpy as np
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from .matrix import slices
from .sample import Array

#: Kernel values held at once.
_BLOCK = 2**17
#: A sum below exp(-_DEPTH) has lost its precision.
_DEPTH = 600.0


class Density(KDEMultivariate):
    """`KDEMultivariate` with row counts, leave-one-out, and no underflow.

    `levels` is 0 for a numeric column and the number of levels for a categorical one, coded
    0, 1, .... It counts the levels of all groups, where statsmodels counts those in its own
    data: so a group that lacks a level still has a density that sums to one.
    """

    def __init__(self, data: Array, levels: Array, bandwidth: Array) -> None:
        n, d = data.shape
        var_type = "".join("u" if count else "c" for count in levels)
        # statsmodels wants more rows than columns; repeating them all changes no density.
        super().__init__(np.tile(data, (d // n + 1, 1)), var_type, bw=bandwidth, rng=0)
        self._levels, self._numeric = levels, levels == 0
        self._rows = self.data[:n]
        self._centre = self._rows[:, self._numeric].mean(axis=0)
        self._scaled = self._scale(self._rows)
        width, moved = self.bw[self._numeric], self.bw[~self._numeric]
        self._log_peak = np.log1p(-moved).sum() - np.log(width * np.sqrt(2 * np.pi)).sum()

    def logpdf(self, points: Array, counts: Array) -> Array:
        """Return the log density at `points` for each row of `counts`: (samples, points)."""
        sums = self._log_sums(points, counts, None)
        return sums + self._log_peak - np.log(counts.sum(axis=1, keepdims=True))

    def loo_logpdf(self, counts: Array, own: Array, at: Array | None = None) -> Array:
        """Return the log density at the data's rows `at`, each without `own` of its copies."""
        at = np.arange(len(self._rows)) if at is None else at
        sums = self._log_sums(self._rows[at], counts, at)
        own = np.minimum(own, counts)[:, at]
        twins = counts[:, at] - own
        stay = twins > 1e-9
        sums[stay] = np.logaddexp(sums[stay], np.log(twins[stay]))
        return sums + self._log_peak - np.log(counts.sum(axis=1, keepdims=True) - own)

    def _scale(self, points: Array) -> Array:
        return (points[:, self._numeric] - self._centre) / self.bw[self._numeric]

    def _log_sums(self, points: Array, counts: Array, skip: Array | None) -> Array:
        """Return the log of the count-weighted sum of kernels, each scaled to a peak of 1."""
        scaled = self._scale(points)
        # -|a - b|²/2 = a·b - |a|²/2 - |b|²/2, which is one matrix product.
        left = np.column_stack([scaled, -(scaled**2).sum(axis=1) / 2, np.ones(len(scaled))])
        halves = -(self._scaled**2).sum(axis=1) / 2
        right = np.vstack([self._scaled.T, np.ones(len(halves)), halves])
        result = np.empty((len(counts), len(points)))
        for block in slices(len(points), max(64, _BLOCK // len(self._rows))):
            logs = left[block] @ right
            for j in np.flatnonzero(self._levels):
                cost = np.log(self.bw[j] / (self._levels[j] - 1) / (1 - self.bw[j]))
                logs += cost * (points[block, j, None] != self._rows[:, j])
            if skip is not None:
                logs[np.arange(len(logs)), skip[block]] = -np.inf
            result[:, block] = _log_product(logs, counts)
        return result


def _log_product(logs: Array, counts: Array) -> Array:
    """Return log(counts @ exp(logs).T), for counts that are zero or at least one."""
    kernel = np.maximum(logs, -_DEPTH - 90)  # subnormal numbers are slow
    result = np.log(counts @ np.exp(kernel, out=kernel).T)
    # A point may have no near neighbour, or none in a resample: sum again over the far ones.
    lost = result < -_DEPTH
    again = np.flatnonzero(lost.any(axis=0))
    if again.size:
        far = np.where(logs[again] > 1 - _DEPTH, -np.inf, logs[again])
        top = far.max(axis=1)
        some, redone = top > -np.inf, np.full((len(counts), len(again)), -np.inf)
        redone[:, some] = _log_product(far[some] - top[some, None], counts) + top[some]
        result[:, again] = np.where(lost[:, again], redone, result[:, again])
    return result
