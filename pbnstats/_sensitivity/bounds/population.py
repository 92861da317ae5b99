"""The population's logistic regression, for a given density of the unobserved negatives.

u is the density ratio of the unobserved to the observed negatives, and has mean 1 over the observed
ones. If a is the share of all negatives that are observable, an observed negative has the weight a
+ (1 - a) u in the regression weighted by the prior.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, stdtrit

from ..._frame.sample import OTHER, POSITIVE, Array, Sample, shares
from ..._inference import identifiability
from ..._inference.sandwich import influence
from ..._inference.units import by_unit, satterthwaite_df, variance
from ..._optimize.losses import LOSSES
from ..._optimize.matrix import Matrix, slices
from ..._optimize.risk import Evaluation, Risk
from ..._optimize.solvers import Solution, newton, refine
from ..._optimize.workspace import BATCH

#: A ridge too small to change any digit. Any positive ridge tells `refine` that a minimum exists.
_NOMINAL_RIDGE = 1e-30
#: Under separation, a ridge of this times the label's variance keeps the coefficients finite.
_SEPARATION_RIDGE = 1e-9
#: An estimate is taken as infinite if that ridge accounts for over this share of its precision.
_MAX_RIDGE_SHARE = 1e-3
#: An ascent stops when the predicted gain is under this, in standard errors of a single
#: observation.
_TOLERANCE = 1e-6
_MAX_ITERATIONS = 100
#: The longest step takes u to 1/Γ or Γ, unless a row's influence is this near the threshold.
_NEAR_THRESHOLD = 1e-5
#: The number of restarts is limited so that their batch has at most about this many entries.
_MAX_RESTART_ENTRIES = 2**15
#: Slack in a sum of shares, so that rounding does not decide which row is at the threshold.
_TIE_TOLERANCE = 1e-9


class StandardErrors(NamedTuple):
    """Standard errors, and Satterthwaite's degrees of freedom for each."""

    value: Array
    df: Array

    def half_width(self, alpha: float) -> Array:
        """Return the half-width of the t interval at the level 1 - `alpha`."""
        return stdtrit(self.df, 1 - alpha / 2) * self.value


