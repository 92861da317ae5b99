"""Drop the default ridge where it decides a result. It is there only for groups that separate."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._core import determined
from .._core.influence import covariance, influence
from .._core.likelihood import Likelihood
from .._core.losses import LOSSES
from .._core.options import listing
from .._core.risk import Risk, risk_parts
from .._core.sample import POSITIVE, Array, Sample, moments
from .._core.scaling import Scaling
from .._core.solvers import Solution, check
from .._learners.linear_risks import observed_risks
from .._learners.settings import Settings
from .._methods.base import DISTRUST
from .._rule.debiasing import Debiasing
from .._sigma.sources import GivenSigma
from .estimate import Estimate

#: In standard errors: the ridge is dropped if it moves a coefficient by more than the first, and
#: no unpenalised fit is tried if one Newton step puts the move under the second.
_MATTERS = 0.25
_NEGLIGIBLE = 0.02
#: A ridge is gross if it costs this much log-likelihood. Holding in a level that one group lacks
#: costs about half of that at most.
_GROSS = 10.0
#: A column is swamped by a few values if the rest lie within this many of its standard deviations.
_SWAMPED = 1e-3
_ROWS_LOOKED_AT = 1000


def reconsider(
    ridged: Estimate, debiasing: Debiasing, scaling: Scaling, names: Sequence[str]
) -> tuple[Estimate, Debiasing]:
    """Return the fit to report, and `debiasing` with anything to be said of the ridge."""
    task = ridged.task
    if not (task.settings.debias and ridged.learner.debiases and task.settings.alpha is None):
        return ridged, debiasing
    if task.method.is_likelihood:
        estimate, note = _towards_maximum(ridged, scaling, names)
        notes = debiasing.notes if note is None else (*debiasing.notes, note)
        return estimate, replace(debiasing, notes=notes, problem=swamped_problem(estimate, names))
    enough = sum(task.sample.sizes) >= determined.needed(task.sample.x.shape[1])
    freer = _freer_settings(ridged, scaling) if enough else None
    estimate = ridged
    if freer is not None:
        settings, note = freer
        refitted = Estimate.fitted(ridged.learner, replace(task, settings=settings), ridged.source)
        if refitted.converged:
            estimate = refitted
            debiasing = replace(debiasing, notes=(*debiasing.notes, note))
    return estimate, replace(debiasing, problem=swamped_problem(estimate, names))


def swamped_problem(estimate: Estimate, names: Sequence[str]) -> str | None:
    """Return a warning if the default ridge is left on a column that it is sure to flatten."""
    settings = estimate.task.settings
    if settings.alpha is not None:
        return None
    held = range(len(names)) if settings.ridged is None else settings.ridged
    swamped = [names[j] for j in _swamped(estimate.task.sample) if j in held]
    if not swamped:
        return None
    return (
        f"A few extreme values in {listing(swamped)} dwarf the rest, so that the default ridge "
        f"flattens that effect. {DISTRUST}, or the estimates. Look for a code for missing values, "
        "or take logarithms."
    )


def _freer_settings(ridged: Estimate, scaling: Scaling) -> tuple[Settings, str] | None:
    """Return the settings to fit with instead, and a note that says why; or None to keep these."""
    settings = ridged.task.settings
    sample = ridged.task.sample

    # 1. Judge by a smooth risk. `_stands_alone` looks for a floor that binds.
    risk = replace(observed_risks(ridged.task).at(ridged.k), floor=None)
    if settings.loss.no_newton:
        risk = replace(risk, loss=LOSSES["logistic"])
        fit = determined.near(risk, np.zeros_like(risk.penalty))
    else:
        fit = check(risk, ridged.coef_at(ridged.k))
    if not fit.converged[0]:
        return None

    # 2. See how far the coefficients go without the ridge.
    if _is_negligible(risk, fit, sample):
        return None
    bare = replace(risk, penalty=np.zeros_like(risk.penalty))
    free = determined.near(bare, fit.coef)
    moved = np.max(np.abs(scaling.restore(free.coef - fit.coef)) / _errors(ridged, fit, scaling))
    if moved <= _MATTERS:
        return None

    # 3. Drop it if the data can do without it.
    if settings.loss.convex and _stands_alone(bare, free, sample):
        amount = f"{moved:.2g}" if moved < 10 else "many"
        return settings.without_ridge(), (
            f"The default ridge is dropped: it moved a coefficient by {amount} standard errors, "
            "and the fit is well determined without it."
        )

    # 4. Otherwise some ridge must stay, but not one that hides what the data show.
    def is_gross(other: Solution) -> bool:
        cost = bare.exact(fit.coef) - bare.exact(other.coef)
        return bool(sum(sample.effective_sizes) * cost > _GROSS)

    if not settings.loss.convex:
        if not (_stands_alone(bare, free, sample) and is_gross(free)):
            return None
        return replace(settings, alpha=_ordinary_ridge(risk, free, sample)), (
            "The default ridge is weakened: on columns so skewed or so alike it would flatten the "
            f"fit, and the {settings.loss.name} loss needs some."
        )
    columns = determined.running_away(free, sample.intercept)
    if not columns:
        return None
    partial = replace(risk, penalty=risk.penalty * np.isin(np.arange(sample.x.shape[1]), columns))
    held = determined.near(partial, fit.coef)
    if not (_stands_alone(partial, held, sample) and is_gross(held)):
        return None
    return settings.without_ridge(but_on=columns), (
        "The default ridge is dropped, except on the columns that separate the groups: it "
        "flattened the fit."
    )


def _towards_maximum(
    ridged: Estimate, scaling: Scaling, names: Sequence[str]
) -> tuple[Estimate, str | None]:
    """Return a likelihood's maximum if the data determine it; or else a ridged fit, and why."""
    task = ridged.task
    sample = task.sample
    risk = observed_risks(task).at(ridged.k)
    fit = check(risk, ridged.coef_at(ridged.k))
    if not fit.converged[0]:
        return ridged, None

    def refitted(but_on: tuple[int, ...]) -> tuple[Estimate | None, Solution]:
        """Fit with the ridge on these columns only. None is a fit that is not to be reported."""
        freer = replace(task, settings=task.settings.without_ridge(but_on))
        lighter = observed_risks(freer).at(ridged.k)
        near = determined.near(lighter, fit.coef)
        moved = np.abs(scaling.restore(near.coef - fit.coef)) / _errors(ridged, fit, scaling)
        harmless = near.converged[0] and moved.max() <= _MATTERS
        if not (harmless or _is_firm_maximum(risk, near, sample)):
            return None, near
        estimate = Estimate.fitted(ridged.learner, freer, ridged.source)
        return estimate if estimate.converged else None, near

    estimate, free = refitted(())
    if estimate is not None:
        return estimate, None
    causes = "the classes separate, the positives are few, or the prior is wrong"
    if not free.converged[0] and (columns := determined.running_away(free, sample.intercept)):
        estimate, _ = refitted(columns)
        if estimate is not None:
            return estimate, (
                f"The likelihood has no maximum in {listing([names[j] for j in columns])}: the "
                "rows there look all positive or all negative. The default ridge holds those "
                "coefficients in; do not trust their intervals and p values. Merge rare levels, or "
                "check the prior."
            )
    state = "the rows hardly determine its maximum" if free.converged[0] else "it has no maximum"
    return ridged, (
        f"The default ridge holds the likelihood in, since {state}, as when {causes}. The "
        f"coefficients are shrunk. {DISTRUST}. Simplify the formula, collect more positives, or "
        "check the prior; to predict, try alpha='cv'."
    )


