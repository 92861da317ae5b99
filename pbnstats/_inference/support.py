"""Which combinations of the coefficients rest on too few clusters or rows for a standard error."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.matrix import Matrix
from .._core.record import Record
from .._core.sample import Array

#: With fewer effective clusters than these there is no standard error; and a doubtful one.
TOO_FEW = 4.5
FEW = 8
#: Eigenvalues under this share of the largest are rounding error.
_ROUNDING = 1e-13


@dataclass(frozen=True)
class Support:
    """Two quadratic forms, (estimates, estimates), for the variance of any combination.

    The sparse levels together count as one cluster, whose noise no resample can show.
    """

    #: Its variance if rows were independent, and the part of that which the clusters cannot see.
    whole: Array
    hidden: Array

    def clusters(self, combinations: Array | None = None) -> Array:
        """Return the effective number of clusters behind each estimate, or each combination.

        The number is right where it is small, and too high, up to infinite, where it is not.
        """
        if combinations is None:
            whole, hidden = np.diag(self.whole), np.diag(self.hidden)
        else:
            whole, hidden = Matrix(combinations).quadratic(np.stack([self.whole, self.hidden]))
        found = np.full(len(whole), np.inf)
        return np.divide(whole, hidden, out=found, where=(hidden > 0) & (whole > 0))

    def fewest(self, combinations: Array) -> float:
        """Return the least effective number over all mixtures of the `combinations`."""
        own = self.mapped(combinations)
        spread = np.sqrt(np.maximum(np.diag(own.whole), 0))
        spread[spread == 0] = 1.0
        root = inverse_root(own.whole / np.outer(spread, spread)) / spread[:, None]
        hidden = np.linalg.eigvalsh(root.T @ own.hidden @ root).max(initial=0.0)
        return 1 / hidden if hidden > 0 else np.inf

    def mapped(self, jacobian: Array) -> Support:
        """Return that of other estimates, whose derivatives in these are the `jacobian`'s rows."""
        return Support(jacobian @ self.whole @ jacobian.T, jacobian @ self.hidden @ jacobian.T)

    def among(self, at: Array) -> Support:
        """Return that of the estimates at these positions."""
        return Support(self.whole[np.ix_(at, at)], self.hidden[np.ix_(at, at)])

    def record(self) -> Record:
        return Record("support", whole=self.whole, hidden=self.hidden)

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        return cls(record.array("whole", (size, size)), record.array("hidden", (size, size)))


def supported(
    errors: Array, supports: Iterable[Support], combinations: Array | None = None
) -> Array:
    """Return the `errors` of the estimates or combinations, with NaN for those not supported."""
    for support in supports:
        errors = np.where(support.clusters(combinations) < TOO_FEW, np.nan, errors)
    return errors


def resting_on(
    matrix: Matrix, curvature: Array, ridge: Array, rows: Array, columns: tuple[int, ...]
) -> Support:
    """Return the support that finds what rests on a mask of `rows`, or on some `columns`.

    `curvature` is each row's part in the Hessian, and `ridge` each column's.
    """
    information, of_rows = matrix.gram(np.stack([curvature, curvature * rows]))
    inverse = np.linalg.pinv(information + np.diag(ridge), hermitian=True)
    hidden = inverse @ of_rows @ inverse
    if not columns:
        return Support(inverse @ information @ inverse, hidden)
    at = list(columns)
    return Support(
        inverse, hidden + inverse[:, at] @ np.linalg.pinv(inverse[at][:, at]) @ inverse[at]
    )


def inverse_root(matrix: Array) -> Array:
    """Return W for which W' matrix W is the identity, over the matrix's range."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _ROUNDING * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])
