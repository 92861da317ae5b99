"""Novelty scores: how far a row lies from its nearest neighbours in a set of reference rows.

`rows` is (rows, variables), with a factor's levels coded 0, 1, .... `levels` is (variables,): 0 for
a numeric variable, and the number of levels for a factor.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from .._frame.sample import Array, moments
from .._io.record import Record
from .._optimize.matrix import slices
from .basis import squared_distances

#: The number of nearest neighbours; a tuned choice.
NEIGHBOURS = 15
#: The floor on a variable's standard deviation in the reference, relative to that in all rows.
_MIN_RELATIVE_STD = 0.05
#: Distances under this, in standard deviations, are not told apart.
_RESOLUTION = 0.01
#: Added to each level's count, so that a level absent from the reference has a finite distance.
_PSEUDOCOUNT = 0.5
#: A value counts as at most this many standard deviations beyond the reference rows' range.
_CLIP = 1e4
#: A coordinate with a standard deviation of at most this is constant.
_CONSTANT = 1e-6
#: Whitening divides by no smaller standard deviation than this, so that it does not undo the
#: floor of a variable that hardly varies.
_MIN_WHITENING_STD = 0.5
#: Correlations are shrunk by at least this share, so that their matrix can be inverted.
_MIN_SHRINKAGE = 1e-3
#: Stands in for the sum of squared correlations if there are none.
_MIN_SIGNAL = 1e-12
#: An extra ridge on the neighbours' weights, in case the neighbours are all equal.
_JITTER = 1e-9
#: Rows mapped to coordinates at once, and rows whose distances to all the reference are held.
_MAPPED_ROWS = 4096
_SEARCHED_ROWS = 256


@dataclass(frozen=True)
class Space:
    """Coordinates in which the reference rows have about equal variance in every direction.

    Each numeric variable goes through an increasing transform, and the results are whitened
    together. Each factor becomes a dummy per level, scaled for the chi-squared distance.
    """

    levels: Array
    #: For each variable: a numeric one's distinct values, and what they are mapped to; or, for a
    #: factor, its level numbers and the length of each level's dummy.
    knots: tuple[Array, ...]
    knot_values: tuple[Array, ...]
    #: Each variable's standard deviation, with its floor: (variables,).
    scale: Array
    #: (numeric variables, numeric variables)
    whitener: Array

    @classmethod
    def fit(cls, rows: Array, levels: Array, floor: Array) -> Space:
        """Fit to `rows`. `floor` bounds each variable's standard deviation away from zero."""
        scale = np.hypot(rows.std(axis=0), floor)
        knots = []
        knot_values = []
        for x, n_levels, std in zip(rows.T, levels, scale, strict=True):
            values, mapped = _factor_map(x, n_levels) if n_levels else _numeric_map(x, std)
            knots.append(values)
            knot_values.append(mapped)
        unwhitened = cls(levels, tuple(knots), tuple(knot_values), scale, np.empty(0))
        whitener = _whitener(unwhitened.map_numeric(rows))
        return cls(levels, unwhitened.knots, unwhitened.knot_values, scale, whitener)

    def __call__(self, rows: Array) -> Array:
        """Return (rows, coordinates): the numeric variables, then each factor's dummies."""
        coordinates = [self.map_numeric(rows) @ self.whitener]
        for j in np.flatnonzero(self.levels):
            dummies = rows[:, j, None] == self.knots[j]  # a 0/1 mask
            coordinates.append(dummies * self.knot_values[j])
        return np.column_stack(coordinates)

    def fields(self) -> dict[str, Any]:
        """Return the fields that a saved record holds for the space."""
        return {
            "levels": self.levels,
            "knots": list(self.knots),
            "images": list(self.knot_values),
            "spreads": self.scale,
            "whitener": self.whitener,
        }

    @classmethod
    def from_fields(cls, record: Record, n_variables: int) -> Space:
        levels = record.array("levels", (n_variables,))
        knots = record.items("knots", np.ndarray, n_variables)
        knot_values = record.items("images", np.ndarray, n_variables)
        for count, values, mapped in zip(levels, knots, knot_values, strict=True):
            paired = values.shape == mapped.shape == (count or values.size or 1,)
            record.require(paired, "knots", "does not match its images")
        n_numeric = int((levels == 0).sum())
        spreads = record.array("spreads", (n_variables,))
        return cls(
            levels, knots, knot_values, spreads, record.array("whitener", (n_numeric, n_numeric))
        )

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return int(np.maximum(self.levels, 1).sum())

    def map_numeric(self, rows: Array) -> Array:
        """Transform the numeric variables: interpolate between knots, and extrapolate linearly."""
        numeric = np.flatnonzero(self.levels == 0)
        result = np.empty((len(numeric), len(rows)))
        for mapped, j in zip(result, numeric, strict=True):
            x = rows[:, j]
            knots = self.knots[j]
            beyond = (x - np.clip(x, knots[0], knots[-1])) / self.scale[j]
            mapped[:] = np.interp(x, knots, self.knot_values[j]) + np.clip(beyond, -_CLIP, _CLIP)
        return result.T


