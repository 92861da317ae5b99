"""Kernel densities: statsmodels' estimator, evaluated in log space for a batch of samples."""

from __future__ import annotations

import inspect

import numpy as np
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from .._core.matrix import slices
from .._core.sample import Array

#: Points whose kernels are held at once.
_BLOCK_POINTS = 128
#: Log kernels are raised to this, short of the subnormal numbers (from -708), which are slow.
_LOG_FLOOR = -690.0
#: A sum with a log under this is too near that floor to be trusted.
_LOG_FAINT = -600.0
#: A count of at most this is zero but for rounding.
_EMPTY = 1e-9
#: Nothing here is random, but statsmodels 0.15 warns without a seed, and 0.14 takes none.
_SEED = {"rng": 0} if "rng" in inspect.signature(KDEMultivariate).parameters else {}


class Density(KDEMultivariate):
    """`KDEMultivariate` with row counts, leave-one-out, and no underflow.

    The samples of a batch share the rows and differ in how often each counts. So the kernels
    are worked out once, and one matrix product with the counts gives every sample's density.

    `data` is (rows, columns), and `levels` and `bandwidth` are (columns,). A numeric column has
    a Gaussian kernel. A categorical one moves the share `bandwidth` of a row's mass evenly to the
    other levels.

    `levels` is 0 for a numeric column and the number of levels for a categorical one, coded
    0, 1, .... It counts the levels of all groups, where statsmodels counts those in its own
    data: so a group that lacks a level still has a density that sums to one.
    """

    def __init__(self, data: Array, levels: Array, bandwidth: Array) -> None:
        n_rows, n_columns = data.shape
        var_type = "".join("u" if count else "c" for count in levels)
        # statsmodels wants more rows than columns; repeating them all changes no density.
        repeats = n_columns // n_rows + 1
        super().__init__(np.tile(data, (repeats, 1)), var_type, bw=bandwidth, **_SEED)
        self._levels = levels
        self._numeric = levels == 0
        self._rows = self.data[:n_rows]
        self._centre = self._rows[:, self._numeric].mean(axis=0)
        # The rows' side of the matrix product in `_log_kernels`.
        scaled = self._scale(self._rows)
        self._row_terms = np.column_stack([scaled, np.ones(n_rows), -(scaled**2).sum(axis=1) / 2])
        # Kernels are summed with a peak of 1, and brought to their true height at the end.
        width = self.bw[self._numeric]
        moved = self.bw[~self._numeric]
        self._log_peak = np.log1p(-moved).sum() - np.log(width * np.sqrt(2 * np.pi)).sum()

    def logpdf(self, points: Array, counts: Array) -> Array:
        """Return the log density, (samples, points), for `counts` of (samples, rows)."""
        log_sums = self._log_sums(points, counts, None)
        return log_sums + self._log_peak - np.log(counts.sum(axis=1, keepdims=True))

    def loo_logpdf(self, counts: Array, own: Array, at: Array | None = None) -> Array:
        """Return the log density at the data's rows `at`, each without `own` of its copies.

        `counts` and `own` are (samples, rows). The result is (samples, at); `at` defaults to all.
        """
        if at is None:
            at = np.arange(len(self._rows))
        # Sum over the other rows and add back the copies that stay, each with a kernel of 1.
        # Subtracting from the full sum would lose a small density to cancellation.
        log_sums = self._log_sums(self._rows[at], counts, at)
        own = np.minimum(own, counts)[:, at]
        staying = counts[:, at] - own
        any_stay = staying > _EMPTY
        log_sums[any_stay] = np.logaddexp(log_sums[any_stay], np.log(staying[any_stay]))
        return log_sums + self._log_peak - np.log(counts.sum(axis=1, keepdims=True) - own)

    def _scale(self, points: Array) -> Array:
        """Return the numeric columns, centred and in units of their bandwidths."""
        return (points[:, self._numeric] - self._centre) / self.bw[self._numeric]

    def _log_kernels(
        self, points: Array, among: slice = slice(None), skip: Array | None = None
    ) -> Array:
        """Return the log kernels, each with a peak of 0: (points, the rows `among`).

        `skip` gives each point a row whose kernel is taken as zero.
        """
        # -|a - b|²/2 = a·b - |a|²/2 - |b|²/2, which is one matrix product.
        scaled = self._scale(points)
        point_terms = np.column_stack([scaled, -(scaled**2).sum(axis=1) / 2, np.ones(len(scaled))])
        logs = point_terms @ self._row_terms[among].T
        for j in np.flatnonzero(self._levels):
            # The kernel at another level over that at the same one, where a 0/1 mask says so.
            log_ratio = np.log(self.bw[j] / (self._levels[j] - 1) / (1 - self.bw[j]))
            logs += log_ratio * (points[:, j, None] != self._rows[among, j])
        if skip is not None:
            logs[np.arange(len(logs)), skip] = -np.inf
        return logs

    def _log_sums(self, points: Array, counts: Array, skip: Array | None) -> Array:
        """Return the log of the count-weighted sum of kernels: (samples, points).

        Each point's sum is without its row in `skip`.
        """
        # 1. Sum the kernels as they are. Between the rows themselves they are symmetric, so
        # those up to the diagonal do, each used both ways.
        n_rows = len(self._rows)
        sums = np.zeros((len(counts), len(points)))
        symmetric = skip is not None and np.array_equal(skip, np.arange(n_rows))
        for block in slices(len(points), _BLOCK_POINTS):
            among = slice(block.stop if symmetric else n_rows)
            skipped = None if skip is None else skip[block]
            kernel = _exp_in_place(self._log_kernels(points[block], among, skipped))
            sums[:, block] += counts[:, among] @ kernel.T
            if symmetric:
                sums[:, : block.start] += counts[:, block] @ kernel[:, : block.start]
        with np.errstate(divide="ignore"):
            result = np.log(sums)

        # 2. Redo, in the slower way that cannot underflow, the points that are far from all rows.
        faint = np.flatnonzero((result < _LOG_FAINT).any(axis=0))
        for block in slices(len(faint), _BLOCK_POINTS):
            at = faint[block]
            skipped = None if skip is None else skip[at]
            logs = self._log_kernels(points[at], skip=skipped)
            result[:, at] = _log_sum_exp(logs, counts)
        return result


def _exp_in_place(logs: Array) -> Array:
    np.maximum(logs, _LOG_FLOOR, out=logs)
    return np.exp(logs, out=logs)


def _log_sum_exp(logs: Array, counts: Array) -> Array:
    """Return log(counts @ exp(logs).T) however small, for counts that are zero or at least one.

    `logs` is (points, rows), `counts` is (samples, rows), and the result (samples, points).
    """
    # 1. Sum relative to each point's largest kernel.
    largest = logs.max(axis=1)
    no_kernels = largest == -np.inf
    largest[no_kernels] = 0
    result = np.log(counts @ _exp_in_place(logs - largest[:, None]).T)
    result[:, no_kernels] = -np.inf
    lost = (result < _LOG_FAINT) & ~no_kernels
    result += largest

    # 2. A resample may lack all of a point's near neighbours: sum again over the far ones.
    # Any kernel over _LOG_FAINT is of a row that it lacks; the 1 is a margin for rounding.
    redo = lost.any(axis=0)
    if redo.any():
        near = logs[redo] - largest[redo, None] > _LOG_FAINT + 1
        far_logs = np.where(near, -np.inf, logs[redo])
        result[:, redo] = np.where(lost[:, redo], _log_sum_exp(far_logs, counts), result[:, redo])
    return result
