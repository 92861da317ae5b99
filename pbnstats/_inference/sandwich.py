"""The sandwich covariance, from the influence of each observation or cluster on the coefficients.

It holds k at its chosen value, and allows for the calibration of the intercept.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtri

from .._decision.selection import target_fnr
from .._diagnostics.note import Note, SummaryRow
from .._frame.sample import POSITIVE, Array, Sample, shares
from .._io.record import Record
from .._learners.base import Learner, Task
from .._learners.linear import Linear
from .._learners.linear_risks import observed_risks
from .._learners.settings import Settings
from .._methods.base import Method
from .._methods.margins import MarginsPbN
from .._methods.pbn import CorrectedPbN
from .._methods.pu import PU
from .._methods.upu import PositiveUnlabeled
from .._model_selection.out_of_fold import HeldOutScores
from .._optimize.matrix import Matrix
from .._optimize.solvers import Solution, check
from .._utils.memo import Memo
from .covariance import FromMatrix, register
from .point_fit import PointFit
from .units import by_unit, covariance, satterthwaite_df, variance

#: The leverage correction inflates a unit's influence by at most this factor.
_MAX_INFLATION = 10
#: The series for a cluster's influence has converged when a term adds less than this share.
_TOLERANCE = 1e-10
#: The calibrated intercept's standard error needs this many distinct scores near the boundary.
_FEW_SCORES = 8
#: The window around a quantile takes at most this share of the rows beyond it.
_MAX_TAIL_SHARE = 0.75
#: The step of the difference quotient in `_slope_of_target`.
_RATE_STEP = 1e-9
#: The fewest degrees of freedom that the variance inflation uses. It then adds 22% to a standard
#: error.
_MIN_DF = 6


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

    Strata, or clusters with sampling weights, are a survey's design, and follow its convention
    (Binder 1983): -H⁻¹ gradient_unit, with the covariance of m units inflated by m / (m - 1).
    With strata, `covariance` does that within each stratum.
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
    if sample.strata is not None:
        return -gradients @ solution.inverse_hessian[0]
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
    if sample.strata is not None:  # a survey's linearisation has no correction for leverage
        curvature = np.zeros_like(curvature)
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


def refusal(
    learner: Learner, method: Method, settings: Settings, guaranteed: bool, uncorrected: str | None
) -> str | None:
    """Return why the sandwich is not valid, or None. `uncorrected` says why σ̃ is a plug-in."""
    if not isinstance(learner, Linear):
        return "this model has no coefficients"
    if isinstance(method, PositiveUnlabeled):
        return (
            "the PU risk is a difference of two means, for which sandwich standard errors can be a "
            "quarter too small"
        )
    if method.first_stage is not None:
        return "it would leave out the sampling error in sigma, the probability of being labelled"
    if method.prior_estimated:
        return "it would leave out the sampling error in the estimated prior"
    if settings.l1_ratio:
        return "it does not allow for the lasso's selection of columns"
    if settings.loss.no_newton:
        return (
            f"the {settings.loss.name} loss does not give the stable Hessian that the sandwich "
            "needs"
        )
    if uncorrected is not None:
        return (
            "it would leave out the sampling error in sigma, the probability of being observed, "
            f"since there is no debiasing ({uncorrected})"
        )
    if guaranteed or (settings.calibrate and settings.phi == 0):
        return (
            "the intercept is set by one of the positives' lowest scores, so its distribution is "
            "far from normal"
        )
    return None


class _Computed(NamedTuple):
    """The sandwich covariance matrix, with a flag for its calibrated intercept."""

    matrix: Array
    #: Whether too few distinct scores lie near a calibrated boundary.
    sparse: bool


@register
class Sandwich(FromMatrix):
    """The sandwich covariance, computed on first use. `searched` is whether k is from a grid."""

    kind = "sandwich"

    def __init__(self, estimates: Array, compute: Callable[[], _Computed], searched: bool) -> None:
        self.estimates = estimates
        self._compute_once = compute
        self._searched = searched
        self._memo = Memo()

    @classmethod
    def of(cls, estimate: PointFit, coef: Array) -> Self:
        """Return the covariance of `coef`, the estimate's calibrated coefficients."""
        return cls(coef, partial(_compute, estimate), len(estimate.task.settings.grid) > 1)

    def cov(self) -> Array:
        return self._computed().matrix

    @property
    def wanted(self) -> bool:
        return True

    def summary_rows(self, intervals: str, units: str | None) -> Iterator[SummaryRow]:
        design = "(HC3)" if units is None else f"on {units}"
        yield "Intervals", f"{intervals}, from sandwich standard errors {design}"

    def method_notes(self) -> Iterator[Note]:
        if self._searched:
            yield Note.detail(
                "sandwich-holds-k",
                "The sandwich standard errors treat the adjustment power k* as fixed, although it "
                "was chosen from the data.",
            )
        if self._computed().sparse:
            yield Note(
                "sandwich-rough-intercept",
                "The sandwich standard errors of the intercept and of predictions are imprecise, "
                "because the positives have few distinct scores near the decision boundary. For "
                "those standard errors, use cov_type='bootstrap'.",
            )

    def record(self) -> Record:
        matrix, sparse = self._computed()
        return Record(
            self.kind,
            estimates=self.estimates,
            matrix=matrix,
            sparse=sparse,
            searched=self._searched,
        )

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        done = partial(_Computed, record.array("matrix", (size, size)), record.flag("sparse"))
        return cls(record.array("estimates", (size,)), done, record.flag("searched"))

    def _computed(self) -> _Computed:
        return self._memo.get("computed", self._compute_once)


