"""Spline bases for formulas, with the arguments of R's or patsy's functions.

The bases are evaluated here from the stored knots, so that a new version of patsy cannot change a
saved model's predictions.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .._frame.sample import Array
from .._io.record import Record
from .._utils.limits import check_square
from .transforms import Transform


@dataclass(frozen=True)
class BSpline(Transform):
    """bs(): B-splines, extrapolated past the boundary knots as in R."""

    name = "bs"

    #: All the knots, with each boundary knot repeated degree + 1 times.
    knots: Array
    degree: int
    include_intercept: bool

    @classmethod
    def fit(
        cls,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        *,
        intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> Self:
        x, low, high = _within_boundary(np.asarray(x, dtype=float), Boundary_knots)
        low = low if lower_bound is None else lower_bound
        high = high if upper_bound is None else upper_bound
        include_intercept = include_intercept or intercept
        knots = _inner_knots(x, knots, df, min_df=degree + int(include_intercept))
        _check_knots(knots, low, high)
        # An inner knot on the boundary would leave an empty piece, which cannot be extrapolated.
        inner = knots[(knots > low) & (knots < high)]
        all_knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
        return cls(all_knots, int(degree), bool(include_intercept))

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        from scipy import interpolate

        size = len(self.knots) - self.degree - 1
        basis = interpolate.BSpline(self.knots, np.eye(size), self.degree)(np.asarray(x, float))
        return basis if self.include_intercept else basis[:, 1:]

    def record(self) -> Record:
        return Record(
            self.name, knots=self.knots, degree=self.degree, intercept=self.include_intercept
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.array("knots", (None,)), record.whole("degree"), record.flag("intercept"))


@dataclass(frozen=True)
class NaturalSpline(Transform):
    """ns(): R's natural cubic splines, which are linear past the boundary knots."""

    name = "ns"

    #: The knots of the underlying cubic B-splines.
    knots: Array
    #: (B-splines, columns): the combinations whose second derivative is 0 at the boundary knots.
    null_space: Array

    @classmethod
    def fit(
        cls,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        intercept: bool = False,
        Boundary_knots: Any = None,
    ) -> Self:
        x, low, high = _within_boundary(_vector(x), Boundary_knots)
        inner = _inner_knots(x, knots, df, min_df=1 + int(intercept))
        _check_knots(inner, low, high)
        within = inner[(inner > low) & (inner < high)]
        if len(inner) and not len(within):
            raise ValueError("its knots all lie on the boundary; give knots=, or a lower df")
        if len(within) < len(inner):  # R moves such knots an eighth of the way to the next
            inner = np.clip(inner, low + (within[0] - low) / 8, high - (high - within[-1]) / 8)
        all_knots = np.concatenate([[low] * 4, inner, [high] * 4])
        columns = np.eye(len(all_knots) - 4)[:, 0 if intercept else 1 :]
        curvatures = _cubic_bspline(all_knots, columns)([low, high], 2) + 0.0
        return cls(all_knots, columns @ _null_space(curvatures, curvatures))

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        x = _vector(x)
        splines = _cubic_bspline(self.knots, self.null_space)
        nearest = np.clip(x, self.knots[0], self.knots[-1])
        basis = splines(nearest)
        outside = x != nearest
        basis[outside] += (x - nearest)[outside, None] * splines(nearest[outside], 1)
        return basis

    def record(self) -> Record:
        return Record(self.name, knots=self.knots, allowed=self.null_space)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        knots = record.array("knots", (None,))
        return cls(knots, record.array("allowed", (len(knots) - 4, None)))


