"""Choose the penalty and the inference that the data support.

The default ridge penalty only makes the first fit finite. Where the penalty determines the fit, a
bootstrap would measure the penalty, so such a fit is replaced by Firth's or has no standard errors.
docs/methods/intervals.md gives the outcomes.

The penalty is dropped if the unpenalised fit is well determined, which means all of these:

- It has a finite minimum, with enough observations near the boundary and in each class (see
  `identifiability`).
- A PU likelihood is significantly higher there than with infinitely steep slopes. For the other PU
  risks, the negatives' part is not negative there.
- No coefficient's small-sample bias is over `_MAX_BIAS` standard errors.

The sigmoid and double hinge losses are judged by the logistic fit, and a kernel model by the
overlap of the classes along its score. Both keep a ridge penalty in any case.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._frame.sample import Array, Sample, moments, shares
from .._learners.base import Task
from .._learners.linear_risks import observed_risks
from .._methods.pbn import PbN
from .._methods.pu import PU
from .._nuisance.density_ratio import SigmaSource
from .._optimize.losses import LOSSES, Likelihood
from .._optimize.matrix import Matrix
from .._optimize.risk import Evaluation, Risk, risk_parts
from .._optimize.solvers import Solution
from . import identifiability
from .effective_clusters import TOO_FEW, EffectiveClusters, resting_on
from .identifiability import overlap
from .point_fit import PointFit
from .profile import ProfileInference, Rows, firth_of, is_quick
from .regime import Regime, RegimeKind
from .sandwich import influence, is_intercept_calibrated, through_calibration
from .units import covariance

#: A small-sample bias of more standard errors than this leaves the bootstrap no valid interval.
_MAX_BIAS = 0.95
#: A fit is exact if its mean residual, on the scale of the score, is under this.
_EXACT = 1e-5
#: A loss that needs the ridge penalty has it weakened if it costs this much log-likelihood.
_MAX_PENALTY_COST = 10.0
#: The bias is negligible if the smallest role has this many observations per coefficient².
_AMPLE = 10
#: The step in the score of the difference quotient for the loss's third derivative.
_STEP = 1e-4


@dataclass(frozen=True)
class FormulaLayout:
    """The formula's coefficients, terms and sparse levels, in terms of the fitted sample."""

    #: (reported, fitted columns): each reported coefficient as a combination of the fitted ones.
    reported: Array
    #: The positions of each term's coefficients.
    terms: Sequence[Array]
    #: (rows,): whether each row is in a level that has too few observations in a class.
    sparse: Array

    def slopes(self, has_intercept: bool) -> Array:
        """Return (reported,): whether each coefficient is free of the fitted intercept."""
        return (self.reported[:, 0] == 0) | (not has_intercept)


def settle(
    first: PointFit, final: Callable[[], PointFit], columns: FormulaLayout, is_logistic: bool
) -> tuple[PointFit, Regime]:
    """Return the fit to report and its regime, for a linear model with the default penalty.

    `first` is the fit with the default ridge. `final` returns it with the task whose risk is
    to be minimised. `is_logistic` says that at k = 1 this risk is that of logistic regression.
    """
    if is_logistic:
        return _by_logistic_likelihood(first, final, columns)
    return _by_risk(first, final(), columns)


def with_given_penalty(first: PointFit, final: PointFit) -> tuple[PointFit, Regime]:
    """Return the fit to report and its regime, if the user chose the penalty."""
    task = final.task
    if task.settings.l1_ratio:
        return first, Regime(RegimeKind.LASSO)
    risk = observed_risks(task).at(first.k)
    if final is not first:
        fit = identifiability.minimum_near(risk, first.coef_at(first.k))
        is_safe = first.k == 1 or identifiability.is_well_determined(fit, task.sample)
        return (final.refitted(task, fit) if is_safe and fit.converged[0] else first), Regime()
    is_smooth = risk.floor is None and not risk.loss.no_newton
    if task.settings.alpha == 0 and is_smooth and first.converged:
        is_exact = _is_exact(risk.at(first.coef_at(first.k), value=False))
        return first, Regime(RegimeKind.EXACT if is_exact else RegimeKind.NOT_ASSESSED)
    return first, Regime()


