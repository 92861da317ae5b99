"""How unlike a set of reference rows a row is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._core.basis import squared_distances
from .._core.matrix import slices
from .._core.sample import Array

NEIGHBOURS = 15
#: Distances under this, in standard deviations, are not told apart.
_RESOLUTION = 0.01


@dataclass(frozen=True)
class Space:
    """Coordinates in which the reference rows are about equally spread in every direction.

    `levels` is 0 for a numeric variable, and the number of levels for a factor.
    """

    levels: Array
    #: For each variable: a numeric one's distinct values, and what they are mapped to; or, for a
    #: factor, its level numbers and the length of each level's dummy.
    knots: tuple[Array, ...]
    images: tuple[Array, ...]
    scale: Array
    whitener: Array

    @classmethod
    def learn(cls, rows: Array, levels: Array, floor: Array) -> Space:
        """`floor` is a least spread for each variable, in case it is constant in `rows`."""
        scale, knots, images = np.hypot(rows.std(axis=0), floor), [], []
        for x, count, unit in zip(rows.T, levels, scale, strict=True):
            if count:
                # The chi-squared metric: the rarer a level, the farther from the others.
                seen = np.bincount(x.astype(int), minlength=count)
                knots.append(np.arange(count))
                images.append(((seen + 0.5) / len(x) * max((seen > 0).sum() - 1, 1)) ** -0.5)
            else:
                # Normal scores tame skew and outliers; standard scores keep the gaps.
                values, seen = np.unique(x, return_counts=True)
                both = ndtri((np.cumsum(seen) - seen / 2) / len(x)) + (values - x.mean()) / unit
                knots.append(values)
                images.append((both - both @ seen / len(x)) / 2)
        plain = cls(levels, tuple(knots), tuple(images), scale, np.empty(0))
        return cls(levels, plain.knots, plain.images, scale, _whitener(plain._numeric(rows)))

    def __call__(self, rows: Array) -> Array:
        dummies = (
            (rows[:, j, None] == self.knots[j]) * self.images[j]
            for j in np.flatnonzero(self.levels)
        )
        return np.column_stack([self._numeric(rows) @ self.whitener, *dummies])

    def _numeric(self, rows: Array) -> Array:
        numeric = np.flatnonzero(self.levels == 0)
        result = np.empty((len(numeric), len(rows)))
        for out, j in zip(result, numeric, strict=True):
            x, knots = rows[:, j], self.knots[j]
            beyond = np.clip((x - np.clip(x, knots[0], knots[-1])) / self.scale[j], -1e4, 1e4)
            out[:] = np.interp(x, knots, self.images[j]) + beyond
        return result.T


@dataclass(frozen=True)
class Novelty:
    """The log distance from a row to the flat patch that its nearest reference rows span.

    A patch lets a row lie between its neighbours, where a mean distance would not. Half of the
    neighbours' own log distance is taken off, so that sparse regions are not all rejected.
    """

    space: Space
    reference: Array
    typical: Array

    @classmethod
    def learn(cls, rows: Array, levels: Array, floor: Array) -> Novelty:
        space = Space.learn(rows, levels, floor)
        reference = space(rows)
        return cls(space, reference, _log_distances(reference, reference, own=True)[0])

    def __call__(self, rows: Array) -> Array:
        result = np.empty(len(rows))
        for block in slices(len(rows), 4096):
            distance, nearest = _log_distances(self.space(rows[block]), self.reference)
            result[block] = distance - self.typical[nearest].mean(axis=1) / 2
        return result


def _whitener(x: Array) -> Array:
    """Whiten centred columns by their correlations, shrunk as by Ledoit and Wolf (2004)."""
    n, d = x.shape
    spread = np.maximum(x.std(axis=0), 1e-6)
    varies, x = spread > 1e-6, x / spread
    spread[~varies] = 1.0
    correlation = x.T @ x / n
    noise = (((x**2).sum(axis=1) ** 2).mean() - (correlation**2).sum()) / n
    signal = ((correlation - np.diag(np.diag(correlation))) ** 2).sum()
    shrunk = (1 - np.clip(noise / max(signal, 1e-12), 1e-3, 1)) * correlation
    shrunk[np.diag_indices(d)] = 1.0
    # A variable that hardly varies keeps the scale that its floor gave it.
    return np.linalg.inv(np.linalg.cholesky(shrunk)).T / np.maximum(spread, 0.5)[:, None]


def _log_distances(points: Array, reference: Array, own: bool = False) -> tuple[Array, Array]:
    """Return each point's log distance to its patch, and its neighbours."""
    k = max(min(NEIGHBOURS, len(reference) - own), 1)
    distance, nearest = np.empty(len(points)), np.empty((len(points), k), dtype=int)
    for block in slices(len(points), 256):
        between = squared_distances(points[block], reference)
        if own:
            np.fill_diagonal(between[:, block], np.inf)
        nearest[block] = np.argpartition(between, k - 1, axis=1)[:, :k]
        towards = reference[nearest[block]] - points[block, None]
        gram = towards @ towards.swapaxes(1, 2)
        # The least |Σ w·towards|² + ridge·|w|² with Σ w = 1; the ridge is the patch's variance.
        size = np.trace(gram, axis1=1, axis2=2) / k
        ridge = np.maximum(size - gram.mean(axis=(1, 2)), 0) + 1e-9 * (1 + size)
        gram += ridge[:, None, None] * np.eye(k)
        distance[block] = np.linalg.solve(gram, np.ones((len(gram), k, 1))).sum(axis=(1, 2)) ** -0.5
    return np.log(distance + _RESOLUTION), nearest
