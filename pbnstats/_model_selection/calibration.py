"""Calibrate scores: Platt scaling, shifts to the prior, and quantile mapping between fits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, logit

from .._frame.sample import Array, ReplicateWeights, moments, shares
from .._io.record import Record
from .._methods.base import Method
from .._optimize.losses import Loss, Scale

#: The penalty, in units of log-likelihood, on the slopes' distance from their starting shares.
_SHRINKAGE = 3.0
#: The ridge penalty on standardised scores' slopes, in the same units. It only keeps them finite.
RIDGE = 0.03
#: The range in which the logarithm of a single slope is sought.
_LOG_SLOPES = (-5.0, 5.0)
#: The slopes start with this sum.
_INITIAL_SUM = 2.0
#: A score with a smaller standard deviation than this is constant.
_CONSTANT = 1e-9
#: Scores that agree to this many decimals are tied.
_DECIMALS = 9


@dataclass(frozen=True)
class Calibrator:
    """Platt scaling of one or more scores: log-odds = intercept + standardised scores @ slopes.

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
        """Return the calibrator that averages the standardised scores, from which `fit` starts."""
        centre, std = moments(scores, weights)
        slopes = shares(np.ones(len(centre)) if score_weights is None else score_weights)
        return cls(centre, np.where(std > _CONSTANT, std, np.inf), slopes, 0.0)

    def fit(
        self, scores: Array, loss: Loss, w_pos: Array, w_neg: Array, ridge: float
    ) -> tuple[Self, float]:
        """Return the calibrator that minimises the penalised `loss`, and minus that minimum.

        The scores must be out of sample, and the weights on the scale of counts of observations.
        The slopes are shrunk towards their current proportions. `ridge` penalises their sum, which
        keeps it finite under separation.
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
        """Shift the intercept so that the mean probability is the prior. `population` sums to 1."""
        return replace(
            self, intercept=self.intercept + shift_to_prior(self(scores), population, prior)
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


def fit_scale(scores: Array, loss: Loss, w_pos: Array, w_neg: Array, counts: Array) -> Scale:
    """Return the factor that best turns `scores` into log-odds: temperature scaling.

    It keeps each score's sign, and so its class. `loss` is the logistic loss or a likelihood, and
    the weights are on the scale of `counts`, each row's number of observations.
    """
    from scipy.optimize import minimize_scalar

    size = np.sqrt(np.average(scores**2, weights=w_pos + w_neg)) or 1.0

    def objective(log_slope: float) -> float:
        slope = np.exp(log_slope)
        values = loss.weighted(slope / size * scores, w_pos, w_neg)[0]
        return float(values.sum() + RIDGE * slope**2 / 2)

    slope = np.exp(minimize_scalar(objective, bounds=_LOG_SLOPES, options={"xatol": 1e-9}).x)
    log_odds = slope / size * scores
    gradients = loss.derivatives(log_odds, w_pos, w_neg)[0] * log_odds
    information = loss.information(log_odds, w_pos, w_neg) @ log_odds**2 + RIDGE * slope**2
    return Scale(float(slope / size), float(np.sqrt(gradients**2 @ (1 / counts)) / information))


def shifts_to_prior(method: Method, counts: ReplicateWeights, scores: Array) -> Array:
    """Return (samples,): the intercept shifts that make the mean probability equal the prior.

    The PU likelihood is nearly flat in the scores of rows that are almost certainly positive. A
    penalty therefore lowers their probabilities at little cost, and the fitted intercept does not
    make up for it. `scores` is (samples, rows).
    """
    priors = method.pi(counts)
    assert priors is not None
    samples = zip(scores, method.population(counts, None, 1.0), priors[:, 0], strict=True)
    return np.array([shift_to_prior(*sample) for sample in samples])


def shift_to_prior(scores: Array, population: Array, prior: float) -> float:
    """Return the shift of the log-odds `scores` that makes their mean probability the prior."""
    from scipy.optimize import brentq

    low = logit(prior) - scores.max() - 1
    high = logit(prior) - scores.min() + 1
    return brentq(lambda shift: population @ expit(scores + shift) - prior, low, high)


def on_final_scale(fold_scores: Array, final_scores: Array, fitted: Array, held: Array) -> Array:
    """Map a fold model's scores to the scale of the final model, by matching quantiles.

    A threshold is set on held-out scores, and then applied to the final model. But a tree's leaf
    value or a tuned penalty differs a little in each fold, so the threshold could separate scores
    that the final model ties. A held-out score therefore keeps only its rank among the positives
    that its fold model was fitted to.

    All arrays are (positives,). `fitted` and `held` are each positive's weight in the fold model's
    training rows, and in the held-out fold.
    """
    # 1. Find the distinct scores of the training positives, and the range of ranks of each.
    fold_scores = fold_scores.round(_DECIMALS)
    in_fit = np.flatnonzero(fitted)
    knots, which = np.unique(fold_scores[in_fit], return_inverse=True)
    widths = shares(np.bincount(which, fitted[in_fit]))
    starts = np.cumsum(widths) - widths

    order = in_fit[np.argsort(final_scores[in_fit])]
    reached = np.cumsum(shares(fitted[order]))

    def final_at(rank: Array) -> Array:
        return final_scores[order[np.minimum(np.searchsorted(reached, rank), len(order) - 1)]]

    # 2. Interpolate between those scores. A score under the lowest keeps its distance from it.
    scores = np.interp(fold_scores, knots, final_at(starts + widths / 2)) + np.minimum(
        fold_scores - knots[0], 0
    )

    # 3. Spread held-out rows that tie with training rows over the tied range of ranks, since the
    # final model may not tie them.
    tied = np.flatnonzero((held > 0) & np.isin(fold_scores, knots))
    pairs = np.column_stack([fold_scores, final_scores.round(_DECIMALS)])[tied]
    pairs, pair = np.unique(pairs, axis=0, return_inverse=True)  # keeps duplicates together
    weights = np.bincount(pair.ravel(), held[tied])
    knot = np.searchsorted(knots, pairs[:, 0])
    totals = np.bincount(knot, weights, len(knots))
    before = np.cumsum(weights) - weights / 2 - (np.cumsum(totals) - totals)[knot]
    scores[tied] = final_at(starts[knot] + widths[knot] * before / totals[knot])[pair.ravel()]
    return scores
