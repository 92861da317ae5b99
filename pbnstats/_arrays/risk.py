"""A batch of penalised, weighted risks of a linear score."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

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


@dataclass(frozen=True)
class Risk:
    """w_pos @ l(g) + w_neg @ l(-g) + penalty @ coef**2 / 2, for each sample of a batch."""

    matrix: Matrix
    loss: Loss
    w_pos: Array
    w_neg: Array
    penalty: Array

    def __getitem__(self, which: Array | slice) -> Risk:
        return replace(
            self, w_pos=self.w_pos[which], w_neg=self.w_neg[which], penalty=self.penalty[which]
        )

    def at(self, coef: Array) -> Local:
        """Evaluate at one row of coefficients per sample."""
        x = self.matrix.x
        value, slope, curvature = self.loss.weighted(coef @ x.T, self.w_pos, self.w_neg)
        pull = self.penalty * coef
        total = value.sum(axis=1) + (pull * coef).sum(axis=1) / 2
        return Local(total, slope @ x + pull, slope, curvature)

    def hessian(self, curvature: Array, damping: Array | float = 0.0) -> Array:
        """Return positive definite Hessians; negative curvature is mirrored."""
        hessian = self.matrix.gram(curvature)
        diagonal = np.arange(hessian.shape[1])
        hessian[:, diagonal, diagonal] += self.penalty
        if not self.loss.convex:
            values, vectors = np.linalg.eigh(hessian)
            hessian = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
        rounding = 1e-15 * np.trace(hessian, axis1=1, axis2=2) + 1e-30
        hessian[:, diagonal, diagonal] += (damping + rounding)[:, None]
        return hessian
