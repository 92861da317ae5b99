"""Drop the default ridge where it decides a result. It is there only for groups that separate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from .._core import determined
from .._core.influence import covariance, influence
from .._core.losses import LOSSES
from .._core.risk import Risk, risk_parts
from .._core.sample import Array
from .._core.solvers import Solution, check
from .._sigma.sources import GivenSigma
from .estimate import Estimate, observed_risks

#: In standard errors: the ridge is dropped if it moves a coefficient by more than the first, and
#: no unpenalised fit is tried if one Newton step puts the move under the second.
_MATTERS = 0.25
_NEGLIGIBLE = 0.05
#: A ridge that must stay gets a note if it hides this many squared standard errors of signal.
_HIDDEN_SIGNAL = 0.5

#: Maps rows of standardised coefficients to the scale of the data.
Restore: TypeAlias = Callable[[Array], Array]


def reconsider(ridged: Estimate, restore: Restore) -> tuple[Estimate, str | None]:
    """Return the fit to report, and any note on its ridge."""
    task = ridged.task
    settings = task.settings
    if not (settings.debias and ridged.learner.debiases and settings.alpha is None):
        return ridged, None
    if not ridged.converged or sum(task.sample.sizes) < determined.needed(task.sample.x.shape[1]):
        return ridged, None

    # 1. Judge by a smooth risk. A floor that binds is looked for afterwards.
    risk = replace(observed_risks(task).at(ridged.k), floor=None)
    if settings.loss.no_newton:
        risk = replace(risk, loss=LOSSES["logistic"])
        fit = determined.near(risk, np.zeros_like(risk.penalty))
    else:
        fit = check(risk, ridged.coef_at(ridged.k))
    if not fit.converged[0]:
        return ridged, None
    errors = _errors(ridged, fit, restore)

    def size(move: Array) -> float:
        return float(np.max(np.abs(restore(move)) / errors))

    # 2. See how far the coefficients go without the ridge.
    if size((risk.penalty * fit.coef) @ fit.inverse_hessian[0]) < _NEGLIGIBLE:
        return ridged, None
    bare = replace(risk, penalty=np.zeros_like(risk.penalty))
    free = determined.near(bare, fit.coef)
    moved = size(free.coef - fit.coef)
    if moved <= _MATTERS:
        return ridged, None

    # 3. Drop it if the data can do without it.
    if _stands_alone(bare, free, task.sample.weights) and settings.loss.convex:
        unpenalised = replace(task, settings=settings.without_ridge())
        refitted = Estimate.fitted(ridged.learner, unpenalised, ridged.source)
        if refitted.converged:
            return refitted, (
                f"The default ridge is dropped: it moved a coefficient by {moved:.2g} standard "
                "errors, and the fit is well determined without it."
            )
    return ridged, None


def _errors(estimate: Estimate, fit: Solution, restore: Restore) -> Array:
    """Return rough standard errors of the coefficients, on the scale of the data."""
    task = estimate.task
    to_data = restore(np.eye(fit.coef.shape[1]))
    sandwich = covariance(task.sample, influence(task.sample, fit, task.method.stratified))
    variances = np.einsum("ji,jk,ki->i", to_data, sandwich, to_data)
    if task.sigma is not None and not isinstance(estimate.source, GivenSigma):
        # Most of the noise is then that of σ, which a likelihood's errors come nearer to.
        plain = fit.inverse_hessian[0] / sum(task.sample.sizes)
        variances = np.maximum(variances, np.einsum("ji,jk,ki->i", to_data, plain, to_data))
    return np.sqrt(np.maximum(variances, np.finfo(float).tiny))


def _stands_alone(risk: Risk, fit: Solution, weights: Array) -> bool:
    """Return whether an unpenalised fit is well determined, with no part of its risk negative."""
    _, negative = risk_parts(risk.loss, risk.matrix.score(fit.coef), risk.w_pos, risk.w_neg)
    return determined.is_well_determined(fit, weights) and negative[0] >= 0
