"""The small-sample bias of an unpenalised fit whose coefficients are many for its rows."""

from __future__ import annotations

import numpy as np

from .._core.influence import covariance, influence
from .._core.matrix import Matrix
from .._core.risk import Risk
from .._core.sample import Array
from .._core.solvers import Solution
from .._learners.base import Task

#: The bias is negligible if the smaller group has this many observations per coefficient².
_AMPLE = 10
#: The step in the score of the difference quotient for the loss's third derivative.
_STEP = 1e-4


def largest_bias(task: Task, risk: Risk, fit: Solution, combinations: Array) -> float:
    """Return the largest bias of the `combinations`, to order 1/n and in standard errors."""
    sample = task.sample
    if min(sample.effective_sizes) >= _AMPLE * sample.x.shape[1] ** 2:
        return 0.0
    cov = covariance(sample, influence(sample, fit, task.method.stratified))

    # The two terms of the second-order expansion: each row's sway over its own score, and the
    # change of curvature over the spread of that score.
    score = risk.matrix.score(fit.coef)
    below, above = (
        risk.loss.derivatives(score + step, risk.w_pos, risk.w_neg)[1] for step in (-_STEP, _STEP)
    )
    reach = risk.matrix.quadratic(fit.inverse_hessian) / sample.weights
    sway = fit.local.curvature * reach * fit.local.slope
    bend = (above - below) / (2 * _STEP) * risk.matrix.quadratic(cov[None]) / 2
    bias = (sway - bend) @ sample.x @ fit.inverse_hessian[0]
    variances = Matrix(combinations).quadratic(cov[None])[0]
    errors = np.sqrt(np.maximum(variances, np.finfo(float).tiny))
    return float((np.abs(combinations @ bias[0]) / errors).max(initial=0.0))
