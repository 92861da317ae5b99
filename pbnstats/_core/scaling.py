"""Standardise a model matrix, drop its aliased columns, and map coefficients back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .matrix import slices
from .sample import Array, moments, shares

#: As in R, a column is aliased when less than this fraction of it is new.
_ALIASED = 1e-7


@dataclass(frozen=True)
class Scaling:
    """The map from a model matrix to the columns that are fitted.

    `unit` lists the columns that add up to one: the intercept, or a factor's dummies in a
    formula without one. The first of them is replaced by the constant.
    """

    kept: Array
    centre: Array
    scale: Array
    unit: Array

    def apply(self, x: Array) -> Array:
        """Return the standardised columns."""
        result = np.empty((len(x), len(self.kept)))
        for block in slices(len(x), 2048):
            np.subtract(x[block, self.kept], self.centre, out=result[block])
            result[block] /= self.scale
        if self.unit.size:
            result[:, 0] = 1.0
        return result

    def restore(self, coef: Array) -> Array:
        """Return coefficients on the scale of the data; the last axis is the column."""
        result = coef / self.scale
        if self.unit.size:
            constant = coef[..., 0] - result[..., 1:] @ self.centre[1:]
            result[..., 0] = 0.0
            result += constant[..., None] * np.isin(self.kept, self.unit)
        return result


def is_constant(x: Array) -> Array:
    """Return which columns vary by no more than rounding error."""
    low, high = x.min(axis=0), x.max(axis=0)
    return high - low <= 1e-14 * np.maximum(np.abs(low), np.abs(high))


def standardise(
    x: Array, weights: Array, unit: Array, penalised: bool, skip: Array
) -> tuple[Scaling, Array]:
    """Find the scaling of `x` without the columns `skip`, and apply it.

    Of columns that are aliased, the earlier ones stay.
    """
    unit = unit[x[:, unit].any(axis=0)]
    if unit.size:
        centre, scale = moments(x, weights)
        usable = ~is_constant(x)
        usable[unit[0]], centre[unit[0]], scale[unit[0]] = True, 0.0, 1.0
    else:
        centre, scale = np.zeros(x.shape[1]), np.sqrt(shares(weights) @ x**2)
        usable = scale > 0
    usable[skip] = False
    kept = np.flatnonzero(usable)
    result = Scaling(kept, centre[kept], scale[kept], unit).apply(x)
    # With too few rows every late column is aliased, yet a penalised fit can use them all.
    if (weights.sum() > len(kept) or not penalised) and not (new := _independent(result)).all():
        kept, result = kept[new], np.ascontiguousarray(result[:, new])
    return Scaling(kept, centre[kept], scale[kept], unit), result


def for_network(x: Array, weights: Array, intercept: Array, raw: bool) -> Scaling:
    """Leave out the `intercept` column, if any, and standardise the others unless `raw`."""
    kept = np.setdiff1d(np.arange(x.shape[1]), intercept)
    centre, scale = np.zeros(x.shape[1]), np.ones(x.shape[1])
    if not raw:
        centre, scale = moments(x, weights)
        scale[is_constant(x)] = np.inf
    return Scaling(kept, centre[kept], scale[kept], kept[:0])


def _independent(x: Array) -> Array:
    """Return which columns are not combinations of the columns before them."""
    gram = x.T @ x / len(x)
    if not gram.size or np.linalg.eigvalsh(gram)[0] > 1e-10:
        return np.ones(x.shape[1], dtype=bool)
    triangle = np.asarray(np.linalg.qr(x, mode="r"))
    basis = np.zeros_like(triangle)
    for j, column in enumerate(triangle.T):
        new = column - basis @ (column @ basis)
        new -= basis @ (new @ basis)  # a second pass removes the first one's rounding
        if np.linalg.norm(new) > _ALIASED * np.linalg.norm(column):
            basis[:, j] = new / np.linalg.norm(new)
    return np.count_nonzero(basis, axis=0) > 0