@dataclass(frozen=True)
class Novelty:
    """The log distance from a row to the local hyperplane through its nearest reference rows.

    Unlike the mean distance to the neighbours, this is small for a row that lies between them. Half
    of the neighbours' own mean log distance is subtracted, so that sparse regions are not rejected
    wholesale.
    """

    space: Space
    #: The reference rows in that space: (reference rows, coordinates).
    reference: Array
    #: (reference rows,): each reference row's leave-one-out log distance.
    reference_distances: Array

    @classmethod
    def fit(cls, rows: Array, levels: Array, floor: Array) -> Novelty:
        """Take `rows` as the reference. `floor` is as in `Space.fit`."""
        space = Space.fit(rows, levels, floor)
        reference = space(rows)
        reference_distances, _ = _log_distances(reference, reference, leave_one_out=True)
        return cls(space, reference, reference_distances)

    def __call__(self, rows: Array) -> Array:
        """Return each row's novelty: (rows,)."""
        result = np.empty(len(rows))
        for block in slices(len(rows), _MAPPED_ROWS):
            result[block] = self.at(self.space(rows[block]))
        return result

    def at(self, points: Array, leave_one_out: bool = False) -> Array:
        """Return the novelty of `points`, which are already in the coordinates of `space`.

        With `leave_one_out`, the points must be the reference rows.
        """
        log_distance, neighbours = _log_distances(points, self.reference, leave_one_out)
        return log_distance - self.reference_distances[neighbours].mean(axis=1) / 2

    def fields(self) -> dict[str, Any]:
        """Return the fields that a saved record holds for the novelty score."""
        return self.space.fields() | {
            "reference": self.reference,
            "typical": self.reference_distances,
        }

    @classmethod
    def from_fields(cls, record: Record, n_variables: int) -> Novelty:
        space = Space.from_fields(record, n_variables)
        reference = record.array("reference", (None, space.width))
        return cls(space, reference, record.array("typical", (len(reference),), finite=False))


def spread_floor(rows: Array, weights: Array) -> Array:
    """Return (variables,): the `floor` of `Space.fit`, from the rows of all roles."""
    return _MIN_RELATIVE_STD * moments(rows, weights)[1]


def _numeric_map(x: Array, std: float) -> tuple[Array, Array]:
    """Return the distinct values, and the mean of each one's normal and standard score, centred.

    Normal scores tame skew and outliers; standard scores keep the gaps.
    """
    values, counts = np.unique(x, return_counts=True)
    normal_scores = ndtri((np.cumsum(counts) - counts / 2) / len(x))
    standard_scores = (values - x.mean()) / std
    both = normal_scores + standard_scores
    return values, (both - both @ counts / len(x)) / 2


def _factor_map(x: Array, n_levels: int) -> tuple[Array, Array]:
    """Return the level numbers, and the length of each one's dummy.

    In the chi-squared metric, the rarer a level, the farther it is from the others. Dividing by
    the degrees of freedom gives the whole factor about the variance of one numeric variable.
    """
    counts = np.bincount(x.astype(int), minlength=n_levels)
    share = (counts + _PSEUDOCOUNT) / len(x)
    df = max((counts > 0).sum() - 1, 1)
    return np.arange(n_levels), (share * df) ** -0.5


def _whitener(x: Array) -> Array:
    """Return W such that x @ W has about unit covariance, for centred columns `x`.

    Their correlations are shrunk towards zero as by Ledoit and Wolf (2004).
    """
    # 1. Standardise.
    n_rows, n_columns = x.shape
    std = np.maximum(x.std(axis=0), _CONSTANT)
    varies = std > _CONSTANT
    x = x / std
    std[~varies] = 1.0

    # 2. Shrink the correlations by the share of their squares that is sampling noise.
    correlation = x.T @ x / n_rows
    squared_lengths = (x**2).sum(axis=1)
    noise = ((squared_lengths**2).mean() - (correlation**2).sum()) / n_rows
    off_diagonal = correlation - np.diag(np.diag(correlation))
    signal = (off_diagonal**2).sum()
    shrinkage = np.clip(noise / max(signal, _MIN_SIGNAL), _MIN_SHRINKAGE, 1)
    shrunk = (1 - shrinkage) * correlation
    shrunk[np.diag_indices(n_columns)] = 1.0

    # 3. Invert their Cholesky factor.
    return (
        np.linalg.inv(np.linalg.cholesky(shrunk)).T / np.maximum(std, _MIN_WHITENING_STD)[:, None]
    )


def _log_distances(
    points: Array, reference: Array, leave_one_out: bool = False
) -> tuple[Array, Array]:
    """Return the log distances to the local hyperplanes, (points,), and neighbours, (points, k).

    With tⱼ the vector from a point to its j-th neighbour, the squared distance is the minimum of |Σ
    wⱼ tⱼ|² + ridge |w|² over weights with Σ wⱼ = 1. The ridge is the neighbours' total variance: it
    keeps the hyperplane from reaching far beyond them.

    With `leave_one_out`, the points are the reference rows, and none is its own neighbour.
    """
    available = len(reference) - 1 if leave_one_out else len(reference)
    k = max(min(NEIGHBOURS, available), 1)
    distance = np.empty(len(points))
    neighbours = np.empty((len(points), k), dtype=int)
    for block in slices(len(points), _SEARCHED_ROWS):
        # 1. Find the neighbours.
        to_reference = squared_distances(points[block], reference)
        if leave_one_out:
            np.fill_diagonal(to_reference[:, block], np.inf)
        neighbours[block] = np.argpartition(to_reference, k - 1, axis=1)[:, :k]

        # 2. Write the squared distance as w'Gw, with a G of (k, k) for each point.
        towards = reference[neighbours[block]] - points[block, None]
        gram = towards @ towards.swapaxes(1, 2)
        mean_square = np.trace(gram, axis1=1, axis2=2) / k
        variance = np.maximum(mean_square - gram.mean(axis=(1, 2)), 0)
        ridge = variance + _JITTER * (1 + mean_square)
        gram += ridge[:, None, None] * np.eye(k)

        # 3. Its minimum is 1 / (1'G⁻¹1).
        ones = np.ones((len(gram), k, 1))
        distance[block] = np.linalg.solve(gram, ones).sum(axis=(1, 2)) ** -0.5
    return np.log(distance + _RESOLUTION), neighbours