@dataclass(frozen=True)
class CubicSpline(Transform):
    """cr(): mgcv's cubic regression splines. Each is 1 at one knot and 0 at the others."""

    name = "cr"
    #: Whether the basis is periodic, so that the last knot coincides with the first.
    cyclic: ClassVar[bool] = False

    knots: Array
    #: (splines, splines): row i has each spline's second derivative at knot i.
    curvatures: Array
    #: (splines, columns): the combinations that meet any constraints.
    null_space: Array | None

    @classmethod
    def fit(
        cls,
        x: Any,
        df: int | None = None,
        knots: Any = None,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        constraints: Any = None,
    ) -> Self:
        x = _vector(x)
        low = x.min() if lower_bound is None else lower_bound
        high = x.max() if upper_bound is None else upper_bound
        if df is None and knots is None:
            raise ValueError("give df or knots")
        n_inner = None
        if df is not None:
            check_square(df, "a spline", "Lower its df")
            n_constraints = 0 if constraints is None else len(np.atleast_2d(constraints))
            # There is a spline per knot, less one if cyclic; each constraint removes one more.
            n_inner = df + n_constraints + int(cls.cyclic) - 2
            if min(n_inner, df - 1) < 0:
                raise ValueError(f"df must be at least {max(df - n_inner, 1)}")
        all_knots = _cubic_knots(x, knots, n_inner, low, high)
        free = cls(all_knots, cls._curvatures(np.diff(all_knots)), None)
        if constraints is None:
            return free
        return cls(all_knots, free.curvatures, _null_space(constraints, free.apply(x)))

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Any:
        """Return the basis. A cubic piece is fixed by its ends' values and second derivatives."""
        points = self._wrapped(_vector(x)) if self.cyclic else _vector(x)
        knots = self.knots
        left = np.clip(np.searchsorted(knots, points) - 1, 0, len(knots) - 2)
        right = (left + 1) % len(self.curvatures)
        width = np.diff(knots)[left]
        to_right = knots[left + 1] - points
        from_left = points - knots[left]

        def curvature_weight(distance: Array, beyond: Array) -> Array:
            # Past the boundary there is no cubic part, because a natural spline is linear there.
            cubic = np.where(beyond, 0.0, distance * distance * distance / (6 * width))
            return (cubic - width * distance / 6)[:, None]

        values = np.eye(len(self.curvatures))
        basis = (to_right / width)[:, None] * values[left]
        basis += (from_left / width)[:, None] * values[right]
        basis += curvature_weight(to_right, points > knots[-1]) * self.curvatures[left]
        basis += curvature_weight(from_left, points < knots[0]) * self.curvatures[right]
        if self.null_space is not None:
            basis = np.dot(basis, self.null_space)
        return pd.DataFrame(basis, x.index) if isinstance(x, pd.Series | pd.DataFrame) else basis

    def record(self) -> Record:
        return Record(
            self.name, knots=self.knots, curvatures=self.curvatures, allowed=self.null_space
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        knots = record.array("knots", (None,))
        size = len(knots) - int(cls.cyclic)
        allowed = record.optional(record.array, "allowed", (size, None))
        return cls(knots, record.array("curvatures", (size, size)), allowed)

    @staticmethod
    def _curvatures(widths: Array) -> Array:
        """Return the second derivatives that give a continuous slope; they are 0 at both ends."""
        from scipy.linalg import solve_banded

        n_inner = len(widths) - 1
        curvatures = np.zeros((n_inner + 2, n_inner + 2))
        if n_inner:
            bands = np.zeros((3, n_inner))
            bands[0, 1:] = bands[2, :-1] = widths[1:-1] / 6
            bands[1] = (widths[:-1] + widths[1:]) / 3
            slopes = np.diff(np.eye(n_inner + 2), axis=0) / widths[:, None]
            curvatures[1:-1] = solve_banded((1, 1), bands, np.diff(slopes, axis=0))
        return curvatures

    def _wrapped(self, x: Array) -> Array:
        low = self.knots[0]
        high = self.knots[-1]
        x = np.where(x > high, low + (x - high) % (high - low), x)
        return np.where(x < low, high - (low - x) % (high - low), x)


class CyclicSpline(CubicSpline):
    """cc(): cyclic cubic splines, for an hour of the day or a day of the year."""

    name = "cc"
    cyclic = True

    @staticmethod
    def _curvatures(widths: Array) -> Array:
        """Return the second derivatives that give a continuous slope around the cycle.

        With under three splines, a knot's two neighbours are one knot. As in patsy, only one of
        the two pieces that join them then counts.
        """
        before = np.roll(widths, 1)
        curvature_terms = np.diag((before + widths) / 3)
        slope_changes = np.diag(-1 / before - 1 / widths)
        for knot, width in enumerate(before):
            neighbours = [knot, knot - 1], [knot - 1, knot]
            curvature_terms[neighbours] = width / 6
            slope_changes[neighbours] = 1 / width
        return np.linalg.solve(curvature_terms, slope_changes)


@dataclass(frozen=True)
class TensorProduct(Transform):
    """te(): the tensor product of several bases, row by row."""

    name = "te"

    #: (products, columns): the combinations that meet any constraints.
    null_space: Array | None

    @classmethod
    def fit(cls, *bases: Any, constraints: Any = None) -> Self:
        if constraints is None:
            return cls(None)
        return cls(_null_space(constraints, cls(None).apply(*bases)))

    def apply(self, *bases: Any, constraints: Any = None) -> Array:
        def product(inner: Array, outer: Array) -> Array:
            return (outer[:, :, None] * inner[:, None, :]).reshape(len(inner), -1)

        matrices = [np.ascontiguousarray(basis, float).reshape(len(basis), -1) for basis in bases]
        products = functools.reduce(product, reversed(matrices))
        return products if self.null_space is None else np.dot(products, self.null_space)

    def record(self) -> Record:
        return Record(self.name, allowed=self.null_space)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.optional(record.array, "allowed", (None, None)))


