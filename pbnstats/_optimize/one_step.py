"""One Newton step in place of a refit: approximate leave-one-out, and the one-step bootstrap."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .._frame.sample import Array, ReplicateWeights
from .matrix import Matrix
from .risk import Risk
from .solvers import Solution, check, refine
from .workspace import Subset, Workspace

#: The one-step bootstrap is not used if any observation has more leverage than this,
_MAX_LEVERAGE = 0.1
#: or if its distance from full refits is over this share of their distance from the estimate.
_MAX_RELATIVE_ERROR = 0.1
#: Keeps the left-out score of a row with leverage 1 finite.
_MIN_REMAINDER = 1e-8
#: Conjugate gradients stop when every squared residual has fallen to this share of its first value.
_CG_TOLERANCE = 0.01
_CG_ITERATIONS = 10
_TINY = 1e-100


def leave_one_out(
    workspace: Workspace, rows: Subset, solution: Solution, counts: ReplicateWeights
) -> Array:
    """Return (samples, rows): approximate leave-one-out scores (Rad and Maleki 2020).

    Each row is scored after one Newton step towards the fit without its observation, its
    duplicates and its cluster.
    """
    splitter = workspace.splitter
    if splitter.blocks is not None:
        changes = _without_cluster(workspace.matrix.x, splitter.blocks, solution, counts)
        changes = changes[:, rows.at]
    elif splitter.duplicates is not None:
        leaving = splitter.duplicates.leaving(counts, splitter.freq_weights)
        changes = _without_observation(rows, solution, leaving)
    else:
        changes = _without_observation(rows, solution, counts.leaving)
    return rows.matrix.score(solution.coef) + changes


def _without_observation(rows: Subset, solution: Solution, leaving: Array) -> Array:
    """Return (samples, rows): the change in each row's score without its observation.

    Taking out a row with slope s and curvature c changes the Hessian H by rank one. So its score
    changes by r s / (1 - r c), where r = x' H⁻¹ x, and nothing is refitted. `leaving` is as
    in `ReplicateWeights`.
    """
    slope = solution.local.slope[:, rows.at]
    curvature = solution.local.curvature[:, rows.at]
    used = rows.matrix
    if not isinstance(solution.columns, slice):  # a lasso's Hessian is over the columns it keeps
        used = Matrix(rows.matrix.x[:, solution.columns])
    unit_leverage = used.quadratic(solution.inverse_hessian) * leaving[:, rows.at]
    remainder = np.maximum(1 - unit_leverage * curvature, _MIN_REMAINDER)
    return unit_leverage * slope / remainder


def _without_cluster(
    x: Array, clusters: Array, solution: Solution, counts: ReplicateWeights
) -> Array:
    """Return (samples, rows): the change in each row's score without its cluster.

    The step for cluster c solves (H - H_c) d = g_c, where H_c is its part of the Hessian H, and g_c
    the gradient that it leaves behind. Conjugate gradients, preconditioned by H, solve that for all
    clusters at once, and take a single iteration unless some cluster has much leverage.
    """
    from scipy.sparse import csr_array

    x = x[:, solution.columns]
    n_samples, n_clusters = len(counts), clusters.max() + 1
    order = np.argsort(clusters, kind="stable")
    starts = np.append(0, np.cumsum(np.tile(np.bincount(clusters), n_samples)))
    structure = np.tile(order, n_samples), starts

    def totals(weights: Array, of: Array) -> Array:
        """Return (samples, clusters, columns): each cluster's weighted sum of the rows `of`."""
        summing = csr_array((weights[:, order].ravel(), *structure), (len(starts) - 1, len(x)))
        return (summing @ of).reshape(n_samples, n_clusters, -1)

    # 1. The other rows of each role take over the cluster's weight. A role that lies wholly in the
    # cluster stays in the fit.
    roles = 1.0 * (counts.role[:, None] == np.unique(counts.role))
    share = totals(counts.times, roles) / (counts.times @ roles)[:, None]
    leaves = share < 1 - _MIN_REMAINDER
    growth = np.where(leaves, share, 0) / np.where(leaves, 1 - share, 1)
    of_row = slice(None), clusters, roles.argmax(axis=1)
    slope = solution.local.slope
    residual = totals(slope * (leaves + growth)[of_row], x) - growth @ (
        slope[:, None] * roles.T @ x
    )
    residual /= 1 + growth.mean(axis=2, keepdims=True)  # the Hessian grows with those weights
    curvature = solution.local.curvature * leaves[of_row] * (1 - _MIN_REMAINDER)

    # 2. Iterate. `image` is H times `direction`, which spares multiplying by H.
    changes = np.zeros(slope.shape)
    image, direction = residual, residual @ solution.inverse_hessian
    size = first_size = (residual * direction).sum(axis=2) + _TINY
    for _ in range(_CG_ITERATIONS):
        along = np.einsum("sij,ij->si", direction[:, clusters], x)
        product = image - totals(curvature * along, x)
        length = size / np.maximum((direction * product).sum(axis=2), _MIN_REMAINDER * size)
        changes += length[:, clusters] * along
        residual = residual - length[..., None] * product
        preconditioned = residual @ solution.inverse_hessian
        size, last_size = np.abs((residual * preconditioned).sum(axis=2)) + _TINY, size
        if (size < _CG_TOLERANCE * first_size + 2 * _TINY).all():
            break
        momentum = (size / last_size)[..., None]
        image, direction = residual + momentum * image, preconditioned + momentum * direction
    return changes


