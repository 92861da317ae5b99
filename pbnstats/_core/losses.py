"""Losses of the margin z, each with its first two derivatives. They know nothing of X."""

from __future__ import annotations

from typing import Self, TypeAlias

import numpy as np
from scipy.special import expit

from .sample import Array

#: A value, its slope (first derivative) and its curvature (second), all of one shape.
Derivatives: TypeAlias = tuple[Array, Array, Array]

#: Scores are cut to this before exp, which overflows just above 709.
MAX_EXPONENT = 700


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
    #: Whether it estimates which class is likelier, and not how likely it is.
    gives_only_classes = False

    def __call__(self, z: Array) -> Derivatives:
        """Return l(z), l'(z) and l''(z)."""
        raise NotImplementedError

    def __getitem__(self, which: Array | slice | int) -> Self:
        """Return the loss of some samples of a batch, if it differs among them."""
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
        """Return the curvature; or its expected value, if it depends on the row's label."""
        return self.derivatives(score, w_pos, w_neg)[1]

    def probability(self, score: Array) -> Array:
        """Map scores to [0, 1], with a score of zero at one half."""
        return expit(score)


class Logistic(Loss):
    """log(1 + exp(-z)).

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
    """1 / (1 + exp(z)): a smooth count of the errors."""

    name = "sigmoid"
    convex = False
    no_newton = "it is not convex, so a Newton step can point uphill"
    scale_note = "only the sign and order of the scores have meaning, and so of the probabilities"
    gives_only_classes = True

    def __call__(self, z: Array) -> Derivatives:
        value = expit(-z)
        steepness = value * (1 - value)
        return value, -steepness, steepness * (1 - 2 * value)


class Squared(Loss):
    """(1 - z)² / 4."""

    name = "squared"
    scale_note = "the score estimates 2p - 1"

    def __call__(self, z: Array) -> Derivatives:
        return (1 - z) ** 2 / 4, (z - 1) / 2, np.full_like(z, 0.5)

    def probability(self, score: Array) -> Array:
        return np.clip((score + 1) / 2, 0, 1)


class SquaredHinge(Squared):
    """max(0, 1 - z)² / 4."""

    name = "squared_hinge"

    def __call__(self, z: Array) -> Derivatives:
        gap = np.maximum(1 - z, 0)
        return gap**2 / 4, -gap / 2, (gap > 0) / 2  # a 0/1 mask: flat beyond a margin of 1


class DoubleHinge(Loss):
    """max(-z, 0, (1 - z) / 2), with its two corners rounded so that it has a gradient.

    That maximum is (|z - 1| + |z + 1| - 2z) / 4, and each |t| becomes sqrt(t² + `rounding`²).
    """

    name = "double_hinge"
    no_newton = "it is straight between its corners, so there is no curvature to take a step from"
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
