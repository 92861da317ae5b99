"""Stateful transforms: formula functions that are fitted once and then applied to new rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from .._frame.sample import Array
from .._io.record import Record
from .._utils.limits import check_square


class Transform:
    """The fitted state of one call in a formula. `fit` and `apply` get the call's arguments."""

    #: The function's name in a formula, which is also its record's type in a saved file.
    name: ClassVar[str]

    @classmethod
    def fit(cls, *args: Any, **kwargs: Any) -> Self:
        raise NotImplementedError

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError

    def record(self) -> Record | None:
        """Return the fitted state as a record, or None if it cannot be saved."""
        return None

    @classmethod
    def from_record(cls, record: Record) -> Self:
        raise NotImplementedError


@dataclass(frozen=True)
class TransformFunction:
    """A transform in a formula's namespace. A direct call fits and applies it on the same rows."""

    transform: type[Transform]

    @property
    def __name__(self) -> str:
        return self.transform.name

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.transform.fit(*args, **kwargs).apply(*args, **kwargs)


@dataclass(frozen=True)
class UserTransform(Transform):
    """A transform that the user made with ``patsy.stateful_transform``."""

    fitted: Any

    @classmethod
    def fit(cls, transform_class: type, /, *args: Any, **kwargs: Any) -> Self:
        fitted = transform_class()
        fitted.memorize_chunk(*args, **kwargs)
        fitted.memorize_finish()
        return cls(fitted)

    def apply(self, *args: Any, **kwargs: Any) -> Any:
        return self.fitted.transform(*args, **kwargs)


@dataclass(frozen=True)
class Centre(Transform):
    """center(): subtracts each column's training mean."""

    name = "center"

    means: Array

    @classmethod
    def fit(cls, x: Any) -> Self:
        columns = np.asarray(x).reshape(len(x), -1)
        return cls((columns.sum(axis=0, dtype=np.longdouble) / len(columns)).astype(float))

    def apply(self, x: Any) -> Any:
        values = x if isinstance(x, pd.Series | pd.DataFrame) else np.asarray(x)
        return values - (self.means if values.ndim == 2 else self.means[0])

    def record(self) -> Record:
        return Record(self.name, means=self.means)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.array("means", (None,)))


@dataclass(frozen=True)
class Standardize(Transform):
    """standardize(): centres and scales by the training rows, with patsy's arguments."""

    name = "standardize"

    centre: float
    scale: float

    @classmethod
    def fit(cls, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0) -> Self:
        x = np.asarray(x, dtype=float)
        return cls(x.mean() if center else 0.0, (x.std(ddof=ddof) or 1.0) if rescale else 1.0)

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        return (np.asarray(x, dtype=float) - self.centre) / self.scale

    def record(self) -> Record:
        return Record(self.name, centre=self.centre, scale=self.scale)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.number("centre"), record.number("scale"))


class Scale(Standardize):
    """scale(): R's standardization, whose variance has the divisor n - 1."""

    name = "scale"

    @classmethod
    def fit(  # type: ignore[override]
        cls, x: Any, center: bool | float = True, scale: bool | float = True
    ) -> Self:
        x = np.asarray(x, dtype=float)
        centre = x.mean() * center if isinstance(center, bool) else center
        if scale is True:  # about the centre, even if that is not the mean
            scale = np.sqrt(((x - centre) ** 2).sum() / max(x.size - 1, 1))
        return cls(float(centre), float(scale or 1.0))


@dataclass(frozen=True)
class Polynomial(Transform):
    """poly(): polynomials that are orthonormal on the training rows, as in R."""

    name = "poly"

    centre: float
    scale: float
    #: (degree + 1, degree + 1): column j is polynomial j, in powers of the standardised variable.
    coefficients: Array

    @classmethod
    def fit(cls, x: Any, degree: int = 1, raw: bool = False) -> Self:
        x = np.asarray(x, dtype=float)
        if not 1 <= degree < len(np.unique(x)):
            raise ValueError(
                "degree must be at least 1, and less than the number of distinct values"
            )
        check_square(degree, "a polynomial", "Lower its degree")
        if raw:
            return cls(0.0, 1.0, np.eye(degree + 1))
        powers = np.vander((x - x.mean()) / x.std(), degree + 1, increasing=True)
        r_factor = np.linalg.qr(powers, mode="r")
        return cls(x.mean(), x.std(), np.linalg.inv(r_factor) * np.sign(np.diag(r_factor)))

    def apply(self, x: Any, *args: Any, **kwargs: Any) -> Array:
        z = (np.asarray(x, dtype=float) - self.centre) / self.scale
        return np.vander(z, len(self.coefficients), increasing=True) @ self.coefficients[:, 1:]

    def record(self) -> Record:
        return Record(self.name, centre=self.centre, scale=self.scale, mixing=self.coefficients)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        size = len(record.array("mixing", (None, None)))
        coefficients = record.array("mixing", (size, size))
        return cls(record.number("centre"), record.number("scale"), coefficients)