class PopulationModel:
    """The population's logistic regression, as a function of the density ratio u.

    `observed_share` is a, `alpha` is the ridge penalty or 0, and each `u` is (samples, negatives).
    Duplicate rows are merged, so that results depend on neither row order nor repetition.
    """

    def __init__(self, sample: Sample, prior: float, observed_share: float, alpha: float) -> None:
        # 1. Merge duplicate rows. Sorting puts the positives first.
        self._sample = sample
        offset = np.zeros(len(sample.x)) if sample.offset is None else sample.offset
        rows = np.column_stack([sample.role, offset, sample.x])
        _, first, unique_rows = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        self._unique_index = unique_rows.ravel()
        total_weights = np.bincount(self._unique_index, sample.total_weights)
        self._weight_fraction = sample.total_weights / total_weights[self._unique_index]
        role = sample.role[first]
        self.matrix = Matrix(sample.x, sample.offset)[first]
        self._negative = slice(np.count_nonzero(role == POSITIVE), None)
        self.negatives = self.matrix[self._negative]

        # 2. Weight the rows by the prior.
        self._w_pos = prior * shares(total_weights[None], role == POSITIVE)
        self._w_neg = (1 - prior) * shares(total_weights[None], role == OTHER)
        #: (negatives,): each row's share of the negatives, and its weight in the risk per unit of
        #: u.
        self.share = shares(total_weights[self._negative])
        self.unseen = (1 - prior) * (1 - observed_share) * self.share
        #: u = 1: the unobserved negatives are distributed as the observed ones.
        self.uniform = np.ones((1, len(self.share)))

        # 3. Fit. Every row keeps a positive weight, so separation holds for all u or for none.
        zero = np.zeros((1, sample.x.shape[1]))
        self._ridge = zero
        self._separation_ridge = _SEPARATION_RIDGE * prior * (1 - prior)
        self._unpenalised = identifiability.minimum_near(self.risk(self.uniform), zero)
        self._separates = not self._unpenalised.converged[0]
        self._ridge = zero + (self._separation_ridge if self._separates else _NOMINAL_RIDGE)
        if self._separates:
            self._unpenalised = self._fit_baseline(zero)
        #: The fit at u = 1, which is Γ = 1.
        self.baseline = self._unpenalised
        if alpha:
            self._ridge = zero + alpha
            self._ridge[0, : int(sample.intercept)] = 0.0
            self.baseline = self._fit_baseline(zero)

    def risk(self, u: Array) -> Risk:
        """Return the penalised logistic risk for each u of a batch."""
        w_neg = np.repeat(self._w_neg, len(u), axis=0)
        w_neg[:, self._negative] += self.unseen * (u - 1)
        w_pos = np.broadcast_to(self._w_pos, w_neg.shape)
        ridge = np.repeat(self._ridge, len(u), axis=0)
        return Risk(self.matrix, LOSSES["logistic"], w_pos, w_neg, ridge)

    def separated(self, directions: Array) -> Array:
        """Return which linear combinations of the coefficients separation makes infinite."""
        if not self._separates:
            return np.zeros(len(directions), dtype=bool)
        is_complete = ((self.matrix.score(self._unpenalised.coef) > 0) == (self._w_pos > 0)).all()
        solved = directions @ self._unpenalised.inverse_hessian[0]
        ridge_share = (
            self._separation_ridge * (solved**2).sum(axis=1) / (solved * directions).sum(axis=1)
        )
        return (ridge_share > _MAX_RIDGE_SHARE) | is_complete

    def by_row(self, fit: Solution, index: int = 0) -> Solution:
        """Return one fit of a batch, with its derivatives expanded to the unmerged rows."""
        one = slice(index, index + 1)
        value, gradient, slope, curvature, *_ = fit.local
        slope = slope[one, self._unique_index] * self._weight_fraction
        curvature = curvature[one, self._unique_index] * self._weight_fraction
        local = Evaluation(value[one], gradient[one], slope, curvature)
        return Solution(fit.coef[one], fit.converged[one], local, fit.inverse_hessian[one])

    def std_errors(
        self, directions: Array, u: Array, coef: Array, threshold: Array
    ) -> StandardErrors:
        """Return the standard error of each maximum of `directions @ coef`, attained at `u`.

        At a maximum, a small change in u acts only through the constraint on its mean, whose
        Lagrange multiplier is the `threshold` on the rows' influence. So an observation's influence
        is that at fixed weights, less the threshold times its contribution to the mean of u.
        """
        sample = self._sample
        risk = self.risk(u)
        local = risk.at(coef, value=False)
        fits = Solution(coef, np.ones(len(u), bool), local, np.linalg.inv(risk.hessian(local)))
        per_observation = self._weight_fraction / sample.freq_weights
        added = (risk.w_neg - self._w_neg)[:, self._unique_index] * per_observation
        variances, df = np.empty((2, len(u)))
        for j, direction in enumerate(directions):
            influences = influence(sample, self.by_row(fits, j), stratified=True) @ direction
            influences -= threshold[j] * by_unit(sample, added[j])
            variances[j], df[j] = variance(sample, influences), satterthwaite_df(sample, influences)
        return StandardErrors(np.sqrt(np.maximum(variances, np.finfo(float).tiny)), df)

    def _fit_baseline(self, start: Array) -> Solution:
        risk = self.risk(self.uniform)
        return refine(risk, newton(risk, start))


# The maximum of a combination of the coefficients, over u in [1/Γ, Γ].
#
# Γ is called `ratio`. To first order, the maximum gives
# u = Γ to the share 1 / (1 + Γ) of the negatives with the most influence, and 1/Γ to the rest. But
# the influence changes with u, so iterating that assignment can cycle, and the maximizer may have
# rows in between. The algorithm is therefore projected gradient ascent with Barzilai-Borwein step
# sizes, whose longest step is that assignment.
#
# `directions`, (samples, coefficients), holds the weights of one linear combination per problem.
# The objective is that combination of the fitted coefficients.