def of_kernel(estimate: PointFit, sparse: Array) -> Regime:
    """Return the regime of a kernel fit with the default penalty, which it always keeps."""
    task = estimate.task
    sample = task.sample
    coef = estimate.coef_at(estimate.k)
    if len(task.method.roles) > 1 and all(role.labelled for role in task.method.roles):
        # The penalty sets the size of the slopes if the classes separate along the score.
        line = Matrix(np.column_stack([np.ones(len(sample.x)), sample.x @ coef[0]]))
        total_shares = shares(sample.total_weights)[None]
        weights = total_shares * sample.positive, total_shares * ~sample.positive
        tiny_ridge = np.array([[0, 1e-12]])
        fit = identifiability.minimum_near(
            Risk(line, LOSSES["logistic"], *weights, tiny_ridge), np.zeros((1, 2))
        )
        if not identifiability.is_well_determined(fit, sample):
            return _undetermined(fit, sample)
    effective_clusters = None
    if sparse.any():
        risk = _smoothed(observed_risks(task).at(estimate.k))
        effective_clusters = _sparse_clusters(risk, coef, sparse, ())
    return Regime(RegimeKind.WELL_DETERMINED, effective_clusters=effective_clusters)


def firth_covariances(estimate: PointFit, profile: ProfileInference) -> tuple[Array, Array]:
    """Return the `ProfileInference.covariances` of a Firth fit, after any calibration."""
    plain, inflated = (through_calibration(estimate, cov) for cov in profile.covariances())
    if is_intercept_calibrated(estimate):  # it has a Wald interval, which must cover too
        assert profile.rows is not None
        with_intercept = profile.rows.reported[profile.rows.reported[:, 0] != 0]
        plain[0, 0] += Matrix(with_intercept).quadratic((inflated - plain)[None]).max()
    return plain, inflated


def after_guarantee(regime: Regime) -> Regime:
    """Withhold the standard error of a Firth fit's intercept, once a guarantee has set it."""
    if regime.kind is not RegimeKind.FIRTH or regime.profile is None or regime.profile.rows is None:
        return regime
    rows = regime.profile.rows
    intercept = np.diag(np.arange(rows.start.shape[1]) == 0).astype(float)
    profile = ProfileInference.of(
        rows, rows.reported[:, 0] == 0, list(map(np.array, regime.profile.terms))
    )
    return replace(
        regime, effective_clusters=EffectiveClusters(intercept, intercept), profile=profile
    )


def _by_logistic_likelihood(
    first: PointFit, final: Callable[[], PointFit], columns: FormulaLayout
) -> tuple[PointFit, Regime]:
    """Choose among no penalty, Firth's penalty, and the ridge under complete separation."""
    sample = first.task.sample
    settings = replace(first.task.settings.without_ridge(), grid=(first.k,))
    method = first.task.method
    method = method.corrected() if isinstance(method, PbN) else method
    task = replace(first.task, method=method, settings=settings, sigma=None)
    plain = replace(first, task=task, source=SigmaSource())
    start = first.coef_at(min(first.task.settings.path, key=lambda k: abs(np.log(k))))
    risk = observed_risks(task).at(1.0)

    # 1. Complete separation. The ridge fit often shows it, which spares a search for a maximum.
    is_separated = ((sample.x @ start[0] > 0) == sample.positive).all()
    fit = None if is_separated else identifiability.minimum_near(risk, start)
    overlaps = fit is not None and (
        fit.converged[0] or identifiability.has_enough_rows(fit, sample)
    )
    if fit is None or (not overlaps and overlap(sample) == 0):
        slopes = columns.slopes(sample.intercept)
        profile = None
        if sum(sample.sizes) > sample.x.shape[1] and slopes.any() and is_quick(sample):
            profile = ProfileInference.of(
                Rows(sample, task.method, start, columns.reported), slopes, ()
            )
        return first, Regime(RegimeKind.SEPARATED, profile=profile)

    # 2. Enough overlap. If k* is not 1, the corrected risk is no likelihood.
    regime = _undetermined(fit, sample)
    is_regular = identifiability.is_well_determined(fit, sample) and not columns.sparse.any()
    if first.k != 1 and identifiability.has_enough_rows(fit, sample):
        estimate, regime = _by_risk(first, final(), columns)
        if regime.kind is not RegimeKind.UNDETERMINED:
            return estimate, regime
    elif is_regular and largest_bias(task, risk, fit, columns.reported) <= _MAX_BIAS:
        return plain.refitted(task, fit), Regime(RegimeKind.WELL_DETERMINED)

    # 3. Firth's fit, which stands for every k.
    if sum(sample.sizes) <= sample.x.shape[1]:  # such a fit keeps its aliased columns
        return first, regime
    likelihood = firth_of(sample, task.method)
    firth = likelihood.in_sample_basis(likelihood.solve(start))
    if not firth.converged[0]:
        return first, regime
    solved = dict.fromkeys(settings.path, firth)
    estimate = PointFit.fitted(first.learner, replace(task, solved=solved), plain.source)
    covered = (columns.reported[:, 0] == 0) | (not is_intercept_calibrated(estimate))
    profile = ProfileInference.of(
        Rows(sample, task.method, firth.coef, columns.reported), covered, columns.terms
    )
    return estimate, replace(regime, kind=RegimeKind.FIRTH, profile=profile)