class OneStepFit:
    """The fit to the observed sample, from which the one-step bootstrap takes its Newton steps.

    `coef`, (1, coefficients), minimises `risk`, that of the observed `counts`. A step also gives
    left-out scores of the rows `scored`, if there are any.
    """

    def __init__(
        self,
        risk: Risk,
        counts: ReplicateWeights,
        coef: Array,
        workspace: Workspace,
        scored: Subset | None,
    ) -> None:
        solution = check(replace(risk, floor=None), coef)
        score = risk.matrix.score(coef)
        self._coef = coef
        self._inverse_hessian = solution.inverse_hessian[0]
        self._score = score
        self._loss = risk.loss
        # The slope of each row's loss as a positive and as a negative, per unit of weight.
        self._slopes = [risk.loss.derivatives(score, *weights)[0] for weights in np.eye(2)]
        self._scored = scored
        if scored is not None:
            left_out = leave_one_out(workspace, scored, solution, counts)
            self._left_out_gap = (left_out - score[:, scored.at]) / counts.own[:, scored.at]
        unit_leverage = risk.matrix.quadratic(solution.inverse_hessian)
        leverage = unit_leverage * solution.local.curvature * counts.leaving
        #: Whether one step may be used. It may not if the risk's floor binds, since the fit is then
        #: no minimum of the risk without the floor.
        self.trusted = bool(solution.converged[0] and np.abs(leverage).max() < _MAX_LEVERAGE)

    def step(self, risk: Risk) -> Array:
        """Return (samples, coefficients): the coefficients after one step on each resample."""
        if risk.loss is self._loss:
            slope = risk.w_pos * self._slopes[0] + risk.w_neg * self._slopes[1]
        else:  # it follows each resample's counts
            slope, _ = risk.loss.derivatives(self._score, risk.w_pos, risk.w_neg)
        gradient = slope @ risk.matrix.x + risk.penalty * self._coef
        return self._coef - gradient @ self._inverse_hessian

    def left_out(self, coef: Array, counts: ReplicateWeights) -> Array:
        """Return (samples, scored rows): leave-one-out scores at the `coef` from `step`."""
        assert self._scored is not None
        copies = counts.own[:, self._scored.at]
        return self._scored.matrix.score(coef) + self._left_out_gap * copies

    def agrees(self, risks: Iterable[Risk]) -> bool:
        """Return whether a step comes close to a full refit on these resamples' risks."""
        step_error = refit_distance = 0.0
        for risk in risks:
            stepped = self.step(risk)
            refitted = refine(risk, stepped).coef
            step_error += ((stepped - refitted) ** 2).sum()
            refit_distance += ((refitted - self._coef) ** 2).sum()
        return bool(step_error <= _MAX_RELATIVE_ERROR**2 * refit_distance)
