"""The class prior, as the share of the positives' distribution in the unlabeled rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._core.basis import Basis
from .._core.folds import fold_shares, leave_out
from .._core.losses import LOSSES
from .._core.matrix import Matrix
from .._core.risk import Risk
from .._core.sample import Array, Sample, shares
from .._core.solvers import newton

#: Ridge penalties to try for the scores, times the number of observations.
_PENALTIES = (1.0, 0.1, 0.01)
#: Garg's settings for the confidence bound: its level δ, and the margin γ.
_DELTA, _GAMMA = 0.1, 0.01
#: No risk is defined at a prior of 0 or 1, so estimates stay this far inside.
MARGIN = 0.005


@dataclass(frozen=True)
class EstimatedPrior:
    """Best-bin estimation (Garg et al. 2021) on cross-fitted scores of P against U.

    Where only positives lie, U's share of rows over P's is the share of positives in U; elsewhere
    it is larger. So take that ratio in the top bin of scores whose upper confidence bound is least.
    """

    #: Whether P was taken out of U, and must be counted back in.
    single: bool
    #: For each place in the order of falling score: its row, and the fraction of that row's count.
    rows: Array
    fraction: Array
    is_positive: Array
    #: The places after which a bin may end.
    ends: Array

    @classmethod
    def learn(cls, sample: Sample, single: bool) -> EstimatedPrior:
        """Score the positives against the sample's last group."""
        used = np.flatnonzero(sample.positive | (sample.role == sample.role.max()))
        x, positive, weights = sample.x[used], sample.positive[used], sample.weights[used]
        folds = fold_shares(x, positive, weights)
        scores = _cross_fitted(x, positive, weights, folds)
        fold, row = np.nonzero(folds)
        order = np.argsort(-scores[fold, row], kind="stable")
        fold, row = fold[order], row[order]
        ends = np.flatnonzero(np.diff(scores[fold, row], append=-np.inf) < -1e-9)
        return cls(single, used[row], folds[fold, row], positive[row], ends)

    def __call__(self, counts: Array) -> Array:
        """Return the prior for each row of `counts`, with the scores as they were learnt."""
        placed = counts[:, self.rows] * self.fraction
        in_p, in_u = (
            np.cumsum(placed * group, axis=1)[:, self.ends]
            for group in (self.is_positive, ~self.is_positive)
        )
        n_p, n_u = in_p[:, -1:], in_u[:, -1:]
        top_p, top_u = np.maximum(in_p / n_p, 1e-300), in_u / n_u
        slack = (1 + _GAMMA) * np.sqrt(np.log(4 / _DELTA) / 2) * (n_p**-0.5 + n_u**-0.5)
        best = np.argmin((top_u + slack) / top_p, axis=1)[:, None]
        prior = np.take_along_axis(top_u / top_p, best, axis=1)
        if self.single:
            prior = (n_p + prior * n_u) / (n_p + n_u)
        return np.clip(prior[:, 0], MARGIN, 1 - MARGIN)


def _cross_fitted(x: Array, positive: Array, weights: Array, folds: Array) -> Array:
    """Return each fold's kernel logistic scores, at the penalty with the least held-out loss."""
    matrix, loss = Matrix(Basis.learn(x, weights)(x)), LOSSES["logistic"]
    rest = leave_out(weights[None], weights * folds, positive)
    sides = shares(rest, positive) / 2, shares(rest, ~positive) / 2
    held = shares(weights, positive) * folds, shares(weights, ~positive) * folds
    coef, tried = np.zeros((len(folds), matrix.x.shape[1])), []
    for strength in _PENALTIES:
        penalty = np.full_like(coef, strength / weights.sum())
        penalty[:, 0] = 0.0
        coef = newton(Risk(matrix, loss, *sides, penalty), coef)
        tried.append(coef @ matrix.x.T)
    return min(tried, key=lambda scores: loss.weighted(scores, *held)[0].sum())
