"""The `Covariance` interface, and its kinds: from draws, from a matrix, or withheld."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeAlias, TypeVar

import numpy as np

from .._diagnostics.note import Note, SummaryRow
from .._frame.sample import Array
from .._io.record import Record
from .._utils.memo import Lazy

#: Maps rows of estimates, (sets, estimates), to rows of other quantities, (sets, quantities).
Quantities: TypeAlias = Callable[[Array], Array]
#: The step of the delta method's difference quotients, in standard errors.
_STEP = 0.01


class Covariance:
    """The sampling covariance of some estimates. This base class is for a fit that has none.

    Any method may start work that was put off, which is then done once for all threads. A subclass
    defines `available`, `cov`, `mapped` and its storage, and is decorated with `register`.
    """

    #: The type of the record in a saved file.
    kind: ClassVar[str] = "no covariance"

    def available(self) -> bool:
        """Return whether there are standard errors."""
        return False

    def require(self) -> None:
        """Raise an error that gives the cause, unless there are standard errors."""
        if not self.available():
            raise ValueError("This fit has no standard errors.")

    def cov(self) -> Array:
        """Return the covariance matrix: (estimates, estimates)."""
        raise NotImplementedError

    def errors(self) -> Array:
        """Return (estimates,): the standard errors."""
        return np.sqrt(np.diag(self.cov()))

    def draws(self) -> Array | None:
        """Return the draws, (draws, estimates), or None if the covariance is not from draws."""
        return None

    def unused_draws(self) -> Array | None:
        """Return any bootstrap draws, (draws, estimates), that give no standard errors."""
        return None

    def mapped(self, function: Quantities) -> Covariance:
        """Return the covariance of a function of the estimates."""
        if self.available():
            raise NotImplementedError
        return self

    def derived(self, function: Quantities, estimates: Array) -> tuple[Array, Covariance]:
        """Return a function's value at the `estimates`, and its covariance."""
        return function(estimates[None])[0], self.mapped(function)

    def shifted(self, amounts: Array) -> Self:
        """Return the covariance of the estimates plus constant `amounts`, (estimates,)."""
        return self

    def uninflated(self) -> Covariance:
        """Return the covariance to report for the coefficients, without any variance inflation."""
        return self

    def prior_standard_error(self) -> float | None:
        """Return the standard error of an estimated prior."""
        return None

    def summary_rows(self, intervals: str, units: str | None) -> Iterator[SummaryRow]:
        """Yield the summary's rows on standard errors.

        `intervals` is a kind, such as "normal", and `units` describes any clusters and strata.
        """
        return iter(())

    def failure_notes(self) -> Iterator[Note]:
        """Yield notes on why there are no standard errors, or why they are in doubt."""
        return iter(())

    def method_notes(self) -> Iterator[Note]:
        """Yield notes on how the standard errors were found."""
        return iter(())

    @property
    def wanted(self) -> bool:
        """Whether the user asked for standard errors. This starts no work."""
        return False

    def record(self) -> Record:
        return Record(self.kind)

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        """Read a covariance of `size` estimates from its record."""
        return cls()


#: Every kind of covariance that a saved file can hold.
COVARIANCES: dict[str, type[Covariance]] = {Covariance.kind: Covariance}
_Covariance = TypeVar("_Covariance", bound=type[Covariance])


def register(covariance: _Covariance) -> _Covariance:
    """Make a kind of covariance known to `load`."""
    COVARIANCES[covariance.kind] = covariance
    return covariance


def read_covariance(record: Record, size: int) -> Covariance:
    """Return the covariance of `size` estimates that a record holds."""
    return record.chosen(COVARIANCES, "covariance").from_record(record, size)


class FromDraws(Covariance):
    """A covariance that is the sample covariance of its `draws`."""

    def draws(self) -> Array:
        raise NotImplementedError

    def available(self) -> bool:
        return len(self.draws()) >= 2

    def cov(self) -> Array:
        return np.atleast_2d(np.cov(self.draws().T))

    def errors(self) -> Array:
        # Column by column, so that each is summed in the same way wherever it lies in memory.
        return np.ascontiguousarray(self.draws().T).std(axis=1, ddof=1)

    def mapped(self, function: Quantities) -> Draws:
        return Draws(function(self.draws()))

    def derived(self, function: Quantities, estimates: Array) -> tuple[Array, Draws]:
        values = function(np.vstack([estimates, self.draws()]))  # one call, as it may be costly
        return values[0], Draws(values[1:])


