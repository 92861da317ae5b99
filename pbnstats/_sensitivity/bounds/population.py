"""The population's logistic regression, for a given density of the unobserved negatives.

u is the density ratio of the unobserved to the observed negatives, and has mean 1 over the observed
ones. If a is the share of all negatives that are observable, an observed negative has the weight a
+ (1 - a) u in the regression weighted by the prior.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ..._frame.sample import OTHER, POSITIVE, Array, Sample, shares
from ..._inference import identifiability
from ..._inference.influence import by_unit, influence, unit_weights
from ..._optimize.losses import LOSSES
from ..._optimize.matrix import Matrix
from ..._optimize.risk import Evaluation, Risk
from ..._optimize.solvers import Solution, newton, refine

#: A ridge too small to change any digit. Any positive ridge tells `refine` that a minimum exists.
_NOMINAL_RIDGE = 1e-30
#: Under separation, a ridge of this times the label's variance keeps the coefficients finite.
_SEPARATION_RIDGE = 1e-9
#: An estimate is taken as infinite if that ridge accounts for over this share of its precision.
_MAX_RIDGE_SHARE = 1e-3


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
        weights = unit_weights(sample)
        squares = np.empty((len(u), len(weights)))
        for j, direction in enumerate(directions):
            influences = influence(sample, self.by_row(fits, j), stratified=True) @ direction
            squares[j] = (influences - threshold[j] * by_unit(sample, added[j])) ** 2
        variance = np.maximum(squares @ weights, np.finfo(float).tiny)
        concentration = (squares / variance[:, None]) ** 2 @ weights
        return StandardErrors(np.sqrt(variance), 2 / np.maximum(concentration, np.finfo(float).eps))

    def _fit_baseline(self, start: Array) -> Solution:
        risk = self.risk(self.uniform)
        return refine(risk, newton(risk, start))
