"""A batch of penalised, weighted risks of a linear score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .losses import Loss
from .matrix import Matrix
from .sample import Array


class Evaluation(NamedTuple):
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
    A lasso adds `l1 @ abs(coef)`, which `at` leaves to the solver.
    """

    matrix: Matrix
    loss: Loss
    w_pos: Array
    w_neg: Array
    penalty: Array
    floor: float | None = None
    l1: Array | None = None
    multiplier: Array | None = None
    stiffness: float = 10.0

    def __getitem__(self, which: Array | slice) -> Risk:
        return replace(
            self,
            w_pos=self.w_pos[which],
            w_neg=self.w_neg[which],
            penalty=self.penalty[which],
            l1=None if self.l1 is None else self.l1[which],
            multiplier=None if self.multiplier is None else self.multiplier[which],
        )

    def at(self, coef: Array, value: bool = True) -> Evaluation:
        """Evaluate at one row of coefficients per sample. Without `value`, that is NaN."""
        x, w_neg, pull = self.matrix.x, self.w_neg, self.penalty * coef
        total = (pull * coef).sum(axis=1) / 2 if value else np.full(len(coef), np.nan)
        multiplier = bend = None
        if self.floor is not None:
            down, down_slope, _ = self.loss(-self.matrix.score(coef))
            excess = (w_neg * down).sum(axis=1) - self.floor
            guess = 1.0 if self.multiplier is None else self.multiplier
            multiplier = np.clip(guess + self.stiffness * excess, 0, 1)
            total += (1 - multiplier) * self.floor - (multiplier - guess) ** 2 / (
                2 * self.stiffness
            )
            on_corner = (multiplier > 0) & (multiplier < 1)
            bend = np.sqrt(self.stiffness * on_corner)[:, None] * ((w_neg * down_slope) @ x)
            w_neg = w_neg * multiplier[:, None]
        slopes, curvatures = [], []
        for block in self.matrix.blocks:
            at = self.matrix.score(coef, block), self.w_pos[:, block], w_neg[:, block]
            if value:
                losses, slope, curvature = self.loss.weighted(*at)
                total += losses.sum(axis=1)
            else:
                slope, curvature = self.loss.derivatives(*at)
            pull += slope @ x[block]
            slopes.append(slope)
            curvatures.append(curvature)
        if len(slopes) > 1:
            slope, curvature = np.hstack(slopes), np.hstack(curvatures)
        return Evaluation(total, pull, slope, curvature, multiplier, bend)

    def exact(self, coef: Array) -> Array:
        """Return the value, with the corner as it is."""
        both = risk_parts(self.loss, self.matrix.score(coef), self.w_pos, self.w_neg)
        return floored(*both, self.floor) + (self.penalty * coef**2).sum(axis=1) / 2

    def hessian(
        self, local: Evaluation, damping: Array | float = 0.0, columns: Array | slice = slice(None)
    ) -> Array:
        """Return positive definite Hessians in the `columns`; negative curvature is mirrored."""
        matrix = self.matrix if isinstance(columns, slice) else Matrix(self.matrix.x[:, columns])
        hessian = matrix.gram(local.curvature)
        diagonal = np.arange(hessian.shape[1])
        hessian[:, diagonal, diagonal] += self.penalty[:, columns]
        if local.bend is not None:
            hessian += local.bend[:, columns, None] * local.bend[:, None, columns]
        if local.curvature.min() < -1e-18:
            values, vectors = np.linalg.eigh(hessian)
            hessian = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
        rounding = 1e-15 * np.abs(np.trace(hessian, axis1=1, axis2=2)) + 1e-30
        hessian[:, diagonal, diagonal] += (damping + rounding)[:, None]
        return hessian


def risk_parts(loss: Loss, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
    """Return the risk's positive and negative part, summed over the last axis."""
    return (w_pos * loss(score)[0]).sum(axis=-1), (w_neg * loss(-score)[0]).sum(axis=-1)


def floored(positive: Any, negative: Any, floor: float | None) -> Any:
    """Add up the two parts of a risk."""
    return positive + (negative if floor is None else np.maximum(negative, floor))