@register
@dataclass(frozen=True)
class Draws(FromDraws):
    """A covariance from stored draws: (draws, estimates)."""

    kind = "draws"

    values: Array

    def draws(self) -> Array:
        return self.values

    def shifted(self, amounts: Array) -> Self:
        return replace(self, values=self.values + amounts)

    def record(self) -> Record:
        return Record(self.kind, values=self.values)

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        return cls(record.array("values", (None, size)))


class FromMatrix(Covariance):
    """A covariance that is given as a matrix, and maps to other quantities by the delta method."""

    #: (estimates,): the point estimates.
    estimates: Array

    def available(self) -> bool:
        return True

    def shifted(self, amounts: Array) -> Self:
        moved = copy.copy(self)
        vars(moved)["estimates"] = self.estimates + amounts  # a subclass may be frozen
        return moved

    def mapped(self, function: Quantities) -> Known:
        return self.derived(function, self.estimates)[1]

    def derived(self, function: Quantities, estimates: Array) -> tuple[Array, Known]:
        # Step along the principal axes of the correlations, so that the units do not matter.
        standard_errors = self.errors()
        scale = np.where(standard_errors > 0, standard_errors, 1.0)
        variances, axes = np.linalg.eigh(self.cov() / np.outer(scale, scale))
        steps = _STEP * (axes * np.sqrt(np.maximum(variances, 0))).T * scale
        values = function(np.vstack([estimates, estimates + steps, estimates - steps]))
        above, below = np.split(values[1:], 2)
        changes = (above - below) / (2 * _STEP)
        return values[0], Known(values[0], changes.T @ changes)


@register
@dataclass(frozen=True)
class Known(FromMatrix):
    """A covariance from a stored matrix: (estimates, estimates)."""

    kind = "matrix"

    estimates: Array
    matrix: Array

    def cov(self) -> Array:
        return self.matrix

    def record(self) -> Record:
        return Record(self.kind, estimates=self.estimates, matrix=self.matrix)

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        return cls(record.array("estimates", (size,)), record.array("matrix", (size, size)))


@register
@dataclass(frozen=True)
class Information(FromMatrix):
    """The inverse information of Firth's penalised likelihood, with any design effect."""

    kind = "information"

    estimates: Array
    #: That matrix, and an inflated one with which Wald intervals for derived quantities cover.
    matrices: Lazy[tuple[Array, Array]]

    def cov(self) -> Array:
        return self.matrices()[1]

    def uninflated(self) -> Covariance:
        return Known(self.estimates, self.matrices()[0])

    def record(self) -> Record:
        return Record(self.kind, estimates=self.estimates, matrices=np.stack(self.matrices()))

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        plain, inflated = record.array("matrices", (2, size, size))
        return cls(record.array("estimates", (size,)), Lazy.known((plain, inflated)))

    @property
    def wanted(self) -> bool:
        return True

    def summary_rows(self, intervals: str, units: str | None) -> Iterator[SummaryRow]:
        effect = "" if units is None else f", with the design effect of {units}"
        yield "Intervals", f"profile penalised likelihood{effect}"


@register
@dataclass(frozen=True)
class Withheld(Covariance):
    """The covariance of a fit with no valid standard errors: all NaN, with `bootstrap` draws."""

    kind = "withheld"

    estimates: Array
    bootstrap: Covariance

    def available(self) -> bool:
        return True

    def cov(self) -> Array:
        return np.full((len(self.estimates),) * 2, np.nan)

    def errors(self) -> Array:
        return np.full(len(self.estimates), np.nan)

    def unused_draws(self) -> Array | None:
        return self.bootstrap.draws() if self.bootstrap.available() else None

    def shifted(self, amounts: Array) -> Self:
        bootstrap = self.bootstrap.shifted(amounts)
        return replace(self, estimates=self.estimates + amounts, bootstrap=bootstrap)

    def mapped(self, function: Quantities) -> Withheld:
        return self.derived(function, self.estimates)[1]

    def derived(self, function: Quantities, estimates: Array) -> tuple[Array, Withheld]:
        values = function(estimates[None])[0]
        return values, Withheld(values, Covariance())

    def prior_standard_error(self) -> float | None:
        return self.bootstrap.prior_standard_error()

    def summary_rows(self, intervals: str, units: str | None) -> Iterator[SummaryRow]:
        design = "" if units is None else f"; the rows are in {units}"
        yield "Intervals", f"no standard errors (see the notes){design}"

    def record(self) -> Record:
        return Record(self.kind, estimates=self.estimates, bootstrap=self.bootstrap.record())

    @classmethod
    def from_record(cls, record: Record, size: int) -> Self:
        bootstrap = read_covariance(record.child("bootstrap"), size)
        return cls(record.array("estimates", (size,)), bootstrap)
