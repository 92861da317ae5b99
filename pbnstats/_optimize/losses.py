"""Losses of the margin z, each with its first two derivatives, and the PU likelihood."""

from __future__ import annotations

import copy
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from scipy.special import expit

from .._frame.sample import Array

#: A value, its slope (first derivative) and its curvature (second), all of one shape.
Derivatives: TypeAlias = tuple[Array, Array, Array]

#: Scores are cut to this before exp, which overflows just above 709.
MAX_EXPONENT = 700
#: A score whose probability is 1 to rounding; and the gain in log-likelihood that is significant at
#: 5% on one degree of freedom.
_CERTAIN_SCORE = 40.0
_SIGNIFICANT_GAIN = 1.92


class Scale(NamedTuple):
    """The factor that turns a fit's scores into log-odds, and its relative standard error."""

    factor: float
    error: float


class Loss:
    """A loss l(z): small when the margin z is large.

    A row with the score g has the margin g as a positive and -g as a negative. A row can count
    as both at once, so in place of a label it has two weights, and costs

        w_pos l(g) + w_neg l(-g).

    The methods differ in those weights, which lets them all share the losses and the solvers.
    Some methods give negative weights.

    Everything here is elementwise. Scores are usually (samples, rows), and the weights broadcast
    to their shape. A subclass needs only a `name` and `__call__`.
    """

    name: str
    convex = True
    #: Why Newton's method, and with it one-step leave-one-out, does not suit this loss.
    no_newton: str | None = None
    #: What the score estimates, when that is not the log-odds.
    scale_note: str | None = None
    #: Whether the score estimates only the likelier class, and no probability.
    gives_only_classes = False
    #: For a fit whose scores are not log-odds: the fitted scale that makes them so.
    scale: Scale | None = None

    def __call__(self, z: Array) -> Derivatives:
        """Return l(z), l'(z) and l''(z)."""
        raise NotImplementedError

    def __getitem__(self, which: Array | slice | int) -> Self:
        """Return the loss of some samples of a batch. Only `Likelihood` differs among samples."""
        return self

    def values(self, score: Array) -> tuple[Array, Array]:
        """Return l(g) and l(-g)."""
        return self(score)[0], self(-score)[0]

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        """Return w_pos l(g) + w_neg l(-g), and its derivatives in the score g."""
        pos_value, pos_slope, pos_curvature = self(score)
        neg_value, neg_slope, neg_curvature = self(-score)
        return (
            w_pos * pos_value + w_neg * neg_value,
            w_pos * pos_slope - w_neg * neg_slope,
            w_pos * pos_curvature + w_neg * neg_curvature,
        )

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        """Return the slope and curvature of `weighted`. A subclass may save the value's cost."""
        return self.weighted(score, w_pos, w_neg)[1:]

    def information(self, score: Array, w_pos: Array, w_neg: Array) -> Array:
        """Return the weighted curvature, or its expectation if it depends on the row's label."""
        return self.derivatives(score, w_pos, w_neg)[1]

    def probability(self, score: Array) -> Array:
        """Map scores to [0, 1], with a score of zero at one half."""
        if self.scale is None:
            return self._unscaled_probability(score)
        return expit(self.scale.factor * score)

    def scaled(self, scale: Scale) -> Self:
        """Return the same loss, whose `probability` takes a multiple of the score as log-odds."""
        scaled = copy.copy(self)
        scaled.scale = scale
        return scaled

    def _unscaled_probability(self, score: Array) -> Array:
        return expit(score)