def _vector(x: Any) -> Array:
    values = np.asarray(x, dtype=float)
    if values.size != len(values):
        raise ValueError("a spline takes one column")
    return values.ravel()


def _cubic_bspline(knots: Array, combinations: Array) -> Any:
    from scipy import interpolate

    return interpolate.BSpline(knots, combinations, 3)


def _within_boundary(x: Array, boundary: Any) -> tuple[Array, float, float]:
    """Return the values of `x` between the boundary knots, and the lower and upper knot."""
    if boundary is None:
        return x, x.min(), x.max()
    low, high = sorted(boundary)
    return x[(x >= low) & (x <= high)], low, high


def _inner_knots(x: Array, given: Any, df: int | None, min_df: int) -> Array:
    """Return the knots `given`, or else ``df - min_df`` equally spaced quantiles of `x`."""
    check_square(df or 0, "a spline", "Lower its df")
    if given is not None:
        return np.sort(np.ravel(given))
    if df is not None and df < min_df:
        raise ValueError(f"df must be at least {min_df}")
    return np.quantile(x, np.linspace(0, 1, (df or min_df) - min_df + 2)[1:-1])


def _check_knots(inner: Array, low: float, high: float) -> None:
    if not low < high or (inner < low).any() or (inner > high).any():
        raise ValueError(
            f"the column must vary, and the knots must lie between {low:g} and {high:g}"
        )


def _cubic_knots(x: Array, given: Any, n_inner: int | None, low: float, high: float) -> Array:
    """Return all the knots. Inner ones are `given`, or are quantiles of the distinct values."""
    if given is not None:
        inner = np.unique(given)
    else:
        assert n_inner is not None
        distinct = np.unique(x[(x >= low) & (x <= high)])
        percentiles = np.linspace(0, 100, n_inner + 2)[1:-1]
        inner = np.percentile(distinct, percentiles) if distinct.size else np.empty(0)
    _check_knots(inner, low, high)
    knots = np.unique([low, *inner, high]).astype(float)
    wanted = len(inner) if n_inner is None else n_inner
    if len(knots) != wanted + 2 or len(inner) != wanted:
        raise ValueError(f"it needs {wanted} distinct knots between {low:g} and {high:g}")
    return knots


def _null_space(constraints: Any, basis: Array) -> Array:
    """Return an orthonormal basis of the coefficients b with constraints @ b = 0."""
    from scipy.linalg import qr

    if isinstance(constraints, str) and constraints == "center":
        constraints = basis.mean(axis=0)
    constraints = np.atleast_2d(np.asarray(constraints, dtype=float))
    if constraints.shape[1:] != basis.shape[1:]:
        raise ValueError(f"constraints must be 'center', or have {basis.shape[1]} columns")
    return qr(constraints.T)[0][:, len(constraints) :]