def _is_firm_maximum(risk: Risk, fit: Solution, sample: Sample) -> bool:
    """Return whether enough rows determine a likelihood's maximum, and bound it."""
    assert isinstance(risk.loss, Likelihood)
    at = risk.matrix.score(fit.coef), risk.w_pos, risk.w_neg
    # A row's own curvature is often negative, so count the rows by what is expected of them.
    expected = fit._replace(local=fit.local._replace(curvature=risk.loss.information(*at)))
    return (
        determined.is_well_determined(expected, sample.weights)
        and sample.effective_sizes[POSITIVE] >= determined.needed(sample.x.shape[1])
        and risk.loss.rules_out_separation(*at, sum(sample.effective_sizes))
    )


def _is_negligible(risk: Risk, fit: Solution, sample: Sample) -> bool:
    """Return whether one Newton step without the ridge moves no combination of coefficients far.

    The covariance is taken as the inverse Hessian times a dispersion, which spares a large sample
    the sandwich.
    """
    pull = (risk.penalty * fit.coef)[0]
    dispersion = (fit.local.slope[0] ** 2 / sample.weights).sum() / fit.local.curvature.sum()
    return bool(pull @ fit.inverse_hessian[0] @ pull < _NEGLIGIBLE**2 * dispersion)


def _errors(estimate: Estimate, fit: Solution, scaling: Scaling) -> Array:
    """Return rough standard errors of the coefficients, on the scale of the data."""
    task = estimate.task
    by_row = task.method.through_weights(task.sample.x, fit.local.slope[0])
    moves = influence(task.sample, fit, task.method.stratified, by_row=by_row)
    found = scaling.variances(covariance(task.sample, moves))
    if task.sigma is not None and not isinstance(estimate.source, GivenSigma):
        # Most of the noise is then that of σ, which a likelihood's errors come nearer to.
        found = np.maximum(
            found, scaling.variances(fit.inverse_hessian[0]) / sum(task.sample.effective_sizes)
        )
    return np.sqrt(np.maximum(found, np.finfo(float).tiny))


def _stands_alone(risk: Risk, fit: Solution, sample: Sample) -> bool:
    """Return whether a fit is well determined, with no part of its risk negative."""
    _, negative = risk_parts(risk.loss, risk.matrix.score(fit.coef), risk.w_pos, risk.w_neg)
    return determined.is_well_determined(fit, sample.weights) and negative[0] >= 0


def _ordinary_ridge(risk: Risk, fit: Solution, sample: Sample) -> float:
    """Return the ridge that costs this fit what the default would on uncorrelated normal columns.

    There the slopes' sum of squares is the variance of the score, here taken near the boundary.
    """
    _, spread = moments(sample.x @ fit.coef.T, np.maximum(fit.local.curvature[0], 0))
    slopes = fit.coef[risk.penalty > 0]
    return float(spread[0] ** 2 / (slopes @ slopes) / sum(sample.sizes))


def _swamped(sample: Sample) -> Array:
    """Return the columns in which nine values in ten differ, but only by a trifle of the spread."""
    every = max(len(sample.x) // _ROWS_LOOKED_AT, 1)
    low, high = np.quantile(sample.x[::every], [0.05, 0.95], axis=0)
    return np.flatnonzero((low < high) & (high - low < _SWAMPED))
