"""A batch of penalised, weighted risks of a linear score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .losses import Loss
from .sample import Array


class Matrix:
    """A model matrix, with the products that a batch of fits needs."""

    def __init__(self, x: Array) -> None:
        self.x = x

    @cached_property
    def _pairs(self) -> Array:
        return (self.x[:, :, None] * self.x[:, None, :]).reshape(len(self.x), -1)

    def _use_pairs(self, batch: int) -> bool:
        # A table of each row's outer product turns a batch into one matrix product.
        n, p = self.x.shape
        return batch > 1 and p <= 24 and n * p * p <= 2**23

    def gram(self, weights: Array) -> Array:
        """Return X' diag(w) X for each row w of `weights`."""
        p = self.x.shape[1]
        if self._use_pairs(len(weights)):
            return (weights @ self._pairs).reshape(-1, p, p)
        return np.stack([(self.x.T * w) @ self.x for w in weights])

    def quadratic(self, matrices: Array) -> Array:
        """Return x' A x for each matrix A and each row x."""
        if self._use_pairs(len(matrices)):
            return matrices.reshape(len(matrices), -1) @ self._pairs.T
        return np.stack([np.einsum("ij,ij->i", self.x @ a, self.x) for a in matrices])


class Local(NamedTuple):
    """A risk around given coefficients. `slope` and `curvature` are per row, in the score."""

    value: Array
    gradient: Array
    slope: Array
    curvature: Array
    #: With a floor: the weight in [0, 1] of the negative part, and a vector whose outer product
    #: is the curvature that the floor adds.
    multiplier: Array | None = None
    bend: Array | None = None


@dataclass(frozen=True)
class Risk:
    """w_pos @ l(g) + max(floor, w_neg @ l(-g)) + penalty @ coef**2 / 2, for a batch of samples.

    A floor makes a corner. `at` rounds it off as an augmented Lagrangian does, around a guess at
    the `multiplier`; when the guess is the multiplier that `at` returns, the minimum is exact.
    """

    matrix: Matrix
    loss: Loss
    w_pos: Array
    w_neg: Array
    penalty: Array
    floor: float | None = None
    multiplier: Array | None = None
    stiffness: float = 10.0

    def __getitem__(self, which: Array | slice) -> Risk:
        return replace(
            self,
            w_pos=self.w_pos[which],
            w_neg=self.w_neg[which],
            penalty=self.penalty[which],
            multiplier=None if self.multiplier is None else self.multiplier[which],
        )

    def at(self, coef: Array) -> Local:
        """Evaluate at one row of coefficients per sample."""
        x, w_neg, pull = self.matrix.x, self.w_neg, self.penalty * coef
        score, total = coef @ x.T, (pull * coef).sum(axis=1) / 2
        multiplier = bend = None
        if self.floor is not None:
            down, down_slope, _ = self.loss(-score)
            excess = (w_neg * down).sum(axis=1) - self.floor
            guess = 1.0 if self.multiplier is None else self.multiplier
            multiplier = np.clip(guess + self.stiffness * excess, 0, 1)
            total += (1 - multiplier) * self.floor - (multiplier - guess) ** 2 / (
                2 * self.stiffness
            )
            on_corner = (multiplier > 0) & (multiplier < 1)
            bend = np.sqrt(self.stiffness * on_corner)[:, None] * ((w_neg * down_slope) @ x)
            w_neg = w_neg * multiplier[:, None]
        value, slope, curvature = self.loss.weighted(score, self.w_pos, w_neg)
        return Local(
            total + value.sum(axis=1), slope @ x + pull, slope, curvature, multiplier, bend
        )

    def exact(self, coef: Array) -> Array:
        """Return the value, with the corner as it is."""
        both = parts(self.loss, coef @ self.matrix.x.T, self.w_pos, self.w_neg)
        return floored(*both, self.floor) + (self.penalty * coef**2).sum(axis=1) / 2

    def hessian(self, local: Local, damping: Array | float = 0.0) -> Array:
        """Return positive definite Hessians; negative curvature is mirrored."""
        hessian = self.matrix.gram(local.curvature)
        diagonal = np.arange(hessian.shape[1])
        hessian[:, diagonal, diagonal] += self.penalty
        if local.bend is not None:
            hessian += local.bend[:, :, None] * local.bend[:, None]
        if local.curvature.min() < -1e-18:
            values, vectors = np.linalg.eigh(hessian)
            hessian = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
        rounding = 1e-15 * np.abs(np.trace(hessian, axis1=1, axis2=2)) + 1e-30
        hessian[:, diagonal, diagonal] += (damping + rounding)[:, None]
        return hessian


def parts(loss: Loss, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
    """Return the risk's positive and negative part, summed over the last axis."""
    return (w_pos * loss(score)[0]).sum(axis=-1), (w_neg * loss(-score)[0]).sum(axis=-1)


def floored(positive: Any, negative: Any, floor: float | None) -> Any:
    """Add up the two parts of a risk."""
    return positive + (negative if floor is None else np.maximum(negative, floor))