class Logistic(Loss):
    """The logistic loss, log(1 + exp(-z)).

    With p = 1 / (1 + exp(-g)) and q = 1 - p, the weighted loss has the slope w_neg p - w_pos q
    and the curvature (w_pos + w_neg) p q.
    """

    name = "logistic"

    def __call__(self, z: Array) -> Derivatives:
        return self.weighted(z, np.ones(()), np.zeros(()))

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        # l(±g) = log(1 + exp(-|g|)), plus |g| for the class that the score gets wrong. So both
        # classes share one exponential, and neither loses precision in its tail.
        tail = np.exp(-np.abs(score))
        w_total = w_pos + w_neg
        # A 0/1 mask: the wrong class has the slope w_neg above zero, and -w_pos below.
        above = score > 0
        wrong_slope = w_neg * above - w_pos * ~above
        value = w_total * np.log1p(tail) + wrong_slope * score
        likelier = 1 / (1 + tail)  # max(p, q)
        tail_slope = w_total * tail * likelier  # w_total min(p, q), which falls away from zero
        slope = wrong_slope + (1 - 2.0 * above) * tail_slope
        return value, slope, tail_slope * likelier

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        # The bootstrap's inner loop, which works in place to stay in the processor's cache.
        # Each `out=` overwrites an array that is not needed again.
        odds = np.minimum(score, MAX_EXPONENT)
        np.exp(odds, out=odds)
        q = odds + 1
        np.reciprocal(q, out=q)
        p = np.multiply(odds, q, out=odds)
        push_down = w_neg * p
        pull_up = w_pos * q
        curvature = np.multiply(q, push_down, out=q)
        curvature += np.multiply(p, pull_up, out=p)
        slope = np.subtract(push_down, pull_up, out=push_down)
        return slope, curvature


class Sigmoid(Loss):
    """The sigmoid loss, 1 / (1 + exp(z)): a smooth version of the 0-1 loss."""

    name = "sigmoid"
    convex = False
    no_newton = "it is not convex, so a Newton step can point uphill"
    scale_note = "their scale is arbitrary"
    gives_only_classes = True

    def __call__(self, z: Array) -> Derivatives:
        value = expit(-z)
        steepness = value * (1 - value)
        return value, -steepness, steepness * (1 - 2 * value)


class Squared(Loss):
    """The squared loss, (1 - z)² / 4."""

    name = "squared"
    scale_note = "the score estimates 2p - 1, where p is the probability of being positive"

    def __call__(self, z: Array) -> Derivatives:
        return (1 - z) ** 2 / 4, (z - 1) / 2, np.full_like(z, 0.5)

    def _unscaled_probability(self, score: Array) -> Array:
        return np.clip((score + 1) / 2, 0, 1)


class SquaredHinge(Squared):
    """The squared hinge loss, max(0, 1 - z)² / 4."""

    name = "squared_hinge"

    def __call__(self, z: Array) -> Derivatives:
        gap = np.maximum(1 - z, 0)
        return gap**2 / 4, -gap / 2, (gap > 0) / 2  # a 0/1 mask: flat beyond a margin of 1


class DoubleHinge(Loss):
    """The double hinge loss, max(-z, 0, (1 - z) / 2), with its two corners rounded.

    That maximum is (|z - 1| + |z + 1| - 2z) / 4, and each |t| becomes sqrt(t² + `rounding`²).
    """

    name = "double_hinge"
    no_newton = "it is piecewise linear, and a Newton step needs curvature"
    scale_note = Sigmoid.scale_note
    gives_only_classes = True
    #: The rounding raises the loss most at a corner, by about a quarter of this.
    rounding = 0.01

    def __call__(self, z: Array) -> Derivatives:
        right = np.sqrt((z - 1) ** 2 + self.rounding**2)
        left = np.sqrt((z + 1) ** 2 + self.rounding**2)
        value = (right + left - 2 * z) / 4
        slope = ((z - 1) / right + (z + 1) / left - 2) / 4
        curvature = self.rounding**2 / 4 * (1 / (right * right * right) + 1 / (left * left * left))
        return value, slope, curvature


LOSSES = {
    loss.name: loss for loss in (Logistic(), Sigmoid(), Squared(), SquaredHinge(), DoubleHinge())
}


