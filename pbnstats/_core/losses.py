"""Losses of the margin z, each with its first two derivatives. They know nothing of X."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np
from scipy.special import expit

from .sample import Array

Derivatives: TypeAlias = tuple[Array, Array, Array]


class Loss:
    """A loss l(z): small when the margin z is large."""

    name: str
    convex = True
    #: Why Newton's method, and with it one-step leave-one-out, does not suit this loss.
    no_newton: str | None = None
    #: What the score estimates, when that is not the log-odds.
    scale_note: str | None = None

    def __call__(self, z: Array) -> Derivatives:
        """Return l(z), l'(z) and l''(z)."""
        raise NotImplementedError

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        """Return w_pos l(g) + w_neg l(-g), and its derivatives in the score g."""
        up, down = self(score), self(-score)
        return (
            w_pos * up[0] + w_neg * down[0],
            w_pos * up[1] - w_neg * down[1],
            w_pos * up[2] + w_neg * down[2],
        )

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        """Return what `weighted` does but for the value, which may be the dearest part."""
        return self.weighted(score, w_pos, w_neg)[1:]

    def probability(self, score: Array) -> Array:
        """Map scores to [0, 1], with a score of zero at one half."""
        return expit(score)


class Logistic(Loss):
    name = "logistic"

    def __call__(self, z: Array) -> Derivatives:
        return self.weighted(z, np.ones(()), np.zeros(()))

    def weighted(self, score: Array, w_pos: Array, w_neg: Array) -> Derivatives:
        # Both sides share one exponential, and neither loses precision in its tail.
        tail, total, above = np.exp(-np.abs(score)), w_pos + w_neg, score > 0
        wrong = w_neg * above - w_pos * ~above
        value = total * np.log1p(tail) + wrong * score
        likely = 1 / (1 + tail)
        unlikely = total * tail * likely
        return value, wrong + (1 - 2.0 * above) * unlikely, unlikely * likely

    def derivatives(self, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
        # The bootstrap's inner loop, which works in place to stay in the processor's cache.
        up = np.minimum(score, 700)
        down = np.exp(up, out=up) + 1
        up *= np.reciprocal(down, out=down)
        pushed, pulled = w_neg * up, w_pos * down
        down *= pushed
        down += np.multiply(up, pulled, out=up)
        return np.subtract(pushed, pulled, out=pushed), down


class Sigmoid(Loss):
    name = "sigmoid"
    convex = False
    no_newton = "it is not convex, so a Newton step can point uphill"
    scale_note = "only the sign and order of the scores have meaning, and so of the probabilities"

    def __call__(self, z: Array) -> Derivatives:
        value = expit(-z)
        spread = value * (1 - value)
        return value, -spread, spread * (1 - 2 * value)


class Squared(Loss):
    name = "squared"
    scale_note = "the score estimates 2p - 1"

    def __call__(self, z: Array) -> Derivatives:
        return (1 - z) ** 2 / 4, (z - 1) / 2, np.full_like(z, 0.5)

    def probability(self, score: Array) -> Array:
        return np.clip((score + 1) / 2, 0, 1)


class SquaredHinge(Squared):
    name = "squared_hinge"

    def __call__(self, z: Array) -> Derivatives:
        gap = np.maximum(1 - z, 0)
        return gap**2 / 4, -gap / 2, (gap > 0) / 2


class DoubleHinge(Loss):
    """max(-z, 0, (1 - z) / 2), with its two corners rounded so that it has a gradient."""

    name = "double_hinge"
    no_newton = "it is straight between its corners, so there is no curvature to take a step from"
    scale_note = Sigmoid.scale_note
    #: The rounding raises the loss by at most a quarter of this.
    rounding = 0.01

    def __call__(self, z: Array) -> Derivatives:
        right, left = (np.sqrt((z - corner) ** 2 + self.rounding**2) for corner in (1, -1))
        return (
            (right + left - 2 * z) / 4,
            ((z - 1) / right + (z + 1) / left - 2) / 4,
            self.rounding**2 / 4 * (1 / (right * right * right) + 1 / (left * left * left)),
        )


LOSSES = {
    loss.name: loss for loss in (Logistic(), Sigmoid(), Squared(), SquaredHinge(), DoubleHinge())
}
