"""The influence of each sampling unit (an observation or a cluster) on the coefficients."""

from __future__ import annotations

import numpy as np

from .._frame.sample import Array, Sample
from .._optimize.matrix import Matrix
from .._optimize.solvers import Solution

#: The leverage correction inflates a unit's influence by at most this factor.
_MAX_INFLATION = 10
#: The series for a cluster's influence has converged when a term adds less than this share.
_TOLERANCE = 1e-10


def unit_weights(sample: Sample) -> Array:
    """Return (units,): the frequency weight of each row, or 1 for each cluster if there are any."""
    return sample.freq_weights if sample.clusters is None else np.ones(sample.clusters.max() + 1)


def by_unit(sample: Sample, values: Array) -> Array:
    """Sum per-observation `values`, (rows,), within clusters. Without clusters, return them."""
    if sample.clusters is None:
        return values
    return np.bincount(sample.clusters, sample.freq_weights * values)


def covariance(sample: Sample, influences: Array) -> Array:
    """Return the sandwich covariance from each unit's influence, (units, estimates)."""
    return Matrix(influences).gram(unit_weights(sample)[None])[0]


def influence(
    sample: Sample,
    solution: Solution,
    stratified: bool,
    by_role: Array | None = None,
    by_row: Array | None = None,
) -> Array:
    """Return (units, coefficients): the influence of each unit on the coefficients of one fit.

    That is one Newton step back from the fit without the unit, -(H - H_unit)⁻¹ gradient_unit. Its
    covariance is HC3 for rows, and Mancl and DeRouen's for clusters. If `stratified`, the roles'
    sizes are fixed, and a unit's gradient is centred on the mean of its role. `by_role`, (roles,
    coefficients), is what one observation of each role adds to the gradient besides its own loss;
    `by_row`, (rows, coefficients), is what each whole row adds.

    Clusters with sampling weights are a survey's design, and follow its convention (Binder 1983):
    -H⁻¹ gradient_unit, with the covariance of m clusters inflated by m / (m - 1).
    """
    slope = solution.local.slope[0]
    strata = sample.role if stratified else np.zeros_like(sample.role)
    members = np.arange(strata.max() + 1)[:, None] == strata
    means = (members * slope) @ sample.x / (members @ sample.total_weights)[:, None]
    if by_role is not None:
        means = means - by_role
        strata = sample.role
        members = np.arange(len(by_role))[:, None] == strata
    if sample.clusters is None:
        return _row_influence(sample, solution, means, strata, by_row)
    total_weights = [
        np.bincount(sample.clusters, sample.total_weights * inside) for inside in members
    ]
    gradients = _sum_by_cluster(sample, slope) - np.column_stack(total_weights) @ means
    if by_row is not None:
        gradients += np.column_stack([np.bincount(sample.clusters, each) for each in by_row.T])
    if sample.sampling_weights is None:
        return _cluster_influence(sample, solution, gradients)
    n_clusters = len(gradients)
    return -gradients @ solution.inverse_hessian[0] * np.sqrt(n_clusters / (n_clusters - 1))


def _row_influence(
    sample: Sample, solution: Solution, means: Array, strata: Array, by_row: Array | None
) -> Array:
    inverse_hessian = solution.inverse_hessian[0]
    slope = solution.local.slope[0] / sample.freq_weights
    curvature = solution.local.curvature[0] / sample.freq_weights
    mean_influences = means @ inverse_hessian
    influences = np.empty(sample.x.shape)
    for block in Matrix(sample.x).blocks:
        x = sample.x[block]
        solved = x @ inverse_hessian
        leverage = np.einsum("ij,ij->i", solved, x) * curvature[block]
        remainder = np.maximum(1 - leverage, 1 / _MAX_INFLATION)
        centre = mean_influences[strata[block]]
        if sample.sampling_weights is not None:
            centre *= sample.sampling_weights[block, None]
        if by_row is not None:
            centre -= by_row[block] @ inverse_hessian / sample.freq_weights[block, None]
        influences[block] = (centre - solved * slope[block, None]) / remainder[:, None]
    return influences


def _cluster_influence(sample: Sample, solution: Solution, gradients: Array) -> Array:
    """Return each cluster's influence, by the series (H - H_c)⁻¹ = H⁻¹ + H⁻¹ H_c H⁻¹ + ..."""
    assert sample.clusters is not None
    inverse_hessian = solution.inverse_hessian[0]
    curvature = np.maximum(solution.local.curvature[0], 0)  # or the sum could swing ever wider
    term = -gradients @ inverse_hessian
    influences = term.copy()
    for _ in range(_MAX_INFLATION - 1):
        scores = [
            np.einsum("ij,ij->i", sample.x[block], term[sample.clusters[block]])
            for block in Matrix(sample.x).blocks
        ]
        term = _sum_by_cluster(sample, curvature * np.concatenate(scores)) @ inverse_hessian
        influences += term
        if np.abs(term).max() <= _TOLERANCE * np.abs(influences).max():
            break
    return influences


def _sum_by_cluster(sample: Sample, factors: Array) -> Array:
    """Return (clusters, coefficients): the sum of each cluster's rows, times their `factors`."""
    from scipy.sparse import csr_array

    return csr_array((factors, (sample.clusters, np.arange(len(factors))))) @ sample.x
