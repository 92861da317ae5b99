"""A batch of penalised, weighted risks of a linear score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._frame.sample import Array
from .losses import Loss
from .matrix import Matrix

#: A row's curvature above this is taken as not negative.
_NEGATIVE_CURVATURE = -1e-18
#: Added to a Hessian's diagonal so that it can be inverted: this fraction of its trace, and
#: this much more in case the trace is zero.
_RELATIVE_JITTER = 1e-15
_ABSOLUTE_JITTER = 1e-30
#: With more columns than this, a Cholesky test is far cheaper than the eigenvalues it may save.
_FEW_COLUMNS = 16


class Evaluation(NamedTuple):
    """A batch of risks and their derivatives, at given coefficients."""

    #: (samples,)
    value: Array
    #: (samples, coefficients)
    gradient: Array
    #: The first and second derivative of each row's weighted loss in its score: (samples, rows).
    slope: Array
    curvature: Array
    #: With a floor: the weight in [0, 1] of the negative part, (samples,).
    multiplier: Array | None = None
    #: With a floor: a vector whose outer product is the curvature that the floor adds,
    #: (samples, coefficients).
    floor_curvature: Array | None = None

    def of(self, which: Array) -> Evaluation:
        """Return the evaluation of some of the samples."""
        fields: list[Any] = [None if values is None else values[which] for values in self]
        return Evaluation(*fields)


@dataclass(frozen=True)
class Risk:
    """A batch of penalised risks of a linear score g, which share a matrix and differ in weights.

    Each is w_pos @ l(g) + max(floor, w_neg @ l(-g)) + penalty @ coef**2 / 2, whose first two terms
    are the positive and the negative part. Indexing selects samples.

    A floor makes a corner. `at` rounds it off as an augmented Lagrangian does, around a guess at
    the `multiplier`; when the guess is the multiplier that `at` returns, the minimum is exact. A
    lasso adds `l1 @ abs(coef)`, which `at` leaves to the solver.
    """

    matrix: Matrix
    loss: Loss
    #: Each row's weight as a positive, and as a negative: (samples, rows).
    w_pos: Array
    w_neg: Array
    #: The ridge penalty: (samples, coefficients).
    penalty: Array
    floor: float | None = None
    #: The lasso penalty: (samples, coefficients).
    l1: Array | None = None
    #: The guess at the floor's multiplier, (samples,). None means 1: the floor does not bind.
    multiplier: Array | None = None
    #: The augmented Lagrangian's penalty parameter: the larger, the sharper the corner. The solver
    #: starts here and raises it.
    stiffness: float = 10.0

    def __getitem__(self, which: Array | slice) -> Risk:
        return replace(
            self,
            loss=self.loss[which],
            w_pos=self.w_pos[which],
            w_neg=self.w_neg[which],
            penalty=self.penalty[which],
            l1=None if self.l1 is None else self.l1[which],
            multiplier=None if self.multiplier is None else self.multiplier[which],
        )

    def at(self, coef: Array, value: bool = True) -> Evaluation:
        """Evaluate at `coef`, (samples, coefficients). Without `value`, that field is NaN."""
        # 1. The ridge.
        gradient = self.penalty * coef
        total = (gradient * coef).sum(axis=1) / 2 if value else np.full(len(coef), np.nan)

        # 2. A floor scales the negative part by its multiplier.
        w_neg = self.w_neg
        multiplier = floor_curvature = None
        if self.floor is not None:
            multiplier, remainder, floor_curvature = self._round_corner(coef, self.floor)
            total += remainder
            w_neg = w_neg * multiplier[:, None]

        # 3. The losses, a block of rows at a time.
        slopes = []
        curvatures = []
        for block in self.matrix.blocks:
            score = self.matrix.score(coef, block)
            weights = (self.w_pos[:, block], w_neg[:, block])
            if value:
                losses, slope, curvature = self.loss.weighted(score, *weights)
                total += losses.sum(axis=1)
            else:
                slope, curvature = self.loss.derivatives(score, *weights)
            gradient += slope @ self.matrix.x[block]
            slopes.append(slope)
            curvatures.append(curvature)
        if len(slopes) > 1:  # a single block needs no copy
            slope = np.hstack(slopes)
            curvature = np.hstack(curvatures)
        return Evaluation(total, gradient, slope, curvature, multiplier, floor_curvature)

    def _round_corner(self, coef: Array, floor: float) -> tuple[Array, Array, Array]:
        """Smooth max(floor, N), where N is the negative part.

        That is the maximum of m N + (1 - m) floor over m in [0, 1]. Taking off
        (m - guess)² / (2 stiffness) makes the best m move gradually with N, and not jump.

        Returns the best m, the terms other than m N, and `Evaluation.floor_curvature`.
        """
        losses, slope, _ = self.loss(-self.matrix.score(coef))
        excess = (self.w_neg * losses).sum(axis=1) - floor
        guess = 1.0 if self.multiplier is None else self.multiplier
        multiplier = np.clip(guess + self.stiffness * excess, 0, 1)
        remainder = (1 - multiplier) * floor - (multiplier - guess) ** 2 / (2 * self.stiffness)
        # Only on the corner does m move, which adds the curvature stiffness ∇N ∇N'.
        on_corner = (multiplier > 0) & (multiplier < 1)
        stiffness = np.where(on_corner, self.stiffness, 0.0)
        floor_curvature = np.sqrt(stiffness)[:, None] * ((self.w_neg * slope) @ self.matrix.x)
        return multiplier, remainder, floor_curvature

    def exact(self, coef: Array) -> Array:
        """Return the risk, (samples,), with the corner unrounded and without any lasso penalty."""
        positive, negative = risk_parts(self.loss, self.matrix.score(coef), self.w_pos, self.w_neg)
        return floored(positive, negative, self.floor) + (self.penalty * coef**2).sum(axis=1) / 2

    def hessian(
        self, local: Evaluation, damping: Array | float = 0.0, columns: Array | slice = slice(None)
    ) -> Array:
        """Return positive definite Hessians at `local`: (samples, columns, columns).

        Negative weights, or a loss that is not convex, can give negative eigenvalues. Their
        signs are flipped, so that a Newton step always points downhill. `damping`, a number or
        one per sample, is added to the diagonal. `columns` is an index array, or all of them.
        """
        matrix = self.matrix if isinstance(columns, slice) else Matrix(self.matrix.x[:, columns])
        hessian = matrix.gram(local.curvature)
        diagonal = np.arange(hessian.shape[1])
        hessian[:, diagonal, diagonal] += self.penalty[:, columns]
        if local.floor_curvature is not None:
            root = local.floor_curvature[:, columns]
            hessian += root[:, :, None] * root[:, None, :]
        if local.curvature.min() < _NEGATIVE_CURVATURE:
            _flip_negative_eigenvalues(hessian)
        trace = np.trace(hessian, axis1=1, axis2=2)
        jitter = _RELATIVE_JITTER * np.abs(trace) + _ABSOLUTE_JITTER
        hessian[:, diagonal, diagonal] += (damping + jitter)[:, None]
        return hessian


def _flip_negative_eigenvalues(hessians: Array) -> None:
    """Change the signs of any negative eigenvalues of each matrix, in place."""
    which: Any = slice(None)
    if hessians.shape[1] > _FEW_COLUMNS:
        which = [not _is_positive_definite(hessian) for hessian in hessians]
    values, vectors = np.linalg.eigh(hessians[which])
    hessians[which] = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)


def _is_positive_definite(matrix: Array) -> bool:
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return False
    return True


def risk_parts(loss: Loss, score: Array, w_pos: Array, w_neg: Array) -> tuple[Array, Array]:
    """Return the risk's positive and negative part, summed over the last axis, the rows."""
    as_positive, as_negative = loss.values(score)
    return (w_pos * as_positive).sum(axis=-1), (w_neg * as_negative).sum(axis=-1)


def floored(positive: Any, negative: Any, floor: float | None) -> Any:
    """Add up the two parts of a risk, with the negative part raised to any `floor`."""
    if floor is None:
        return positive + negative
    return positive + np.maximum(negative, floor)
