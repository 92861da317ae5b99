"""Standardise a model matrix, drop its aliased columns, and map coefficients back.

Fits run on standardised columns, so that neither a penalty nor a tolerance depends on the units.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._frame.sample import Array, moments, shares
from .._optimize.matrix import slices

#: As in R, a column is aliased if its residual on the earlier columns has under this relative norm.
_ALIASED = 1e-7
#: If all eigenvalues of X'X / n are over this, no column is near being aliased.
_CLEARLY_INDEPENDENT = 1e-10
#: A column whose range is at most this fraction of its size is constant but for rounding.
_CONSTANT = 1e-14
#: Outliers swamp a column if its central 90% of values span under this many standard deviations.
_SWAMPED = 1e-3
_SAMPLED_ROWS = 1000
#: Rows standardised at once, which avoids a second copy of the matrix.
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Scaling:
    """The map from a model matrix to the columns that are fitted."""

    #: The indices of the fitted columns, and the centre and scale of each: all (kept,).
    kept: Array
    centre: Array
    scale: Array
    #: The columns that add up to one: the intercept, or a factor's dummies in a formula without
    #: one. The first of them is replaced by the constant. Empty if the model has no constant.
    unit: Array

    def apply(self, x: Array) -> Array:
        """Return the standardised columns: (rows, kept) from an `x` of (rows, columns)."""
        result = np.empty((len(x), len(self.kept)))
        for block in slices(len(x), _BLOCK_ROWS):
            np.subtract(x[block, self.kept], self.centre, out=result[block])
            result[block] /= self.scale
        if self.unit.size:
            result[:, 0] = 1.0
        return result

    def restore(self, coef: Array) -> Array:
        """Return coefficients on the scale of the data. Both are (..., kept)."""
        result = coef / self.scale
        if self.unit.size:
            constant = coef[..., 0] - result[..., 1:] @ self.centre[1:]
            result[..., 0] = 0.0
            # The unit columns add up to one, so each gets the constant, through a 0/1 mask.
            result += constant[..., None] * np.isin(self.kept, self.unit)
        return result

    @property
    def combinations(self) -> Array:
        """(kept, kept): each restored coefficient, as a combination of the fitted ones."""
        return self.restore(np.eye(len(self.kept))).T


def is_constant(x: Array) -> Array:
    """Return which columns vary by no more than rounding error."""
    low = x.min(axis=0)
    high = x.max(axis=0)
    return high - low <= _CONSTANT * np.maximum(np.abs(low), np.abs(high))


def swamped_columns(x: Array) -> Array:
    """Return the indices of standardised columns whose variance is nearly all from outliers."""
    low, high = np.quantile(x[:: max(len(x) // _SAMPLED_ROWS, 1)], [0.05, 0.95], axis=0)
    return np.flatnonzero((low < high) & (high - low < _SWAMPED))


def standardise(
    x: Array, weights: Array, unit: Array, penalised: bool, skip: Array
) -> tuple[Scaling, Array]:
    """Find the scaling of `x`, (rows, columns), and return it with the standardised columns.

    `weights` is each row's count, `unit` is as in `Scaling`, and `skip` lists columns to leave out.
    Of a set of aliased columns, the earlier ones are kept.
    """
    # 1. Find each column's centre and scale. Only a model with a constant can be centred.
    unit = unit[x[:, unit].any(axis=0)]
    if unit.size:
        centre, scale = moments(x, weights)
        usable = ~is_constant(x)
        constant = unit[0]
        usable[constant] = True
        centre[constant] = 0.0
        scale[constant] = 1.0
    else:
        centre = np.zeros(x.shape[1])
        scale = np.sqrt(shares(weights) @ x**2)
        usable = scale > 0

    # 2. Standardise the usable columns.
    usable[skip] = False
    kept = np.flatnonzero(usable)
    standardised = Scaling(kept, centre[kept], scale[kept], unit).apply(x)

    # 3. Drop the aliased columns. With fewer rows than columns the last columns are always aliased,
    # but a penalised fit can use them all.
    if round(weights.sum()) > len(kept) or not penalised:
        independent = _independent(standardised)
        if not independent.all():
            kept = kept[independent]
            standardised = np.ascontiguousarray(standardised[:, independent])
    return Scaling(kept, centre[kept], scale[kept], unit), standardised


def without_constant(x: Array, weights: Array, intercept: Array, raw: bool) -> Scaling:
    """Return a scaling that drops any `intercept`, and standardises the rest unless `raw`."""
    kept = np.setdiff1d(np.arange(x.shape[1]), intercept)
    if raw:
        centre = np.zeros(x.shape[1])
        scale = np.ones(x.shape[1])
    else:
        centre, scale = moments(x, weights)
        scale[is_constant(x)] = np.inf  # such a column stays, but is 0 even in new rows
    return Scaling(kept, centre[kept], scale[kept], unit=kept[:0])


def _independent(x: Array) -> Array:
    """Return a mask of the columns that are not linear combinations of earlier columns."""
    # 1. The usual case, full rank, is cheap to confirm from X'X.
    gram = x.T @ x / len(x)
    if not gram.size or np.linalg.eigvalsh(gram)[0] > _CLEARLY_INDEPENDENT:
        return np.ones(x.shape[1], dtype=bool)

    # 2. X'X has lost half of the digits. The R of a QR decomposition has not, and its columns
    # have the same lengths and angles as those of `x`, in no more rows than there are columns.
    triangle = np.asarray(np.linalg.qr(x, mode="r"))

    # 3. Gram-Schmidt: a column joins the basis if its residual is large enough.
    basis = np.zeros_like(triangle)
    for j, column in enumerate(triangle.T):
        new_part = column - basis @ (column @ basis)
        new_part -= basis @ (new_part @ basis)  # a second pass removes the first one's rounding
        if np.linalg.norm(new_part) > _ALIASED * np.linalg.norm(column):
            basis[:, j] = new_part / np.linalg.norm(new_part)
    return np.count_nonzero(basis, axis=0) > 0
