"""Transforms from a formula's model matrix to the columns that a learner fits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import Array
from .._io.record import Record
from .._model_selection.ordering import column_order
from .._optimize.matrix import slices
from .basis import Basis, squared_distances
from .scaling import Scaling, is_constant, standardise, without_constant


class ModelMatrix(NamedTuple):
    """The training rows' model matrix, and the positions of its special columns."""

    #: (rows, columns) and (rows,).
    x: Array
    weights: Array
    intercept: Array
    #: The columns that add up to one: the intercept, or a factor's dummies in its place.
    unit: Array
    offsets: Array
    #: For each factor that is a term on its own: its first column, and its contrast.
    factors: tuple[tuple[int, Array], ...] = ()


@dataclass(frozen=True)
class Features:
    """The transform to the fitted columns: a scaling and any kernel basis, or else `variables`."""

    scaling: Scaling
    basis: Basis | None = None
    variables: Variables | None = None

    def __call__(self, x: Array) -> Array:
        if self.variables is not None:
            return self.variables(x)
        scaled = self.scaling.apply(x)
        return scaled if self.basis is None else self.basis(scaled)

    @property
    def width(self) -> int:
        """The number of fitted columns."""
        if self.variables is not None:
            return len(self.variables.levels)
        return len(self.scaling.kept) if self.basis is None else 1 + self.basis.mixing.shape[1]

    @property
    def intercept(self) -> bool:
        """Whether the first fitted column is constant."""
        return bool(self.scaling.unit.size) or self.basis is not None

    @property
    def rows_kept(self) -> str | None:
        """A description of any training rows that the transform stores."""
        if self.basis is None:
            return None
        return f"the kernel's {len(self.basis.landmarks)} landmarks"

    def record(self) -> Record:
        kernel = None
        if self.basis is not None:
            basis = self.basis
            kernel = Record(
                "kernel", landmarks=basis.landmarks, width=basis.width, mixing=basis.mixing
            )
        return Record(
            "features",
            kept=self.scaling.kept,
            centre=self.scaling.centre,
            scale=self.scaling.scale,
            unit=self.scaling.unit,
            kernel=kernel,
            variables=self.variables and self.variables.record(),
        )

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        """Read the transform from its record. `n_columns` is the width of the model matrix."""
        kept = record.positions("kept", n_columns)
        scale = record.array("scale", kept.shape, finite=False)  # infinite if a column is constant
        record.require(bool((scale > 0).all()), "scale", "is not positive")
        centre = record.array("centre", kept.shape)
        scaling = Scaling(kept, centre, scale, record.positions("unit", n_columns))
        variables = record.added(record.child, "variables", "variables")
        kernel = record.optional(record.child, "kernel", "kernel")
        if variables is not None:
            return cls(scaling, variables=Variables.from_record(variables, n_columns))
        if kernel is None:
            return cls(scaling)
        landmarks = kernel.array("landmarks", (None, len(kept)))
        mixing = kernel.array("mixing", (len(landmarks), None))
        return cls(scaling, Basis(landmarks, kernel.number("width"), mixing))


class NoFeatures(Features):
    """The identity transform, for `RawRows`."""

    def __call__(self, x: Array) -> Array:
        return x


class FittedFeatures(NamedTuple):
    """A fitted transform, and the training rows' fitted columns."""

    features: Features
    x: Array
    #: Whether constant and aliased columns were looked for and left out.
    pruned: bool


def for_coefficients(matrix: ModelMatrix, penalised: bool = True) -> FittedFeatures:
    """Standardise the columns, keep any intercept, and leave out those that are aliased."""
    unit = np.setdiff1d(matrix.unit, matrix.offsets)
    scaling, x = standardise(matrix.x, matrix.weights, unit, penalised, matrix.offsets)
    require_columns(len(scaling.kept))
    return FittedFeatures(Features(scaling), x, pruned=True)


def without_intercept(matrix: ModelMatrix, raw: bool = False) -> FittedFeatures:
    """Keep every column but the intercept, standardised unless `raw`."""
    _refuse_offset(matrix)
    scaling = without_constant(matrix.x, matrix.weights, matrix.intercept, raw)
    require_columns(len(scaling.kept))
    return FittedFeatures(Features(scaling), scaling.apply(matrix.x), pruned=False)


def as_variables(matrix: ModelMatrix) -> FittedFeatures:
    """Keep the numeric columns as they are, and turn each factor's columns into level codes."""
    _refuse_offset(matrix)
    variables = Variables.fit(matrix.x, matrix.weights, matrix.factors)
    if not len(variables.levels):
        raise ValueError("The formula has no input that varies. Add a term.")
    scaling = without_constant(matrix.x, matrix.weights, matrix.intercept, raw=True)
    return FittedFeatures(Features(scaling, variables=variables), variables(matrix.x), pruned=False)


def untouched(matrix: ModelMatrix) -> FittedFeatures:
    """Keep `RawRows` as they are. They count as a single column."""
    one = np.arange(1)
    return FittedFeatures(
        NoFeatures(Scaling(one, np.zeros(1), np.ones(1), one[:0])), matrix.x, False
    )


def require_columns(count: int) -> None:
    """Raise an error if there are no columns to fit."""
    if not count:
        raise ValueError("The formula has nothing to fit. Add a term, or keep the intercept.")


def _refuse_offset(matrix: ModelMatrix) -> None:
    if matrix.offsets.size:
        raise ValueError("An offset needs model='linear' or 'rbf'. Leave it out.")


_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Variables:
    """Recovers the numeric columns and the factors' level codes from a model matrix."""

    #: The positions of the numeric columns that vary.
    numeric: Array
    #: Each factor's first column, and its contrast: (levels, columns).
    factors: tuple[tuple[int, Array], ...]

    @classmethod
    def fit(cls, x: Array, weights: Array, factors: Sequence[tuple[int, Array]]) -> Self:
        """Find the variables that vary. They go in `column_order`, not the order of the terms."""
        is_numeric = ~is_constant(x)
        varying = []
        for start, contrast in factors:
            columns = slice(start, start + contrast.shape[1])
            if is_numeric[columns].any():
                varying.append((start, contrast))
            is_numeric[columns] = False
        numeric = np.flatnonzero(is_numeric)
        order = column_order(cls(numeric, tuple(varying))(x), weights)
        of_factors = order[order >= len(numeric)] - len(numeric)
        return cls(numeric[order[order < len(numeric)]], tuple(varying[j] for j in of_factors))

    @property
    def levels(self) -> Array:
        """(variables,): each factor's number of levels, and 0 for a numeric variable."""
        return np.array([0] * len(self.numeric) + [len(each) for _, each in self.factors], int)

    def __call__(self, x: Array) -> Array:
        """Return (rows, variables) for rows of the model matrix."""
        result = np.empty((len(x), len(self.levels)))
        for block in slices(len(x), _BLOCK_ROWS):
            levels = [
                squared_distances(x[block, start : start + contrast.shape[1]], contrast).argmin(1)
                for start, contrast in self.factors
            ]
            result[block] = np.column_stack([x[block, self.numeric], *levels])
        return result

    def record(self) -> Record:
        factors = [Record("factor", start=start, contrast=each) for start, each in self.factors]
        return Record("variables", numeric=self.numeric, factors=factors)

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        factors = []
        for each in record.items("factors", Record):
            start, contrast = each.whole("start"), each.array("contrast", (None, None))
            each.require(start + contrast.shape[1] <= n_columns, "start", "is out of range")
            factors.append((start, contrast))
        return cls(record.positions("numeric", n_columns), tuple(factors))