class Iterates(NamedTuple):
    """A batch of density ratios u, and the population's regression at each."""

    #: (samples, negatives)
    u: Array
    #: (samples, coefficients), and (samples, coefficients, coefficients).
    coef: Array
    inverse_hessian: Array

    @classmethod
    def at_baseline(cls, population: PopulationModel, count: int) -> Self:
        """Return `count` copies of the fit at u = 1."""
        baseline = population.baseline
        single = cls(population.uniform, baseline.coef, baseline.inverse_hessian)
        return single.take(np.zeros(count, int))

    def refitted(self, population: PopulationModel, u: Array) -> Self:
        """Return the fits at a new `u`. The first Newton step reuses the current Hessian."""
        negatives = population.negatives
        gradient = (
            (u - self.u) * population.unseen * expit(negatives.score(self.coef)) @ negatives.x
        )
        start = self.coef - np.einsum("bij,bj->bi", self.inverse_hessian, gradient)
        fit = refine(population.risk(u), start)
        return type(self)(u, fit.coef, fit.inverse_hessian)

    def take(self, index: Array | slice) -> Self:
        """Return the iterates at `index`: a view for a slice, and a copy for an array."""
        return type(self)(*(values[index] for values in self))

    def put(self, index: Array | slice, others: Iterates) -> None:
        """Overwrite the iterates at `index`."""
        for values, new in zip(self, others, strict=True):
            values[index] = new

    def objectives(self, directions: Array) -> Array:
        """Return (samples,): each iterate's linear combination of its coefficients."""
        return (self.coef * directions).sum(axis=1)


