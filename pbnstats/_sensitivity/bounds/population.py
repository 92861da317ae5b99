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
_FAINT_RIDGE = 1e-9
#: An estimate has no finite value if that ridge accounts for this share of its precision.
_HELD_BY_RIDGE = 1e-3


class Errors(NamedTuple):
    """Standard errors, and Satterthwaite's degrees of freedom for each."""

    size: Array
    freedom: Array

    def margin(self, alpha: float) -> Array:
        """Return how far an interval of level 1 - `alpha` reaches."""
        return stdtrit(self.freedom, 1 - alpha / 2) * self.size


class Population:
    """`seen` is a, and `alpha` any ridge. Each `u` is (samples, negatives).

    Equal rows are one row here, so that neither their order nor their repetition has any effect.
    """

    def __init__(self, sample: Sample, prior: float, seen: float, alpha: float) -> None:
        # 1. Merge equal rows. Sorting puts the positives first.
        self._sample = sample
        offset = np.zeros(len(sample.x)) if sample.offset is None else sample.offset
        rows = np.column_stack([sample.role, offset, sample.x])
        _, first, unique_rows = np.unique(rows, axis=0, return_index=True, return_inverse=True)
        self._places = unique_rows.ravel()
        mass = np.bincount(self._places, sample.total_weights)
        self._part = sample.total_weights / mass[self._places]
        group = sample.role[first]
        self.matrix = Matrix(sample.x, sample.offset)[first]
        self._negative = slice(np.count_nonzero(group == POSITIVE), None)
        self.negatives = self.matrix[self._negative]

        # 2. Weight them.
        self._w_pos = prior * shares(mass[None], group == POSITIVE)
        self._w_neg = (1 - prior) * shares(mass[None], group == OTHER)
        #: (negatives,): each one's share of them, and its weight in the risk per unit of u.
        self.share = shares(mass[self._negative])
        self.unseen = (1 - prior) * (1 - seen) * self.share
        #: The u of unseen negatives that are like the seen ones.
        self.even = np.ones((1, len(self.share)))

        # 3. Fit. Every u leaves every row some weight, so the groups separate for all or for none.
        zero = np.zeros((1, sample.x.shape[1]))
        self._ridge = zero
        self._faint_ridge = _FAINT_RIDGE * prior * (1 - prior)
        self._bare = identifiability.near(self.risk(self.even), zero)
        self._separates = not self._bare.converged[0]
        self._ridge = zero + (self._faint_ridge if self._separates else _NOMINAL_RIDGE)
        if self._separates:
            self._bare = self._solved(zero)
        #: The fit at `even`.
        self.centre = self._bare
        if alpha:
            self._ridge = zero + alpha
            self._ridge[0, : int(sample.intercept)] = 0.0
            self.centre = self._solved(zero)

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
        is_split = ((self.matrix.score(self._bare.coef) > 0) == (self._w_pos > 0)).all()
        solved = directions @ self._bare.inverse_hessian[0]
        held = self._faint_ridge * (solved**2).sum(axis=1) / (solved * directions).sum(axis=1)
        return (held > _HELD_BY_RIDGE) | is_split

    def by_row(self, fit: Solution, which: int = 0) -> Solution:
        """Return one of a batch of fits, with its derivatives for each of the sample's rows."""
        one = slice(which, which + 1)
        value, gradient, slope, curvature, *_ = fit.local
        slope = slope[one, self._places] * self._part
        curvature = curvature[one, self._places] * self._part
        local = Evaluation(value[one], gradient[one], slope, curvature)
        return Solution(fit.coef[one], fit.converged[one], local, fit.inverse_hessian[one])

    def errors(self, directions: Array, u: Array, coef: Array, threshold: Array) -> Errors:
        """Return those of each sample's largest `directions @ coef`, which is reached at `u`.

        At a maximum, a small change of u has no effect but through the constraint on its mean,
        whose Lagrange multiplier is the `threshold` on the rows' influence. So an observation has
        its influence at fixed weights, less the threshold times what it adds to the mean of u.
        """
        sample = self._sample
        risk = self.risk(u)
        local = risk.at(coef, value=False)
        fits = Solution(coef, np.ones(len(u), bool), local, np.linalg.inv(risk.hessian(local)))
        added = (risk.w_neg - self._w_neg)[:, self._places] * (self._part / sample.freq_weights)
        weights = unit_weights(sample)
        squares = np.empty((len(u), len(weights)))
        for j, direction in enumerate(directions):
            moves = influence(sample, self.by_row(fits, j), stratified=True) @ direction
            squares[j] = (moves - threshold[j] * by_unit(sample, added[j])) ** 2
        variance = np.maximum(squares @ weights, np.finfo(float).tiny)
        unevenness = (squares / variance[:, None]) ** 2 @ weights
        return Errors(np.sqrt(variance), 2 / np.maximum(unevenness, np.finfo(float).eps))

    def _solved(self, start: Array) -> Solution:
        risk = self.risk(self.even)
        return refine(risk, newton(risk, start))