class _Boundary(NamedTuple):
    """The positives around a threshold on their out-of-sample scores."""

    #: (rows,): what one observation of each row adds to the share under the threshold.
    rate_influence: Array
    #: The sparsity (the inverse density of the scores) there, and the mean row, (coefficients,).
    sparsity: float
    mean_row: Array
    n_scores: int


def _compute(estimate: PointFit) -> _Computed:
    """Return the sandwich covariance, with the influence of any calibration on the intercept."""
    task = estimate.task
    sample = task.sample
    choice = estimate.choice
    risks = observed_risks(task)

    @cache
    def fit_at(k: float) -> Solution:
        return task.solved.get(k) or check(risks.at(k), estimate.coef_at(k))

    def influences_at(k: float) -> tuple[Array, float]:
        fit = fit_at(k)
        influences = _influences(task, fit)
        if not isinstance(task.method, CorrectedPbN):
            return influences, 1.0
        return influences, _inflation_factor(sample, fit, influences)

    def boundary_at(k: float, shift: float) -> _Boundary:
        held_out = choice.path[task.settings.path.index(k)].held_out
        assert held_out is not None
        return _boundary(sample.validation or sample, held_out, -shift)

    influences, inflation = influences_at(estimate.k)
    if choice.path[0].intercept_shift is not None:
        influences[:, 0] = _shifted_intercept_influence(estimate, influences)
    of_reference = _reference_influences(task, fit_at(estimate.k))
    if not is_intercept_calibrated(estimate):
        matrix = inflation * covariance(sample, influences) + of_reference.T @ of_reference
        return _Computed(matrix, sparse=False)

    # The intercept is minus the φ quantile of the positives' scores without it. That quantile
    # varies with the slopes, with the positives that were drawn, and with any estimated φ.
    target_slope = _slope_of_target(estimate)
    boundary = boundary_at(estimate.k, choice.shift[0])
    intercept = -influences[:, 1:] @ boundary.mean_row[1:]
    rate_influence = boundary.rate_influence
    if target_slope:
        at_one = boundary_at(1.0, 0.0)
        rate_influence = rate_influence - target_slope * at_one.rate_influence
        if at_one.sparsity:
            factor = target_slope * boundary.sparsity / at_one.sparsity
            intercept += factor * (influences_at(1.0)[0] @ at_one.mean_row)
    drawn = boundary.sparsity * by_unit(sample.validation or sample, rate_influence)
    influences[:, 0] = intercept if sample.validation else intercept + drawn
    of_reference[:, 0] = -of_reference[:, 1:] @ boundary.mean_row[1:]
    matrix = inflation * covariance(sample, influences) + of_reference.T @ of_reference
    if sample.validation:
        matrix[0, 0] += variance(sample.validation, drawn)
    return _Computed(matrix, boundary.n_scores < _FEW_SCORES)


def _influences(task: Task, fit: Solution) -> Array:
    by_row = None
    if isinstance(task.method, MarginsPbN):
        by_row = task.method.raking_influence(task.sample.x, fit.local.slope[0])
    return influence(task.sample, fit, task.method.stratified, _through_share(task, fit), by_row)


def _reference_influences(task: Task, fit: Solution) -> Array:
    """Return (axes, coefficients): the changes by each independent axis of the margins' noise."""
    effects = task.method.reference_effects() if isinstance(task.method, MarginsPbN) else None
    if effects is None:
        return np.zeros((0, task.sample.x.shape[1]))
    return -(effects.T * fit.local.slope[0]) @ task.sample.x @ fit.inverse_hessian[0]


def variance_inflation(task: Task, fit: Solution) -> float:
    """Return the factor by which a fit's covariance is inflated to allow for its own noise."""
    return _inflation_factor(task.sample, fit, _influences(task, fit))


def is_intercept_calibrated(estimate: PointFit) -> bool:
    """Return whether a quantile of the positives' scores sets the intercept, and not the risk."""
    if not estimate.task.settings.calibrate or estimate.task.settings.waives_floor:
        return False
    return estimate.k != 1 or _slope_of_target(estimate) != 1


