"""The effective number of clusters behind each estimate, and the withholding of standard errors.

A fit sets its residuals to sum to zero along every direction of the coefficients. If one cluster
holds the share s of the information on a direction, it therefore hides the share s of its own noise
there, from a bootstrap and from a sandwich alike. The sum of s² over the clusters is the share of
the variance that is hidden, and its inverse is the effective number of clusters (Carter, Schnepel
and Steigerwald 2017).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import Array
from .._frame.strata import Strata
from .._io.record import Record
from .._optimize.matrix import Matrix, slices

#: With fewer effective clusters than `TOO_FEW` there is no standard error; than `FEW`, a caution.
#: Between the two, a test rejects about twice as often as it should.
TOO_FEW = 4.5
FEW = 8
#: Eigenvalues under this share of the largest are rounding error.
_ROUNDING = 1e-13
#: A direction is examined if some cluster holds this share of the information on it.
_NOTABLE_SHARE = 0.1
#: A direction rests on few clusters if its sum of squared shares is this many times higher by
#: cluster than by row, or if too few clusters hold all of its information but for rounding.
_MIN_CONCENTRATION = 2.5
_WHOLE_SHARE = 1 - 1e-7
#: Entries of the matrix that are worked on at once.
_MAX_ENTRIES = 2**17


@dataclass(frozen=True)
class EffectiveClusters:
    """The effective number of clusters behind any linear combination of some estimates.

    It is the ratio of two quadratic forms, each (estimates, estimates). The sparse levels together
    count as one cluster, whose noise no resample can show.
    """

    #: The covariance if rows were independent, and the part of it that the clusters hide.
    whole: Array
    hidden: Array

    def clusters(self, combinations: Array | None = None) -> Array:
        """Return the effective number of clusters behind each estimate, or each combination.

        The number is accurate where it is small. Elsewhere it is too high, and may be infinite.
        """
        if combinations is None:
            whole, hidden = np.diag(self.whole), np.diag(self.hidden)
        else:
            whole, hidden = Matrix(combinations).quadratic(np.stack([self.whole, self.hidden]))
        found = np.full(len(whole), np.inf)
        return np.divide(whole, hidden, out=found, where=(hidden > 0) & (whole > 0))

    def fewest(self, combinations: Array) -> float:
        """Return the fewest effective clusters of any linear combination of `combinations`."""
        own = self.mapped(combinations)
        spread = np.sqrt(np.maximum(np.diag(own.whole), 0))
        spread[spread == 0] = 1.0
        root = inverse_root(own.whole / np.outer(spread, spread)) / spread[:, None]
        hidden = np.linalg.eigvalsh(root.T @ own.hidden @ root).max(initial=0.0)
        return 1 / hidden if hidden > 0 else np.inf

    def mapped(self, jacobian: Array) -> EffectiveClusters:
        """Return the effective clusters of derived estimates, which have this `jacobian`."""
        return EffectiveClusters(
            jacobian @ self.whole @ jacobian.T, jacobian @ self.hidden @ jacobian.T
        )

    def among(self, at: Array) -> EffectiveClusters:
        """Return the effective clusters of the estimates at these positions."""
        return EffectiveClusters(self.whole[np.ix_(at, at)], self.hidden[np.ix_(at, at)])

    def record(self) -> Record:
        return Record("support", whole=self.whole, hidden=self.hidden)

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        return cls(record.array("whole", (size, size)), record.array("hidden", (size, size)))


class Withholding(NamedTuple):
    """The two reasons for which an estimate can have no standard error. Each may be absent."""

    few_clusters: EffectiveClusters | None = None
    sparse_levels: EffectiveClusters | None = None

    def masked(self, standard_errors: Array, combinations: Array | None = None) -> Array:
        """Return the `standard_errors` of the estimates or `combinations`, NaN where withheld."""
        for reason in filter(None, self):
            too_few = reason.clusters(combinations) < TOO_FEW
            standard_errors = np.where(too_few, np.nan, standard_errors)
        return standard_errors

    def allows_joint_test(self, combinations: Array) -> bool:
        """Return whether every linear combination of `combinations` has a standard error."""
        return all(reason.fewest(combinations) >= TOO_FEW for reason in filter(None, self))

    def mapped(self, jacobian: Callable[[], Array]) -> Withholding:
        """Return the withholding for derived estimates. `jacobian` is called only if needed."""
        return Withholding(*(reason and reason.mapped(jacobian()) for reason in self))

    def among(self, at: Array) -> Withholding:
        """Return the withholding for the estimates at these positions."""
        return Withholding(*(reason and reason.among(at) for reason in self))


def resting_on(
    matrix: Matrix, curvature: Array, ridge: Array, rows: Array, columns: tuple[int, ...]
) -> EffectiveClusters:
    """Return effective clusters that count the masked `rows`, and `columns`, as one cluster.

    `curvature` is each row's part in the Hessian, and `ridge` each column's.
    """
    information, of_rows = matrix.gram(np.stack([curvature, curvature * rows]))
    inverse = np.linalg.pinv(information + np.diag(ridge), hermitian=True)
    hidden = inverse @ of_rows @ inverse
    if not columns:
        return EffectiveClusters(inverse @ information @ inverse, hidden)
    at = list(columns)
    return EffectiveClusters(
        inverse, hidden + inverse[:, at] @ np.linalg.pinv(inverse[at][:, at]) @ inverse[at]
    )


def inverse_root(matrix: Array) -> Array:
    """Return W for which W' matrix W is the identity, over the matrix's range."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > _ROUNDING * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def clusters_off_median(values: Array, clusters: Array, weights: Array) -> float:
    """Return the effective number of clusters in which a variable is not at its median."""
    held = np.bincount(clusters, weights * (values != np.quantile(values, 0.5, method="lower")))
    return held.sum() ** 2 / (held @ held)


