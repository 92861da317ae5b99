"""Scores of a linear or kernel model that are updated when some columns of the rows change.

An update costs as much as the columns that change, where scoring anew would cost all of them.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._api.fit import Fit
from .._frame.model_frame import Encoder
from .._frame.sample import Array
from .._learners.basis import Basis, squared_distances
from .._learners.linear import LinearModel
from .inputs import named_inputs
from .terms import columns_by_variable

#: Standardised columns are clipped here, where every kernel is 0, so that no square overflows.
_FAR = 1e6
#: Up to this change in a standardised column, a kernel is updated to first order.
_SHORT = 1e-5


class Rescorer:
    """Gives the boundary's scores of some rows, with one input variable set to other values."""

    def __init__(self, fit: Fit, inputs: Any, needed_for: str) -> None:
        self._fit = fit
        self._inputs = inputs
        self.variables = named_inputs(fit.encoder, needed_for)
        self._unmoved = None
        if isinstance(fit.model, LinearModel):
            model_spec = fit.encoder.model_spec
            model_spec.require_rowwise()
            self._unmoved = scored_rows(fit.encoder, inputs, fit.coef[None])
            positions = [each.position for each in self.variables.values()]
            by_variable = columns_by_variable(model_spec, positions)
            self._columns = dict(zip(self.variables, by_variable, strict=True))

    def __call__(self, name: str, values: pd.Series) -> Array:
        """Return (rows,): the scores with the variable `name` set to a value for each row."""
        variable = self.variables[name]
        if self._unmoved is None:
            return self._fit.scores(variable.with_values(self._inputs, values))[0]
        columns = self._columns[name]
        if not columns.positions.size:
            return self._unmoved.scores[0]
        before = self._inputs[:, columns.sources]
        after = variable.among(columns.sources).with_values(before, values)
        build = columns.model_spec.build
        move = move_between(self._fit.encoder, columns.positions, build(before), build(after))
        return self._unmoved.moved(move).scores[0]


def scored_rows(encoder: Encoder, inputs: Array, coef: Array) -> LinearRows | KernelRows:
    """Return the unchanged rows, scored under each row of `coef`."""
    model_matrix = encoder.model_spec.build(inputs)
    x = encoder.features.scaling.apply(model_matrix)
    offset = model_matrix[:, encoder.model_spec.offset_columns].sum(axis=1)
    basis = encoder.features.basis
    if basis is None:
        return LinearRows(coef, coef @ x.T + offset, x)
    exponents = squared_distances(np.clip(x, -_FAR, _FAR), basis.landmarks) / -basis.width
    return KernelRows.at(basis, coef[:, 1:] @ basis.mixing.T, exponents, coef[:, :1] + offset)


class Move(NamedTuple):
    """A change in some standardised columns and the offset. A single row applies to every row."""

    #: (columns,): positions. `start` and `change` are (rows, columns), and `offset` is (rows,).
    at: Array
    start: Array
    change: Array
    offset: Array


def move_between(encoder: Encoder, positions: Array, before: Array, after: Array) -> Move:
    """Return the move as the model matrix's columns at `positions` go from `before` to `after`."""
    scaling = encoder.features.scaling
    change = after - before
    at = np.minimum(np.searchsorted(scaling.kept, positions), len(scaling.kept) - 1)
    fitted = (scaling.kept[at] == positions) & change.any(axis=0)
    if scaling.unit.size:  # the first column has been replaced by the constant
        fitted &= at > 0
    at = at[fitted]
    start = (before[:, fitted] - scaling.centre[at]) / scaling.scale[at]
    offset = change[:, np.isin(positions, encoder.model_spec.offset_columns)].sum(axis=1)
    return Move(at, start, change[:, fitted] / scaling.scale[at], offset)


@dataclass(frozen=True)
class LinearRows:
    """Rows scored by a linear model, under each row of `coef`."""

    coef: Array
    #: (sets of coefficients, rows).
    scores: Array
    #: The fitted columns before any move, and the last move.
    x: Array
    move: Move | None = None

    def moved(self, move: Move) -> Self:
        increment = self.coef[:, move.at] @ move.change.T + move.offset
        return replace(self, scores=self.scores + increment, move=move)

    def added_sums(self, weights: Array) -> Array:
        """Return (..., coefficients): what the last move adds to weighted sums of the columns."""
        assert self.move is not None
        at, _, change, _ = self.move
        sums = np.zeros((*weights.shape[:-1], self.coef.shape[1]))
        is_same = len(change) == 1
        sums[..., at] = (weights.sum(axis=-1, keepdims=True) if is_same else weights) @ change
        return sums


@dataclass(frozen=True)
class KernelRows:
    """Rows scored by a Gaussian kernel model, under several sets of coefficients."""

    basis: Basis
    #: (sets, landmarks): the coefficient of each landmark's kernel.
    kernel_coef: Array
    #: (rows, landmarks): the kernels before any of the short `moves`, and their logarithms.
    kernels: Array
    exponents: Array
    #: (sets, rows): the score's parts from the kernels, the short moves, and intercept and offset.
    kernel_part: Array
    increment: Array | float
    constant: Array
    moves: tuple[Move, ...] = ()

    @classmethod
    def at(cls, basis: Basis, kernel_coef: Array, exponents: Array, constant: Array) -> Self:
        kernels = np.exp(exponents)
        return cls(basis, kernel_coef, kernels, exponents, kernel_coef @ kernels.T, 0.0, constant)

    @property
    def scores(self) -> Array:
        return self.constant + self.kernel_part + self.increment

    def moved(self, move: Move) -> Self:
        constant = self.constant + move.offset
        moves = (*self.moves, move)
        if np.abs(move.change).max(initial=0.0) > _SHORT:
            exponents = self.exponents
            for common, change, landmarks in map(self._exponent_change, moves):
                exponents = exponents + (common[:, None] + change @ landmarks)
            return self.at(self.basis, self.kernel_coef, exponents, constant)
        common, change, landmarks = self._exponent_change(move)
        increment = self.increment + common * self.kernel_part
        for step, coordinates in zip(change.T, landmarks, strict=True):
            increment += step * ((self.kernel_coef * coordinates) @ self.kernels.T)
        return replace(self, increment=increment, constant=constant, moves=moves)

    def column_sums(self, weights: Array) -> Array:
        """Return (coefficients,): the weighted sum of the rows' fitted columns."""
        sums = weights @ self.kernels
        for common, change, landmarks in map(self._exponent_change, self.moves):
            sums += (weights * common) @ self.kernels
            sums += (((weights * change.T) @ self.kernels) * landmarks).sum(axis=0)
        return np.append(weights.sum(), sums @ self.basis.mixing)

    def _exponent_change(self, move: Move) -> tuple[Array, Array, Array]:
        """Return the three parts of the exponents' increase, common + change @ landmarks."""
        start = np.clip(move.start, -_FAR, _FAR)
        change = np.where(start == move.start, move.change, move.start + move.change - start)
        change = np.clip(change, -_FAR - start, _FAR - start)
        common = (change * (2 * start + change)).sum(axis=1) / -self.basis.width
        return common, change, self.basis.landmarks[:, move.at].T * (2 / self.basis.width)