@dataclass(frozen=True, eq=False)
class Likelihood(Loss):
    """The negative PU log-likelihood of whether each row, of P and U pooled, is labelled.

    Let f = expit(g) be the row's probability of being positive. In a single sample it is labelled
    with probability c f, where c = n_P / (n π). In a case-control sample it is labelled with the
    odds r f, where r = n_P / (π n_U) (Lancaster and Imbens 1996; Ward et al. 2009). Both are

        c p, where p = expit(g + shift),

    the second with c = r / (1 + r) and a shift of log(1 + r). So `w_pos` is a row's weight as a
    labelled positive, `w_neg` its weight as an unlabeled row, and neither is ever negative.

    Below, q = (1 - c) p / (1 - c p) is the probability that an unlabeled row is positive.
    """

    name = "likelihood"
    convex = False

    #: c and the shift, which the sizes of P and U set: (samples, 1), or broadcast to the scores.
    ceiling: Array
    shift: Array

    @classmethod
    def of(cls, positives: Array, unlabeled: Array, prior: Array | float, single: bool) -> Self:
        """Return the loss for these weights of P and U, on one scale. Rows are the last axis."""
        n_p = positives.sum(axis=-1, keepdims=True)
        n_u = unlabeled.sum(axis=-1, keepdims=True)
        if single:
            # By chance, more rows can be labelled than the prior allows. All positives then are.
            ceiling = np.minimum(n_p / ((n_p + n_u) * prior), 1.0)
            return cls(ceiling, np.zeros_like(ceiling))
        ratio = n_p / (prior * n_u)
        return cls(ratio / (1 + ratio), np.log1p(ratio))

    def __getitem__(self, which: Array | slice | int) -> Self:
        return replace(self, ceiling=self.ceiling[which], shift=self.shift[which])

    def values(self, score: Array) -> tuple[Array, Array]:
        odds = self._odds(score)
        labelled = np.logaddexp(0, -score - self.shift) - np.log(self.ceiling)
        return labelled, np.log1p(self.ceiling * odds / (1 + (1 - self.ceiling) * odds))

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        labelled, unlabeled = self.values(score)
        return w_pos * labelled + w_neg * unlabeled, *self.derivatives(score, w_pos, w_neg)

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        p, not_p, not_q = self.chances(score)
        pull_up = w_pos * not_p
        push_down = w_neg * self.ceiling * p * not_q  # p - q, without the cancellation
        return push_down - pull_up, pull_up * p + push_down * (not_q - p)

    def information(self, score: Array, w_pos: Array, w_neg: Array) -> Array:
        p, not_p, not_q = self.chances(score)
        return (w_pos + w_neg) * self.ceiling * p * not_p * not_q

    def chances(self, score: Array) -> tuple[Array, Array, Array]:
        """Return p, 1 - p and 1 - q, each accurate in its tail."""
        odds = self._odds(score)
        not_p = 1 / (1 + odds)
        return odds * not_p, not_p, 1 / (1 + (1 - self.ceiling) * odds)

    def rules_out_separation(self, score: Array, w_pos: Array, w_neg: Array, n: float) -> bool:
        """Return whether one sample's fit is significantly better than a step function.

        In that limit of ever steeper fits, rows from the lowest positive up are positive, the rest
        negative. Separated classes need not drive a fit there, as they would a logistic
        regression: it can rest at a finite slope, by following the noise among the positives.
        The weights are shares of `n` observations.
        """
        certain = np.where(score >= score[w_pos > 0].min(), _CERTAIN_SCORE, -_CERTAIN_SCORE)
        limit, fitted = (self.weighted(each, w_pos, w_neg)[0].sum() for each in (certain, score))
        return bool(n * (limit - fitted) > _SIGNIFICANT_GAIN)

    def _odds(self, score: Array) -> Array:
        return np.exp(np.minimum(score + self.shift, MAX_EXPONENT))