def _by_risk(first: PointFit, final: PointFit, columns: FormulaLayout) -> tuple[PointFit, Regime]:
    """Drop the ridge penalty if the data determine the fit without it; else withhold inference."""
    task = final.task
    sample = task.sample
    k = first.k

    # 1. Assess the fit by a smooth risk.
    own = observed_risks(task).at(k)
    ridged = _smoothed(own)
    start = first.coef_at(k)
    if own.loss.no_newton:
        start = identifiability.minimum_near(ridged, np.zeros_like(start)).coef

    # 2. Minimise it with no penalty, except on any columns whose coefficients would diverge.
    risk = replace(ridged, penalty=np.zeros_like(ridged.penalty))
    fit = identifiability.minimum_near(risk, start)
    held = () if fit.converged[0] else identifiability.diverging_columns(fit, sample.intercept)
    if held:
        risk = replace(ridged, penalty=ridged.penalty * np.isin(np.arange(start.shape[1]), held))
        fit = identifiability.minimum_near(risk, start)
    freed = replace(task, settings=task.settings.without_ridge(held))
    if fit.converged[0] and not (held or task.settings.loss.no_newton) and _is_exact(fit.local):
        return final.refitted(freed, fit), Regime(RegimeKind.EXACT)
    fit_expected = _with_expected_curvature(risk, fit)
    if not _is_reliable(task, risk, fit_expected, columns):
        if not fit.converged[0] and (risk.w_neg < 0).any():  # it may be unbounded below
            return first, Regime(RegimeKind.UNDETERMINED)
        return first, _undetermined(fit_expected, sample)

    # 3. Refit. A loss that does not suit Newton's method has no dependable minimum without a
    # penalty, and so keeps one.
    if task.settings.loss.no_newton:
        estimate = _with_weaker_ridge(first, ridged, start, fit)
    else:
        estimate = final.refitted(freed, fit)
    if not estimate.converged:
        return first, Regime(RegimeKind.UNDETERMINED)
    effective_clusters = _sparse_clusters(risk, fit.coef, columns.sparse, held)
    profile = _pu_profile(estimate, effective_clusters, columns)
    return estimate, Regime(
        RegimeKind.WELL_DETERMINED, effective_clusters=effective_clusters, profile=profile
    )


def _smoothed(risk: Risk) -> Risk:
    """Return the risk with no floor, and with the logistic loss for any `no_newton` loss."""
    return replace(risk, floor=None, loss=LOSSES["logistic"] if risk.loss.no_newton else risk.loss)


def _with_expected_curvature(risk: Risk, fit: Solution) -> Solution:
    """Return the fit with expected curvatures, as the PU likelihood's own are often negative."""
    curvature = risk.loss.information(risk.matrix.score(fit.coef), risk.w_pos, risk.w_neg)
    return fit._replace(local=fit.local._replace(curvature=curvature))


def _is_reliable(task: Task, risk: Risk, fit: Solution, columns: FormulaLayout) -> bool:
    """Return whether bootstrap and sandwich standard errors are valid for this minimum."""
    if not identifiability.is_well_determined(fit, task.sample):
        return False
    at = risk.matrix.score(fit.coef), risk.w_pos, risk.w_neg
    if isinstance(risk.loss, Likelihood):
        return risk.loss.rules_out_separation(*at, sum(task.sample.effective_sizes))
    if risk_parts(risk.loss, *at)[1][0] < 0:  # the estimate of a mean loss
        return False
    held = tuple(np.flatnonzero(risk.penalty[0]).tolist())
    effective_clusters = _sparse_clusters(risk, fit.coef, columns.sparse, held)
    judged = columns.reported[~_is_withheld(effective_clusters, columns.reported)]
    return largest_bias(task, risk, fit, judged) <= _MAX_BIAS


def _is_exact(local: Evaluation) -> bool:
    """Return whether a fit reproduces every row, so that standard errors would be only rounding."""
    return bool(np.abs(local.slope).sum() < _EXACT * local.curvature.sum())