def maximize(
    population: PopulationModel, directions: Array, ratio: float, start: Iterates, wanted: Array
) -> Iterates:
    """Return the best maximizer found for each direction. Only the indices `wanted` are updated.

    The problem is not concave, so after an ascent from `start`, each direction is restarted from
    the most promising maximizers of the other directions.
    """
    count = len(directions)
    maximizers = start.take(np.arange(count))
    ratios = np.full(len(wanted), ratio)
    maximizers.put(wanted, ascend(population, directions[wanted], ratios, start.take(wanted)))
    cross_objectives = directions @ maximizers.coef.T
    is_beaten = cross_objectives > np.diag(cross_objectives)[:, None]
    np.fill_diagonal(cross_objectives, -np.inf)
    restarts = min(_MAX_RESTART_ENTRIES // (count * len(population.matrix.x)), count - 1)
    ranks = np.argsort(np.argsort(-cross_objectives, axis=1, kind="stable"), axis=1)
    is_tried = (ranks < restarts) | (is_beaten & (ranks == 0))
    own, other = np.nonzero(is_tried & np.isin(np.arange(count), wanted)[:, None])
    restarted = ascend(
        population, directions[own], np.full(len(own), ratio), maximizers.take(other)
    )
    objectives = restarted.objectives(directions[own])
    for j in np.unique(own):
        best = np.argmax(np.where(own == j, objectives, -np.inf))
        if objectives[best] > directions[j] @ maximizers.coef[j]:
            maximizers.put(np.array([j]), restarted.take(np.array([best])))
    return maximizers


def ascend(
    population: PopulationModel, directions: Array, ratios: Array, start: Iterates
) -> Iterates:
    """Return the local maximizer reached from each `start`, whose u must lie in [1/Γ, Γ]."""
    points = start.take(np.arange(len(ratios)))
    for batch in _batches(population, len(ratios)):
        _ascend_in_place(population, directions[batch], ratios[batch], points.take(batch))
    return points


def projected(population: PopulationModel, points: Iterates, ratios: Array) -> Iterates:
    """Return the iterates refitted with u projected onto the feasible set for each Γ."""
    return points.refitted(population, _project(points.u, population.share, ratios))


def standard_errors_at(
    population: PopulationModel, directions: Array, ratios: Array, maximizers: Iterates
) -> StandardErrors:
    """Return the standard error of each bound: of the objective at each of the `maximizers`."""
    result = np.empty((2, len(ratios)))
    for batch in _batches(population, len(ratios)):
        points = maximizers.take(batch)
        influence = _influence(population, directions[batch], points)
        threshold = _threshold(influence, population.share, ratios[batch])
        result[:, batch] = population.std_errors(
            directions[batch], points.u, points.coef, threshold
        )
    return StandardErrors(*result)


def _batches(population: PopulationModel, count: int) -> list[slice]:
    return list(slices(count, BATCH // len(population.matrix.x)))


def _ascend_in_place(
    population: PopulationModel, directions: Array, ratios: Array, points: Iterates
) -> None:
    """Run projected gradient ascent on the `points`, accepting only steps that gain."""
    variances = (directions @ population.baseline.inverse_hessian[0] * directions).sum(axis=1)
    scale = np.sqrt(variances)
    max_step = ratios / (_NEAR_THRESHOLD * scale)
    steps = max_step.copy()
    active = np.arange(len(ratios))
    for _ in range(_MAX_ITERATIONS):
        # 1. Take a gradient step in u, and project it onto the feasible set.
        current = points.take(active)
        influence = _influence(population, directions[active], current)
        u = _project(current.u + steps[active, None] * influence, population.share, ratios[active])
        change = u - current.u
        predicted_gain = (change * influence) @ population.unseen
        squared_norm = change**2 @ population.unseen

        # 2. Refit the problems whose predicted gain is over the tolerance.
        continues = predicted_gain > _TOLERANCE * scale[active]
        if not continues.any():
            return
        active = active[continues]
        current = current.take(continues)
        candidate = current.refitted(population, u[continues])
        gain = candidate.objectives(directions[active]) - current.objectives(directions[active])
        points.put(active[gain > 0], candidate.take(gain > 0))

        # 3. The shortfall from the predicted gain estimates the curvature, which sets the next step
        # size. A rejected step at least halves it.
        shortfall = predicted_gain[continues] - gain
        steps[active] = 1 / np.maximum(
            2 * shortfall / squared_norm[continues], 1 / max_step[active]
        )


def _influence(population: PopulationModel, directions: Array, points: Iterates) -> Array:
    """Return (samples, negatives): the derivative of each objective in each negative's weight."""
    solved = np.einsum("bij,bj->bi", points.inverse_hessian, directions)
    return -expit(population.negatives.score(points.coef)) * (solved @ population.negatives.x.T)


def _project(values: Array, share: Array, ratios: Array) -> Array:
    """Project `values` onto the u with mean 1 in [1/Γ, Γ], by adding a constant and clipping.

    The mean is piecewise linear in the constant, with a knot wherever a row meets either limit.
    """
    low = 1 / ratios[:, None]
    high = ratios[:, None]
    knots = np.hstack([low - values, high - values])
    order = np.argsort(knots, axis=1)
    knots = np.take_along_axis(knots, order, axis=1)
    slopes = np.cumsum(np.concatenate([share, -share])[order], axis=1)
    means = np.cumsum(np.hstack([low, slopes[:, :-1] * np.diff(knots, axis=1)]), axis=1)
    constants = [[np.interp(1.0, *curve)] for curve in zip(means, knots, strict=True)]
    return np.clip(values + constants, low, high)


def _threshold(influence: Array, share: Array, ratios: Array) -> Array:
    """Return (samples,): the upper 1 / (1 + Γ) quantile of the negatives' influence."""
    order = np.argsort(-influence, axis=1)
    above = np.cumsum(share[order], axis=1) < 1 / (1 + ratios[:, None]) - _TIE_TOLERANCE
    samples = np.arange(len(ratios))
    return influence[samples, order[samples, above.sum(axis=1)]]
