"""Functions for formulas that learn from the training rows and reuse that on new ones.

Each follows patsy's protocol for stateful transforms and is named after its R counterpart.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.limits import check_width
from .._core.sample import Array


class _Learned:
    """Calls `learn` once on the training column, then `apply` on any column."""

    def memorize_chunk(self, x: Any, *args: Any, **kwargs: Any) -> None:
        self.learn(np.asarray(x, dtype=float), *args, **kwargs)

    def memorize_finish(self) -> None:
        """Nothing is left to do: the training rows come as one chunk."""

    def transform(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        return self.apply(np.asarray(x, dtype=float))

    def learn(self, x: Array, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError

    def apply(self, x: Array) -> Array:
        raise NotImplementedError


class Spline(_Learned):
    """bs(): patsy's basis and arguments, continued past the boundary knots as R does."""

    def learn(
        self,
        x: Array,
        df: int | None = None,
        knots: Any = None,
        degree: int = 3,
        include_intercept: bool = False,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
    ) -> None:
        low = x.min() if lower_bound is None else lower_bound
        high = x.max() if upper_bound is None else upper_bound
        fewest = degree + include_intercept
        check_width(df or 0, dense=True)
        if knots is None:
            if df is not None and df < fewest:
                raise ValueError(f"df must be at least {fewest}")
            knots = np.quantile(x, np.linspace(0, 1, (df or fewest) - fewest + 2)[1:-1])
        knots = np.sort(np.ravel(knots))
        if not low < high or (knots < low).any() or (knots > high).any():
            raise ValueError(f"the column must vary, and the knots lie from {low:g} to {high:g}")
        # A knot on the boundary would leave an empty piece there, with nothing to continue.
        inner = knots[(knots > low) & (knots < high)]
        self.knots = np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
        self.degree, self.first = degree, int(not include_intercept)

    def apply(self, x: Array) -> Array:
        from scipy.interpolate import BSpline

        size = len(self.knots) - self.degree - 1
        return BSpline(self.knots, np.eye(size), self.degree)(x)[:, self.first :]


class Polynomial(_Learned):
    """poly(): polynomials that are orthonormal on the training rows."""

    def learn(self, x: Array, degree: int = 1, raw: bool = False) -> None:
        if not 1 <= degree < len(np.unique(x)):
            raise ValueError(
                "degree must be at least 1, and less than the number of distinct values"
            )
        check_width(degree, dense=True)
        self.centre: float = 0.0 if raw else x.mean()
        self.scale: float = 1.0 if raw else x.std()
        self.mixing = np.eye(degree + 1)
        if not raw:
            triangle = np.linalg.qr(self._powers(x), mode="r")
            self.mixing = np.linalg.inv(triangle) * np.sign(np.diag(triangle))

    def apply(self, x: Array) -> Array:
        return self._powers(x) @ self.mixing[:, 1:]

    def _powers(self, x: Array) -> Array:
        return np.vander((x - self.centre) / self.scale, len(self.mixing), increasing=True)


class Standardize(_Learned):
    """standardize(): patsy's arguments, without its loop over rows."""

    def learn(self, x: Array, center: bool = True, rescale: bool = True, ddof: int = 0) -> None:
        self.centre = x.mean() if center else 0.0
        self.scale = (x.std(ddof=ddof) or 1.0) if rescale else 1.0

    def apply(self, x: Array) -> Array:
        return (x - self.centre) / self.scale


class Scale(Standardize):
    """scale(): as R's, which divides by n - 1."""

    def learn(self, x: Array) -> None:  # type: ignore[override]
        super().learn(x, ddof=1)


LEARNED = {"bs": Spline, "poly": Polynomial, "standardize": Standardize, "scale": Scale}
