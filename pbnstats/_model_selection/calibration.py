"""Calibration: from a classifier's scores to log-odds, and from a fold's scale to the fit's."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from .._frame.sample import Array, ReplicateWeights, moments, shares
from .._io.record import Record
from .._methods.base import Method
from .._optimize.losses import Loss

#: The penalty, in units of log-likelihood, on the slopes' distance from their starting shares.
_SHRINKAGE = 3.0
#: The slopes start with this sum.
_INITIAL_SUM = 2.0
#: A score with less spread than this is constant.
_CONSTANT = 1e-9
#: Scores that agree to this many decimals are tied.
_DECIMALS = 9


@dataclass(frozen=True)
class Calibrator:
    """Platt scaling of one or more scores: log-odds = `level` + standardised scores @ `slopes`.

    The arrays have an entry for each score. No slope is negative.
    """

    centre: Array
    scale: Array
    slopes: Array
    intercept: float

    def __call__(self, scores: Array) -> Array:
        """Return (rows,): the log-odds for `scores` of (rows, scores)."""
        return self.intercept + ((scores - self.centre) / self.scale * self.slopes).sum(axis=1)

    @classmethod
    def average(cls, scores: Array, weights: Array, score_weights: Array | None = None) -> Self:
        """Return a weighted mean of the standardised scores, from which `fit` starts."""
        centre, std = moments(scores, weights)
        slopes = shares(np.ones(len(centre)) if score_weights is None else score_weights)
        return cls(centre, np.where(std > _CONSTANT, std, np.inf), slopes, 0.0)

    def fit(
        self, scores: Array, loss: Loss, w_pos: Array, w_neg: Array, ridge: float
    ) -> tuple[Self, float]:
        """Return the calibrator with the least weighted `loss`, and minus that penalised loss.

        The scores must be out of sample, and the weights on the scale of counts of observations.
        The slopes are pulled towards the shares that they have now. `ridge` penalises their sum,
        which keeps it finite if the scores separate the classes.
        """
        from scipy.optimize import minimize

        z = (scores - self.centre) / self.scale

        def objective(params: Array) -> tuple[float, Array]:
            slopes = params[1:]
            values, derivatives, _ = loss.weighted(params[0] + z @ slopes, w_pos, w_neg)
            deviation = slopes - slopes.sum() * self.slopes
            penalty = (_SHRINKAGE * deviation @ deviation + ridge * slopes.sum() ** 2) / 2
            gradient = (
                derivatives @ z
                + _SHRINKAGE * (deviation - deviation @ self.slopes)
                + ridge * slopes.sum()
            )
            return values.sum() + penalty, np.append(derivatives.sum(), gradient)

        start = np.append(np.log(w_pos.sum() / w_neg.sum()), _INITIAL_SUM * self.slopes)
        bounds = [(None, None), *[(0, None)] * len(self.slopes)]
        best = minimize(objective, start, jac=True, bounds=bounds, tol=1e-12)
        slopes = np.where(np.isinf(self.scale), 0.0, best.x[1:])
        return replace(self, slopes=slopes, intercept=float(best.x[0])), -float(best.fun)

    def at_prior(self, scores: Array, population: Array, prior: float) -> Self:
        """Return the calibrator whose probabilities average the prior, by those rows' shares."""
        return replace(
            self, intercept=self.intercept + _shift_to_prior(self(scores), population, prior)
        )

    def record(self) -> Record:
        return Record(
            "link", centre=self.centre, scale=self.scale, slopes=self.slopes, level=self.intercept
        )

    @classmethod
    def from_record(cls, record: Record, n_scores: int) -> Self:
        shape = (n_scores,)
        scale = record.array("scale", shape, finite=False)
        record.require(bool((scale > 0).all()), "scale", "is not positive")
        slopes = record.array("slopes", shape)
        return cls(record.array("centre", shape), scale, slopes, record.number("level"))


def shifts_to_prior(method: Method, counts: ReplicateWeights, scores: Array) -> Array:
    """Return (samples,): the intercept shifts that make the probabilities average the prior.

    The PU likelihood hardly changes among rows that are nearly certain to be positive. So a penalty
    lowers their probabilities at little cost, and the intercept does not make up for it. `scores`
    is (samples, rows).
    """
    priors = method.pi(counts)
    assert priors is not None
    samples = zip(scores, method.population(counts, None, 1.0), priors[:, 0], strict=True)
    return np.array([_shift_to_prior(*sample) for sample in samples])


def _shift_to_prior(scores: Array, population: Array, prior: float) -> float:
    from scipy.optimize import brentq

    low = logit(prior) - scores.max() - 1
    high = logit(prior) - scores.min() + 1
    return brentq(lambda shift: population @ expit(scores + shift) - prior, low, high)


def on_final_scale(fold_scores: Array, final_scores: Array, fitted: Array, held: Array) -> Array:
    """Return the `own` scores of a fold's fit, mapped quantile by quantile to the `final` ones.

    A threshold is set on held-out scores, and then applied to another fit. But a leaf of a tree or
    a search's choice of penalty differs a little in each fold, so a threshold could part scores
    that the final fit ties. A held-out score therefore keeps only its rank among the positives that
    its fit saw.

    All are (positives,). `fitted` and `held` are how often each was in that fit, and was held out.
    """
    # 1. Find the distinct scores of the rows fitted, and the range of ranks that each has.
    fold_scores = fold_scores.round(_DECIMALS)
    in_fit = np.flatnonzero(fitted)
    knots, which = np.unique(fold_scores[in_fit], return_inverse=True)
    widths = shares(np.bincount(which, fitted[in_fit]))
    starts = np.cumsum(widths) - widths

    order = in_fit[np.argsort(final_scores[in_fit])]
    reached = np.cumsum(shares(fitted[order]))

    def final_at(rank: Array) -> Array:
        return final_scores[order[np.minimum(np.searchsorted(reached, rank), len(order) - 1)]]

    # 2. Interpolate between those. Under the lowest, a score keeps its distance from that.
    scores = np.interp(fold_scores, knots, final_at(starts + widths / 2)) + np.minimum(
        fold_scores - knots[0], 0
    )

    # 3. Held-out rows that tie with fitted ones spread over their ranks, which the final may part.
    tied = np.flatnonzero((held > 0) & np.isin(fold_scores, knots))
    pairs = np.column_stack([fold_scores, final_scores.round(_DECIMALS)])[tied]
    pairs, pair = np.unique(pairs, axis=0, return_inverse=True)  # so that copies stay together
    weights = np.bincount(pair.ravel(), held[tied])
    knot = np.searchsorted(knots, pairs[:, 0])
    totals = np.bincount(knot, weights, len(knots))
    before = np.cumsum(weights) - weights / 2 - (np.cumsum(totals) - totals)[knot]
    scores[tied] = final_at(starts[knot] + widths[knot] * before / totals[knot])[pair.ravel()]
    return scores
