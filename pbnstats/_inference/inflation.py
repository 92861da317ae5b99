"""The bias that any unpenalised fit has when its coefficients are many for its rows."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from .._core.influence import covariance, influence
from .._core.options import listing
from .._core.scaling import Scaling
from .._core.solvers import check
from .._learners.linear_risks import observed_risks
from .._methods.base import DISTRUST
from .estimate import Estimate

#: A bias of this many standard errors leaves a 95% interval a coverage of under 85%.
_NOTABLE = 0.95
#: The bias is far below that if the smaller group has this many observations per coefficient².
_AMPLE = 10
#: The step in the score of the difference quotient for the loss's third derivative.
_STEP = 1e-4


def note(estimate: Estimate, scaling: Scaling, names: Sequence[str]) -> str | None:
    """Return a note on the coefficients whose bias, to order 1/n, spoils their intervals."""
    task = estimate.task
    sample = task.sample
    if min(sample.effective_sizes) >= _AMPLE * len(names) ** 2:
        return None
    risk = observed_risks(task).at(estimate.k)
    fit = check(risk, estimate.coef_at(estimate.k))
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

    notable = np.abs(scaling.restore(bias[0])) > _NOTABLE * np.sqrt(scaling.variances(cov))
    biased = list(itertools.compress(names, notable))
    if not biased:
        return None
    return (
        f"With {len(names)} coefficients on so few rows, chance inflates the fit, and biases "
        f"{listing(biased)} by about a standard error or more. {DISTRUST} of "
        "those, or of predictions. Use fewer terms, or more rows."
    )
