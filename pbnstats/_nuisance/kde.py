"""Kernel densities in log space for a batch of samples, and the selection of their bandwidths."""

from __future__ import annotations

import inspect

import numpy as np
from scipy.optimize import minimize
from statsmodels.nonparametric.kernel_density import KDEMultivariate

from .._frame.sample import Array, moments, shares
from .._optimize.matrix import slices

#: Points whose kernels are held at once.
_BLOCK_POINTS = 128
#: Log kernels are raised to this, short of the subnormal numbers (from -708), which are slow.
_LOG_FLOOR = -690.0
#: A sum of kernels whose log is under this is too near that floor to be accurate.
_LOG_UNDERFLOW = -600.0
#: A count of at most this is zero but for rounding.
_EMPTY = 1e-9
#: Nothing here is random, but statsmodels 0.15 warns without a seed, and 0.14 takes none.
_SEED = {"rng": 0} if "rng" in inspect.signature(KDEMultivariate).parameters else {}
#: The rules for selecting a bandwidth, named as in statsmodels.
RULES = ("normal_reference", "cv_ml", "cv_ls")
#: The normal reference rule's factor, (4/3)^(1/5), rounded as in statsmodels.
_NORMAL_FACTOR = 1.06
#: A column with a standard deviation under this is constant in the class.
_CONSTANT = 1e-6
#: Cross-validation scores at most this many rows, each against all the others.
_SCORED_ROWS = 1000
#: Cross-validation keeps each bandwidth within this factor of the normal reference rule.
_MAX_FACTOR = 10
#: Log densities are cut to this before exp, so that the least-squares criterion stays finite.
_MAX_LOG_DENSITY = 600
#: The least-squares criterion is multiplied by this before arcsinh, which is like a log above 1.
_CRITERION_GAIN = 1e6


