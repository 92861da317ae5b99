"""Decide which linear functions of the coefficients the training rows can estimate.

A function c'β is estimable if c is a linear combination of the rows of the model matrix, and so is
orthogonal to its null space (Searle 1971). Otherwise its value depends on which of the aliased
columns were dropped. Predictions, marginal effects and contrasts are all judged by this one test.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._formula.model_spec import ModelSpec
from .._io.record import Record
from .._learners.scaling import Scaling, is_constant
from .sample import Array

#: A vector that is not orthogonal to the null space is not orthogonal to a random vector in it,
#: with probability 1. So this many random vectors serve in place of a basis of any size.
_N_VECTORS = 3
#: The tolerance, in standard deviations of an aliased column. It is raised to `_MARGIN` times the
#: training rows' largest departure, since a column is dropped if it is very nearly aliased.
_TOLERANCE = 1e-5
_MARGIN = 100
#: A constant column has no standard deviation, and takes this share of its size for one.
_CONSTANT_SCALE = 1e-3
#: A number is nearly constant if fewer rows than this, and than this share, have another value.
_FEW_ROWS = 10
_SMALL_SHARE = 0.1


@dataclass(frozen=True)
class NullSpace:
    """The null space of a model matrix that has aliased columns."""

    #: (columns,): a point in the span of the rows. Subtracting it avoids cancellation.
    origin: Array
    #: (columns, vectors): vectors in the null space, scaled so that the tolerance is 1. The first
    #: `_N_VECTORS` ignore the aliased columns of constant and nearly constant variables.
    vectors: Array

    @classmethod
    def of(cls, spec: ModelSpec, scaling: Scaling, inputs: Array, x: Array) -> Self | None:
        """Return the null space of `x`, of which `scaling` kept independent columns.

        There is none if every function is estimable; or if the columns outnumber the rows, so that
        the penalty decides every coefficient.
        """
        not_aliased = [*scaling.kept, *spec.offset_columns, *spec.intercept_column]
        dropped = np.setdiff1d(np.arange(x.shape[1]), not_aliased)
        if not dropped.size or len(x) < len(scaling.kept):
            return None

        # 1. Take random combinations of the dropped columns.
        constant = is_constant(x)
        origin = np.where(constant, x[0], x.mean(axis=0)) * bool(scaling.unit.size)
        centred = x[:, dropped] - origin[dropped]
        scale = np.sqrt(np.mean(centred**2, axis=0))
        scale = np.where(
            constant[dropped], _CONSTANT_SCALE * np.maximum(np.abs(x[0, dropped]), 1), scale
        )
        draws = np.random.default_rng(0).normal(size=(len(dropped), 2 * _N_VECTORS))
        is_of_constants = np.isin(dropped, _columns_of_constants(spec, inputs))
        draws[is_of_constants, :_N_VECTORS] = draws[~is_of_constants, _N_VECTORS:] = 0.0
        vectors = np.zeros((x.shape[1], 2 * _N_VECTORS))
        vectors[dropped] = draws / scale[:, None]

        # 2. Subtract the combinations of the kept columns that equal them.
        combined = centred @ vectors[dropped]
        largest_residual = 0.0
        if combined.any():
            standardised = scaling.apply(x)
            coef = np.linalg.lstsq(standardised, combined, rcond=None)[0]
            vectors[scaling.kept] = -scaling.restore(coef.T).T
            largest_residual = np.abs(combined - standardised @ coef).max()
        return cls(origin, vectors / max(_TOLERANCE, _MARGIN * largest_residual))

    def ignoring_constants(self) -> NullSpace | None:
        """Return the part that constant and nearly constant variables do not explain, if any."""
        vectors = self.vectors[:, :_N_VECTORS]
        return NullSpace(self.origin, vectors) if vectors.any() else None

    def products(self, x: Array) -> Array:
        """Return (rows, vectors): the products of a model matrix's rows with the `vectors`."""
        return (x - self.origin) @ self.vectors

    def record(self) -> Record:
        return Record("null space", origin=self.origin, vectors=self.vectors)

    @classmethod
    def from_record(cls, record: Record, n_columns: int) -> Self:
        return cls(record.array("origin", (n_columns,)), record.array("vectors", (n_columns, None)))


def is_estimable(products: Array) -> Array:
    """Return which functions are estimable, given their products with `NullSpace.vectors`."""
    return np.asarray((np.abs(products) <= 1).all(axis=-1))


def not_estimable(what: str) -> str:
    """Return the explanation of why `what`, a plural noun phrase, are NaN."""
    return (
        f"{what} are not estimable, and are NaN: they need a combination of levels that no "
        "training row has, or they depend on the separate effects of columns that are collinear in "
        "the training rows. Merge levels, or drop the terms that summary() lists as aliased."
    )


def _columns_of_constants(spec: ModelSpec, inputs: Array) -> list[int]:
    """Return the columns of the terms whose variables are all constant, or nearly constant numbers.

    Such a term is aliased by chance: two words that occur only in the same document are collinear.
    """
    n_different = (inputs != np.median(inputs, axis=0)).sum(axis=0)
    few = min(_FEW_ROWS, _SMALL_SHARE * len(inputs))
    is_number = np.array([each.levels is None for each in spec.variables], bool)
    constant = is_constant(inputs) | (is_number & (n_different < few))
    varying = {each.column for each, same in zip(spec.variables, constant, strict=True) if not same}
    used = spec.terms.formula.used
    return [
        j
        for term, span in spec.term_ranges.items()
        if varying.isdisjoint(used(" ".join(term)))
        for j in span
    ]