def _undetermined(fit: Solution, sample: Sample) -> Regime:
    informative = identifiability.informative(fit, sample.freq_weights)
    is_few = informative < identifiability.min_informative(fit.coef.shape[1])
    return Regime(RegimeKind.UNDETERMINED, informative=informative if is_few else None)


def _sparse_clusters(
    risk: Risk, coef: Array, sparse: Array, held: tuple[int, ...]
) -> EffectiveClusters | None:
    """Return the effective clusters that flag estimates from `sparse` rows or `held` columns."""
    if not (held or sparse.any()):
        return None
    weights = np.abs(risk.w_pos), np.abs(risk.w_neg)
    curvature = risk.loss.information(risk.matrix.score(coef), *weights)
    return resting_on(risk.matrix, curvature[0], risk.penalty[0], sparse, held)


def _is_withheld(effective_clusters: EffectiveClusters | None, reported: Array) -> Array:
    """Return which of the reported coefficients have no standard error."""
    if effective_clusters is None:
        return np.zeros(len(reported), dtype=bool)
    return effective_clusters.clusters(reported) < TOO_FEW


def _pu_profile(
    estimate: PointFit, effective_clusters: EffectiveClusters | None, columns: FormulaLayout
) -> ProfileInference | None:
    """Profile a method's own likelihood for the slopes that have no standard error.

    That holds only if the rest of the fit is well determined. Otherwise the PU likelihood rises
    towards step functions, and its ratio is far from chi-squared.
    """
    task = estimate.task
    sample = task.sample
    is_plain = sample.clusters is None and sample.sampling_weights is None
    if not isinstance(task.method, PU) or task.method.prior_estimated or not is_plain:
        return None
    covered = _is_withheld(effective_clusters, columns.reported) & columns.slopes(sample.intercept)
    if not covered.any():
        return None
    rows = Rows(sample, task.method, estimate.coef_at(estimate.k), columns.reported)
    return ProfileInference.of(rows, covered, columns.terms)


def _with_weaker_ridge(first: PointFit, ridged: Risk, start: Array, free: Solution) -> PointFit:
    """Weaken the ridge penalty where skewed or collinear columns make it shrink the fit too much.

    It is then set to cost what the default would on uncorrelated normal columns, where the slopes'
    sum of squares is the variance of the score. `start` and `free` are the logistic fits with the
    ridge and without it.
    """
    task = first.task
    sample = task.sample
    unpenalised = replace(ridged, penalty=np.zeros_like(ridged.penalty))
    excess_risk = unpenalised.exact(start) - unpenalised.exact(free.coef)
    if sum(sample.effective_sizes) * excess_risk <= _MAX_PENALTY_COST:
        return first
    _, spread = moments(sample.x @ free.coef.T, np.maximum(free.local.curvature[0], 0))
    slopes = free.coef[ridged.penalty > 0]
    alpha = float(spread[0] ** 2 / (slopes @ slopes) / sum(sample.sizes))
    weakened = replace(task, settings=replace(task.settings, alpha=alpha))
    return PointFit.fitted(first.learner, weakened, first.source)


def largest_bias(task: Task, risk: Risk, fit: Solution, combinations: Array) -> float:
    """Return the largest bias of the `combinations`, to order 1/n and in standard errors."""
    sample = task.sample
    if min(sample.effective_sizes) >= _AMPLE * sample.x.shape[1] ** 2:
        return 0.0
    cov = covariance(sample, influence(sample, fit, task.method.stratified))

    # The two terms of the second-order expansion: each row's influence on its own score, and the
    # loss's third derivative times the variance of that score.
    score = risk.matrix.score(fit.coef)
    below, above = (
        risk.loss.derivatives(score + step, risk.w_pos, risk.w_neg)[1] for step in (-_STEP, _STEP)
    )
    unit_leverage = risk.matrix.quadratic(fit.inverse_hessian) / sample.freq_weights
    own_influence = fit.local.curvature * unit_leverage * fit.local.slope
    third_order = (above - below) / (2 * _STEP) * risk.matrix.quadratic(cov[None]) / 2
    bias = (own_influence - third_order) @ sample.x @ fit.inverse_hessian[0]
    variances = Matrix(combinations).quadratic(cov[None])[0]
    standard_errors = np.sqrt(np.maximum(variances, np.finfo(float).tiny))
    return float((np.abs(combinations @ bias[0]) / standard_errors).max(initial=0.0))
