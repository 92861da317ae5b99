"""The population's logistic regression, for any density of the unseen negatives.

Let u be their density over that of the seen negatives, and a the share of all negatives that are
of the seen kind. A seen negative then stands for a + (1 - a) u negatives, and u has mean 1.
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

#: A ridge that changes no digit. With any at all, `refine` takes it that there is a minimum.
_NOMINAL_RIDGE = 1e-30
#: Where the groups separate, a ridge of this times the label's variance keeps the fit finite.
_SEPARATION_RIDGE = 1e-9
#: An estimate has no finite value if that ridge accounts for this share of its precision.
_MAX_RIDGE_SHARE = 1e-3


class StandardErrors(NamedTuple):
    """Standard errors, and Satterthwaite's degrees of freedom for each."""

    value: Array
    df: Array

    def half_width(self, alpha: float) -> Array:
        """Return how far an interval of level 1 - `alpha` reaches."""
        return stdtrit(self.df, 1 - alpha / 2) * self.value


class PopulationModel:
    """`seen` is a, and `alpha` any ridge. Each `u` is (samples, negatives).

    Equal rows are one row here, so that neither their order nor their repetition has any effect.
    """

    def __init__(self, sample: Sample, prior: float, observed_share: float, alpha: float) -> None:
        # 1. Merge equal rows. Sorting puts the positives first.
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

        # 2. Weight them.
        self._w_pos = prior * shares(total_weights[None], role == POSITIVE)
        self._w_neg = (1 - prior) * shares(total_weights[None], role == OTHER)
        #: (negatives,): each one's share of them, and its weight in the risk per unit of u.
        self.share = shares(total_weights[self._negative])
        self.unseen = (1 - prior) * (1 - observed_share) * self.share
        #: The u of unseen negatives that are like the seen ones.
        self.uniform = np.ones((1, len(self.share)))

        # 3. Fit. Every u leaves every row some weight, so the groups separate for all or for none.
        zero = np.zeros((1, sample.x.shape[1]))
        self._ridge = zero
        self._separation_ridge = _SEPARATION_RIDGE * prior * (1 - prior)
        self._unpenalised = identifiability.near(self.risk(self.uniform), zero)
        self._separates = not self._unpenalised.converged[0]
        self._ridge = zero + (self._separation_ridge if self._separates else _NOMINAL_RIDGE)
        if self._separates:
            self._unpenalised = self._fit_baseline(zero)
        #: The fit at `even`.
        self.baseline = self._unpenalised
        if alpha:
            self._ridge = zero + alpha
            self._ridge[0, : int(sample.intercept)] = 0.0
            self.baseline = self._fit_baseline(zero)

    def risk(self, u: Array) -> Risk:
        w_neg = np.repeat(self._w_neg, len(u), axis=0)
        w_neg[:, self._negative] += self.unseen * (u - 1)
        w_pos = np.broadcast_to(self._w_pos, w_neg.shape)
        ridge = np.repeat(self._ridge, len(u), axis=0)
        return Risk(self.matrix, LOSSES["logistic"], w_pos, w_neg, ridge)

    def separated(self, directions: Array) -> Array:
        """Return which of these combinations of coefficients only a penalty can keep finite."""
        if not self._separates:
            return np.zeros(len(directions), dtype=bool)
        is_complete = ((self.matrix.score(self._unpenalised.coef) > 0) == (self._w_pos > 0)).all()
        solved = directions @ self._unpenalised.inverse_hessian[0]
        ridge_share = (
            self._separation_ridge * (solved**2).sum(axis=1) / (solved * directions).sum(axis=1)
        )
        return (ridge_share > _MAX_RIDGE_SHARE) | is_complete

    def by_row(self, fit: Solution, index: int = 0) -> Solution:
        """Return one of a batch of fits, with its derivatives for each of the sample's rows."""
        one = slice(index, index + 1)
        value, gradient, slope, curvature, *_ = fit.local
        slope = slope[one, self._unique_index] * self._weight_fraction
        curvature = curvature[one, self._unique_index] * self._weight_fraction
        local = Evaluation(value[one], gradient[one], slope, curvature)
        return Solution(fit.coef[one], fit.converged[one], local, fit.inverse_hessian[one])

    def std_errors(
        self, directions: Array, u: Array, coef: Array, threshold: Array
    ) -> StandardErrors:
        """Return those of each sample's largest `directions @ coef`, which is reached at `u`.

        At a maximum, a small change of u has no effect but through the constraint on its mean,
        whose Lagrange multiplier is the `threshold` on the rows' influence. So an observation has
        its influence at fixed weights, less the threshold times what it adds to the mean of u.
        """
        sample = self._sample
        risk = self.risk(u)
        local = risk.at(coef, value=False)
        fits = Solution(coef, np.ones(len(u), bool), local, np.linalg.inv(risk.hessian(local)))
        added = (risk.w_neg - self._w_neg)[:, self._unique_index] * (
            self._weight_fraction / sample.freq_weights
        )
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