def limited(found: EffectiveClusters | None, cap: Array) -> EffectiveClusters | None:
    """Return the effective clusters, capped for each estimate at any `cap` under `FEW`."""
    shares = np.where(cap < FEW, 1 / cap, 0.0)
    if not shares.any():
        return found
    if found is None:
        return EffectiveClusters(np.eye(len(cap)), np.diag(shares))
    lacking = np.maximum(shares * np.diag(found.whole) - np.diag(found.hidden), 0)
    return EffectiveClusters(found.whole, found.hidden + np.diag(lacking))


def find_effective_clusters(
    x: Array,
    clusters: Array,
    curvature: Array,
    ridge: float,
    columns: Array,
    strata: Strata | None = None,
) -> EffectiveClusters | None:
    """Return the effective clusters of the coefficients of `x`, or None if there are enough.

    `curvature` is each row's part in the Hessian. Only the `columns` are free to vary. Of
    clusters in `strata`, only the share that gives degrees of freedom counts.
    """
    # 1. Find coordinates in which the Hessian is the identity.
    free = x if len(columns) == x.shape[1] else x[:, columns]
    information = Matrix(free).gram(curvature[None])[0]
    hessian = information + ridge * np.eye(len(columns))
    spread = np.sqrt(np.diag(hessian))
    root = inverse_root(hessian / np.outer(spread, spread)) / spread[:, None]
    rows = _Whitened(free, np.sqrt(curvature), root)

    # 2. Find the directions of which one cluster holds a notable share.
    found = list(_notable(rows, clusters))
    if not found:
        return None
    held = np.concatenate([shares for shares, _ in found])
    directions = np.vstack([directions for _, directions in found])

    # 3. Keep the directions that rest on few clusters.
    on_few = _rests_on_few(rows, clusters, directions)
    if not on_few.any():
        return None
    hidden = (held[on_few, None] * directions[on_few]) @ root.T
    if strata is not None:
        hidden *= np.sqrt(len(strata.counts) / (strata.df + 1))
    inverse = root @ root.T
    whole_and_hidden = np.zeros((2, x.shape[1], x.shape[1]))
    whole_and_hidden[:, columns[:, None], columns] = (
        inverse @ information @ inverse if ridge else inverse,
        hidden.T @ hidden,
    )
    return EffectiveClusters(*whole_and_hidden)


@dataclass(frozen=True)
class _Whitened:
    """Rows whose outer products add up to the identity, less any ridge's part."""

    x: Array
    scale: Array
    root: Array

    def blocks(self, rows: Array | None = None) -> Iterator[tuple[Array | slice, Array]]:
        n_rows = len(self.x if rows is None else rows)
        for block in slices(n_rows, _MAX_ENTRIES // self.x.shape[1]):
            some = block if rows is None else rows[block]
            z = (self.x[block] if rows is None else self.x.take(rows[block], axis=0)) @ self.root
            z *= self.scale[some][:, None]
            yield some, z

    def shares(self, rows: Array) -> tuple[Array, Array]:
        """Return the information shares of `rows`, and their principal directions as rows."""
        if len(rows) < self.root.shape[1]:
            z = np.vstack([z for _, z in self.blocks(rows)])
            _, lengths, directions = np.linalg.svd(z, full_matrices=False)
            return lengths**2, directions
        shares, vectors = np.linalg.eigh(sum(z.T @ z for _, z in self.blocks(rows)))
        return shares, vectors.T


def _notable(rows: _Whitened, clusters: Array) -> Iterator[tuple[Array, Array]]:
    """Yield each cluster's notable shares of the information, and their directions as rows."""
    leverage = np.concatenate([np.einsum("ij,ij->i", z, z) for _, z in rows.blocks()])
    # A cluster's shares add up to its leverage, so few clusters need a closer look.
    suspect = np.bincount(clusters, leverage) > _NOTABLE_SHARE
    members = np.flatnonzero(suspect[clusters])
    if not members.size:
        return
    numbers = clusters[members].astype(np.min_scalar_type(len(suspect)))  # quicker to sort
    order = np.argsort(numbers, kind="stable")
    for own in np.split(members[order], 1 + np.flatnonzero(np.diff(numbers[order]))):
        shares, directions = rows.shares(own)
        notable = shares > _NOTABLE_SHARE
        if notable.any():
            yield shares[notable], directions[notable]


def _rests_on_few(rows: _Whitened, clusters: Array, directions: Array) -> Array:
    """Return which directions rest on few clusters.

    A direction that only leans on a few high-leverage rows, as the end of a spline does, does not
    count: it would do the same in a fit without clusters.
    """
    shares = np.zeros((clusters.max() + 1, len(directions)))
    of_rows = np.zeros(len(directions))
    for some, z in _Whitened(rows.x, rows.scale, rows.root @ directions.T).blocks():
        squares = z.T**2
        present, numbers = np.unique(clusters[some], return_inverse=True)
        shares[present] += np.column_stack([np.bincount(numbers, each) for each in squares])
        of_rows += (squares**2).sum(axis=1)
    of_clusters = (shares**2).sum(axis=0)
    concentrated = of_clusters > 1 / FEW
    on_few = concentrated & (of_clusters > _MIN_CONCENTRATION * of_rows)
    # A column that is non-zero on just a few rows does count: no other row informs on it.
    for j in np.flatnonzero(concentrated & ~on_few):
        largest = np.argsort(shares[:, j])[-int(TOO_FEW) :]
        held, held_directions = rows.shares(np.flatnonzero(np.isin(clusters, largest)))
        on_few[j] = np.sum((held_directions[held > _WHOLE_SHARE] @ directions[j]) ** 2) > 1 / 2
    return on_few