class Density(KDEMultivariate):
    """statsmodels' `KDEMultivariate` with row counts, leave-one-out, and no underflow.

    The samples of a batch share the rows and differ in how often each counts. So the kernels
    are worked out once, and one matrix product with the counts gives every sample's density.

    `data` is (rows, columns), and `levels` and `bandwidth` are (columns,). A numeric column has
    a Gaussian kernel. A categorical one moves the share `bandwidth` of a row's weight evenly to the
    other levels.

    `levels` is 0 for a numeric column and the number of levels for a categorical one, coded
    0, 1, .... It counts the levels of both classes, where statsmodels counts those in its own
    data: so a class that lacks a level still has a density that sums to one.
    """

    def __init__(
        self, data: Array, levels: Array, bandwidth: Array, clusters: Array | None = None
    ) -> None:
        n_rows, n_columns = data.shape
        var_type = "".join("u" if count else "c" for count in levels)
        # statsmodels wants more rows than columns; repeating them all changes no density.
        repeats = n_columns // n_rows + 1
        super().__init__(np.tile(data, (repeats, 1)), var_type, bw=bandwidth, **_SEED)
        self._levels = levels
        self._clusters = clusters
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

    def logpdf(self, points: Array, counts: Array, without: Array | None = None) -> Array:
        """Return the log density, (samples, points), for `counts` of (samples, rows).

        `without` gives each point a cluster whose rows are left out. If none remain, it is NaN.
        """
        total = counts.sum(axis=1, keepdims=True)
        if without is not None:
            assert self._clusters is not None
            size = max(without.max(), self._clusters.max()) + 1
            total = (
                total - np.array([np.bincount(self._clusters, c, size) for c in counts])[:, without]
            )
            total[total < _EMPTY] = np.nan
        return self._log_sums(points, counts, without) + self._log_peak - np.log(total)

    def loo_logpdf(self, counts: Array, own: Array, at: Array | None = None) -> Array:
        """Return the log density at the data's rows `at`, each without `own` of its copies.

        If the density has clusters, the row's whole cluster is left out.
        `counts` and `own` are (samples, rows). The result is (samples, at); `at` defaults to all.
        """
        if self._clusters is not None:
            points = self._rows if at is None else self._rows[at]
            return self.logpdf(points, counts, self._clusters if at is None else self._clusters[at])
        points = self._rows if at is None else self._rows[at]
        at = np.arange(len(self._rows)) if at is None else at
        # Sum over the other rows and add back the copies that stay, each with a kernel of 1.
        # Subtracting from the full sum would lose a small density to cancellation.
        log_sums = self._log_sums(points, counts, at)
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

        `skip` gives each point a row, or if there are clusters a cluster, whose kernels are 0.
        """
        # -|a - b|²/2 = a·b - |a|²/2 - |b|²/2, which is one matrix product.
        scaled = self._scale(points)
        point_terms = np.column_stack([scaled, -(scaled**2).sum(axis=1) / 2, np.ones(len(scaled))])
        logs = point_terms @ self._row_terms[among].T
        for j in np.flatnonzero(self._levels):
            # The kernel at another level over that at the same one, where a 0/1 mask says so.
            log_ratio = np.log(self.bw[j] / (self._levels[j] - 1) / (1 - self.bw[j]))
            logs += log_ratio * (points[:, j, None] != self._rows[among, j])
        if skip is not None and self._clusters is not None:
            logs[skip[:, None] == self._clusters[among]] = -np.inf
        elif skip is not None:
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
        symmetric = skip is not None and points is self._rows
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
        underflowed = np.flatnonzero((result < _LOG_UNDERFLOW).any(axis=0))
        for block in slices(len(underflowed), _BLOCK_POINTS):
            at = underflowed[block]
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
    lost = (result < _LOG_UNDERFLOW) & ~no_kernels
    result += largest

    # 2. A resample may lack all of a point's near neighbours: sum again over the far ones.
    # Any kernel over _LOG_UNDERFLOW is of a row that it lacks; the 1 is a margin for rounding.
    redo = lost.any(axis=0)
    if redo.any():
        near = logs[redo] - largest[redo, None] > _LOG_UNDERFLOW + 1
        far_logs = np.where(near, -np.inf, logs[redo])
        result[:, redo] = np.where(lost[:, redo], _log_sum_exp(far_logs, counts), result[:, redo])
    return result


def select(
    rule: str, data: Array, levels: Array, weights: Array, own: Array, clusters: Array | None = None
) -> Array:
    """Return a bandwidth per column by one of `RULES`.

    `data` and `levels` are as in `Density`. `weights` is each row's count, and `own` the part of
    that count which is one observation: 1, or its sampling weight.
    """
    reference = _normal_reference(data, levels, weights, own)
    if rule == "normal_reference":
        return reference
    return _cross_validate(rule, data, levels, weights, own, clusters, reference)


def uniform_bandwidth(levels: Array) -> Array:
    """Return the categorical bandwidth that spreads a row evenly over all levels."""
    return 1 - 1 / np.maximum(levels, 2)


def _normal_reference(data: Array, levels: Array, weights: Array, own: Array) -> Array:
    """Return 1.06 s r for a number and (1 - 1/levels) r² for a factor, where r = n^(-1/(4+d)).

    The first is statsmodels' rule. Its rule for factors is not used: it depends on their codes.
    With sampling weights, n is Kish's effective sample size.
    """
    n = weights.sum() / np.average(own, weights=weights)
    rate = n ** (-1 / (4 + data.shape[1]))
    _, spread = moments(data, weights)
    spread[spread < _CONSTANT] = 1.0  # borrow the pooled spread
    numeric = _NORMAL_FACTOR * spread * rate
    categorical = uniform_bandwidth(levels) * rate**2
    return np.where(levels == 0, numeric, categorical)


def _cross_validate(
    rule: str,
    data: Array,
    levels: Array,
    weights: Array,
    own: Array,
    clusters: Array | None,
    start: Array,
) -> Array:
    """Optimise one of statsmodels' criteria, within a factor of the bandwidths `start`.

    With f the density and f₋ᵢ the density without observation i, "cv_ml" minimises
    -mean log f₋ᵢ(xᵢ), and "cv_ls" minimises ∫f² - 2 mean f₋ᵢ(xᵢ).

    The bounds matter: with tied values both criteria improve without end as a bandwidth shrinks.
    """
    # 1. Merge equal rows, which also sorts them, and choose those to score.
    keys = data if clusters is None else np.column_stack([data, clusters])
    _, first, merged_into = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    data, clusters = data[first], None if clusters is None else clusters[first]
    counts = np.bincount(merged_into.ravel(), weights)[None]
    scored = np.unique(np.linspace(0, len(data) - 1, _SCORED_ROWS).round().astype(int))
    share = shares(counts[0, scored])
    own = np.bincount(merged_into.ravel(), weights * own) / counts
    # In many columns densities are tiny, so least squares takes them relative to the highest.
    log_unit = Density(data, levels, start).logpdf(data[scored], counts).max()

    # 2. The criterion, as a function of log(bandwidth / start).
    def criterion(log_ratio: Array) -> float:
        bandwidth = start * np.exp(log_ratio)
        log_left_out = Density(data, levels, bandwidth, clusters).loo_logpdf(counts, own, scored)[0]
        if rule == "cv_ml":
            return -share @ log_left_out
        # ∫f² is the mean, over the rows, of a density under the kernel's self-convolution.
        convolved = Density(data, levels, _self_convolved(bandwidth, levels))
        log_convolved = convolved.logpdf(data[scored], counts)[0]
        logs = np.stack([log_convolved, log_left_out]) - log_unit
        integral, mean_left_out = np.exp(np.minimum(logs, _MAX_LOG_DENSITY)) @ share
        # A monotone transformation keeps the minimum, and gives the optimiser a moderate scale.
        return np.arcsinh(_CRITERION_GAIN * (integral - 2 * mean_left_out))

    # 3. Minimise it. A factor can be smoothed no further than to uniform.
    categorical_limits = np.minimum(_MAX_FACTOR, uniform_bandwidth(levels) / start)
    limits = np.where(levels == 0, _MAX_FACTOR, categorical_limits)
    bounds = [(np.log(1 / _MAX_FACTOR), np.log(limit)) for limit in limits]
    best = minimize(criterion, np.zeros(len(start)), method="L-BFGS-B", bounds=bounds)
    return start * np.exp(best.x)


def _self_convolved(bandwidth: Array, levels: Array) -> Array:
    """Return the bandwidths of the kernel convolved with itself."""
    # A factor ends at its own level if it stays both times, or moves and moves back.
    same_level = (1 - bandwidth) ** 2 + bandwidth**2 / np.maximum(levels - 1, 1)
    return np.where(levels == 0, np.sqrt(2) * bandwidth, 1 - same_level)