def through_calibration(estimate: PointFit, cov: Array) -> Array:
    """Return the covariance of the calibrated coefficients, from that before calibration.

    The intercept varies with the slopes and, independently, with the positives that were drawn.
    """
    if not is_intercept_calibrated(estimate):
        return cov
    choice = estimate.choice
    held_out = choice.path[choice.best[0]].held_out
    assert held_out is not None
    positives = estimate.task.sample.validation or estimate.task.sample
    boundary = _boundary(positives, held_out, -choice.shift[0])
    jacobian = np.eye(len(cov))
    jacobian[0] = np.append(0, -boundary.mean_row[1:])
    cov = jacobian @ cov @ jacobian.T
    observed = variance(positives, by_unit(positives, boundary.rate_influence))
    binomial = choice.phi[0] * (1 - choice.phi[0]) / positives.effective_sizes[POSITIVE]
    cov[0, 0] += boundary.sparsity**2 * max(observed, binomial)
    return cov


def _shifted_intercept_influence(estimate: PointFit, influences: Array) -> Array:
    """Return each unit's influence on an intercept that sets the mean probability to the prior."""
    sample = estimate.task.sample
    population = estimate.task.method.population(sample.counts(), None, estimate.k)[0]
    score = Matrix(sample.x, sample.offset).score(estimate.coef_at(estimate.k))[0]
    probability = expit(score + estimate.choice.shift[0])
    derivative = (population * probability * (1 - probability)) @ sample.x
    deviation = probability - population @ probability
    drawn = by_unit(sample, population / sample.freq_weights * deviation)
    return -(influences[:, 1:] @ derivative[1:] + drawn) / derivative[0]


def _through_share(task: Task, fit: Solution) -> Array | None:
    """Return (roles, coefficients): how an observation's label changes the PU loss's gradient.

    It does so through the labelled share. With fixed sizes, centring by role already allows for it.
    """
    sample = task.sample
    score = Matrix(sample.x, sample.offset).score(fit.coef)
    if not isinstance(task.method, PU) or task.method.stratified:
        return None
    effects = task.method.share_effects(sample.counts(), score)
    n = sample.freq_weights.sum()
    derivative = (effects.cross_derivative[0] * sample.total_weights / n) @ sample.x
    is_labelled = np.arange(len(sample.sizes)) == POSITIVE
    return np.outer((is_labelled - sample.totals[POSITIVE] / n) / n, derivative)


def _inflation_factor(sample: Sample, fit: Solution, influences: Array) -> float:
    """Return the variance inflation, from each unit's influence on the coefficients.

    Weights or clusters can leave much to a few units, and a sample that lacks those has both
    steep slopes and a small sandwich. So the variance is that of Student's t, with Satterthwaite's
    degrees of freedom for the steepness: the regression of a change in the scores on the scores.
    """
    curvature = fit.local.curvature[0]
    score = sample.x @ fit.coef[0]
    score -= curvature @ score / curvature.sum()
    df = max(satterthwaite_df(sample, influences @ ((curvature * score) @ sample.x)), _MIN_DF)
    return df / (df - 2)


def _slope_of_target(estimate: PointFit) -> float:
    """Return the derivative of the target φ in the false-negative rate at k = 1; 0 if fixed."""
    settings = estimate.task.settings
    if 1.0 not in settings.path:
        return 0.0
    rate = estimate.choice.path_fnr[0, settings.path.index(1.0)]
    low, high = target_fnr(settings, rate + np.array([0, _RATE_STEP]))
    return round(float(high - low) / _RATE_STEP, 3)


def _boundary(sample: Sample, held_out: HeldOutScores, threshold: float) -> _Boundary:
    """Describe the positives in a window around the threshold, of Hall and Sheather's width."""
    assert held_out.rows is not None
    scores = held_out.scores[0]
    times = held_out.counts[0]
    missed = scores < threshold
    rate = times @ missed / times.sum()
    rate_influence = np.zeros(len(sample.x))
    rate_influence[held_out.rows] = (missed - rate) / times.sum()
    if sample.sampling_weights is not None:
        rate_influence *= sample.sampling_weights

    n = sample.effective_sizes[POSITIVE]
    level = np.clip(rate, 1 / (n + 1), n / (n + 1))
    z = ndtri(level)
    shape = 1.5 * np.exp(-(z**2)) / (2 * np.pi) / (2 * z**2 + 1)
    half = min((ndtri(0.975) ** 2 * shape / n) ** (1 / 3), _MAX_TAIL_SHARE * min(level, 1 - level))
    order = np.argsort(scores)
    ranks = np.searchsorted(np.cumsum(shares(times[order])), [level - half, level + half])
    low, high = scores[order[ranks]]
    inside = (scores >= low) & (scores <= high)
    mean_row = shares(times[inside]) @ sample.x[held_out.rows[inside]]
    n_scores = len(np.unique(scores[inside].round(6)))
    return _Boundary(rate_influence, float(high - low) / (2 * half), mean_row, n_scores)
