"""Kernel densities: statsmodels' estimator, evaluated in log space for a batch of samples."""

from __future__ import annotations

import numpy as np
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from .._core.matrix import slices
from .._core.sample import Array

#: Points whose kernels are held at once.
_ROWS = 128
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
        scaled = self._scale(self._rows)
        self._right = np.column_stack([scaled, np.ones(n), -(scaled**2).sum(axis=1) / 2])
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

    def _logs(self, points: Array, among: slice = slice(None), skip: Array | None = None) -> Array:
        """Return the log kernels, each with a peak of 0, between `points` and the rows `among`."""
        scaled = self._scale(points)
        # -|a - b|²/2 = a·b - |a|²/2 - |b|²/2, which is one matrix product.
        left = np.column_stack([scaled, -(scaled**2).sum(axis=1) / 2, np.ones(len(scaled))])
        logs = left @ self._right[among].T
        for j in np.flatnonzero(self._levels):
            cost = np.log(self.bw[j] / (self._levels[j] - 1) / (1 - self.bw[j]))
            logs += cost * (points[:, j, None] != self._rows[among, j])
        if skip is not None:
            logs[np.arange(len(logs)), skip] = -np.inf
        return logs

    def _log_sums(self, points: Array, counts: Array, skip: Array | None) -> Array:
        """Return the log of the count-weighted sum of kernels, without each point's row `skip`."""
        n, sums = len(self._rows), np.zeros((len(counts), len(points)))
        # Between the rows themselves the kernels are symmetric, so half of them do.
        halved = skip is not None and np.array_equal(skip, np.arange(n))
        for block in slices(len(points), _ROWS):
            among = slice(block.stop if halved else n)
            kernel = _exp(self._logs(points[block], among, None if skip is None else skip[block]))
            sums[:, block] += counts[:, among] @ kernel.T
            if halved:
                sums[:, : block.start] += counts[:, block] @ kernel[:, : block.start]
        with np.errstate(divide="ignore"):
            result = np.log(sums)
        faint = np.flatnonzero((result < -_DEPTH).any(axis=0))
        for block in slices(len(faint), _ROWS):
            at = faint[block]
            logs = self._logs(points[at], skip=None if skip is None else skip[at])
            result[:, at] = _log_product(logs, counts)
        return result


def _exp(logs: Array) -> Array:
    """Exponentiate in place, stopping short of the subnormal numbers, which are slow."""
    return np.exp(np.maximum(logs, -_DEPTH - 90, out=logs), out=logs)


def _log_product(logs: Array, counts: Array) -> Array:
    """Return log(counts @ exp(logs).T) however small, for counts that are zero or at least one."""
    top = logs.max(axis=1)
    empty = top == -np.inf
    top[empty] = 0
    result = np.log(counts @ _exp(logs - top[:, None]).T)
    result[:, empty] = -np.inf
    # A resample may lack all of a point's near neighbours: sum again over the far ones.
    lost = (result < -_DEPTH) & ~empty
    result += top
    again = lost.any(axis=0)
    if again.any():
        far = np.where(logs[again] - top[again, None] > 1 - _DEPTH, -np.inf, logs[again])
        result[:, again] = np.where(lost[:, again], _log_product(far, counts), result[:, again])
    return result
