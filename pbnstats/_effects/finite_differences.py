"""Average marginal effects by finite differences.

Models differ only in how moved rows are scored. A linear or kernel model updates its scores from
the columns that the variable enters, and any other model scores the rows anew.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._api.fit import Fit
from .._frame.model_frame import Encoder
from .._frame.sample import Array
from .._learners.basis import Basis, squared_distances
from .._learners.linear import LinearModel
from .._optimize.matrix import slices
from .grids import VariableGrid
from .rows import WeightedRows

#: The most scores, and entries of the model matrix, that are held in memory at once.
_MOST_SCORES = 2**17
_MOST_ENTRIES = 2**22
#: The step in the score for the numerical derivative of the inverse link.
_SCORE_STEP = 1e-2
#: Standardised columns are clipped here, where every kernel is 0, so that no square overflows.
_FAR = 1e6
#: Up to this change in a standardised column, a kernel is updated to first order.
_SHORT = 1e-5

#: The inverse link, from scores to probabilities; None for effects on the score.
Link: TypeAlias = Callable[[Array], Array] | None


@dataclass(frozen=True)
class Linearised:
    """Effects to first order in the coefficients, which is exact for effects on the score."""

    #: (effects,) at `coef`, and their Jacobian, (effects, coefficients).
    values: Array
    coef: Array
    jacobian: Array

    def __call__(self, coef: Array) -> Array:
        return self.values + (coef - self.coef) @ self.jacobian.T


class Effects:
    """The average effect of each variable, or of each of its levels, over some rows."""

    def __init__(self, fit: Fit, grids: Iterable[VariableGrid], rows: WeightedRows) -> None:
        self._fit = fit
        self._rows = rows
        self.grids = [self._widened(grid) for grid in grids]
        self.names = [name for grid in self.grids for name in grid.effect_names]
        #: The numeric variables whose slope is taken over one standard deviation.
        self.wide_steps = [grid.name for grid in self.grids if grid.step in ("wide", "observed")]

    def means(self, coef: Array | None, link: Link) -> Array:
        """Return (sets, effects): the effects under each row of `coef`.

        For a model without coefficients, `coef` is None and there is one set.
        """
        return self._average(coef, link)[0]

    def sizes(self, coef: Array, link: Link) -> Array:
        """Return (effects,): the mean absolute effects, with slopes per standard deviation."""
        sds = [grid.sd for grid in self.grids for _ in grid.effect_names]
        return self._average(coef[None], link, absolute=True)[0][0] * sds

    def linearised(self, coef: Array, link: Link = None) -> Linearised:
        """Return the effects' first-order expansion around `coef`, (coefficients,)."""
        values, jacobian = self._average(coef[None], link, with_jacobian=True)
        return Linearised(values[0], coef, jacobian)

    def _widened(self, grid: VariableGrid) -> VariableGrid:
        """Widen the step where there is no derivative: for a model such as a tree, or at a cusp."""
        frame = self._fit.rows("effects")
        if grid.labels is None and not isinstance(self._fit.model, LinearModel):
            grid = grid.with_observed_step(frame)
            return replace(grid, if_missing=float(np.median(grid.observed)))
        return grid.with_observed_step(frame) if grid.is_steep(self._rows.inputs) else grid

    def _average(
        self, coef: Array | None, link: Link, absolute: bool = False, with_jacobian: bool = False
    ) -> tuple[Array, Array]:
        """Return the weighted mean differences, (sets, effects), and the first set's Jacobian."""
        n_sets, n_coef = (1, 0) if coef is None else coef.shape
        means = np.zeros((n_sets, len(self.names)))
        jacobian = np.zeros((len(self.names), n_coef if with_jacobian else 0))
        outcome = link or np.asarray
        shares = self._rows.weights / self._rows.weights.sum()
        for block in self._blocks(coef):
            inputs = self._rows.inputs[block]
            unmoved = None if coef is None else _unmoved(self._fit.encoder, inputs, coef)
            effect = 0
            for grid in self.grids:
                points, lengths = grid.points(inputs)
                weights = shares[block] / lengths
                moved = _moved(self._fit, inputs, unmoved, grid, points)
                reference = next(moved)
                base = outcome(reference.scores)
                base_gradient = _gradient(reference, weights, link) if with_jacobian else None
                for rows in moved:
                    difference = outcome(rows.scores) - base
                    means[:, effect] += (np.abs(difference) if absolute else difference) @ weights
                    if with_jacobian:
                        jacobian[effect] += _gradient(rows, weights, link) - base_gradient
                    effect += 1
        return means, jacobian

    def _blocks(self, coef: Array | None) -> Iterable[slice]:
        if coef is None:
            return [slice(None)]
        encoder = self._fit.encoder
        width = max(len(encoder.model_spec.names), encoder.features.width)
        return slices(
            len(self._rows.weights), min(_MOST_SCORES // len(coef), _MOST_ENTRIES // width)
        )


def _moved(
    fit: Fit,
    inputs: Any,
    unmoved: _LinearRows | _KernelRows | None,
    grid: VariableGrid,
    points: Any,
) -> Iterator[_LinearRows | _KernelRows | _RescoredRows]:
    """Yield the scored rows with a variable set to each of `points`."""
    columns = grid.columns
    if unmoved is None or columns is None:
        for point in points:
            yield _RescoredRows(fit.scores(grid.input.with_numbers(inputs, point))[:1])
        return
    move_between = partial(_move, fit.encoder, columns.positions)
    at_first = columns.at(inputs, points[0])
    first = unmoved.moved(move_between(columns.unmoved(inputs), at_first))
    yield first
    for point in points[1:]:
        yield first.moved(move_between(at_first, columns.at(inputs, point)))


def _gradient(rows: _LinearRows | _KernelRows | _RescoredRows, weights: Array, link: Link) -> Array:
    """Return (coefficients,): the gradient of the weighted sum of `link` of the rows' scores."""
    assert not isinstance(rows, _RescoredRows)
    if link is None:
        return rows.column_sums(weights)
    score = rows.scores[0]
    near, far = (link(score + step) - link(score - step) for step in (_SCORE_STEP, 2 * _SCORE_STEP))
    return rows.column_sums(
        weights * ((8 * near - far) / (12 * _SCORE_STEP))
    )  # the five-point rule


class _RescoredRows(NamedTuple):
    """Moved rows of a model without coefficients, which scores them anew."""

    #: (1, rows).
    scores: Array


def _unmoved(encoder: Encoder, inputs: Array, coef: Array) -> _LinearRows | _KernelRows:
    """Return the unchanged rows, scored under each row of `coef`."""
    model_matrix = encoder.model_spec.build(inputs)
    x = encoder.features.scaling.apply(model_matrix)
    offset = model_matrix[:, encoder.model_spec.offset_columns].sum(axis=1)
    basis = encoder.features.basis
    if basis is None:
        return _LinearRows(coef, coef @ x.T + offset, x)
    exponents = squared_distances(np.clip(x, -_FAR, _FAR), basis.landmarks) / -basis.width
    return _KernelRows.at(basis, coef[:, 1:] @ basis.mixing.T, exponents, coef[:, :1] + offset)


class _Move(NamedTuple):
    """A change in some standardised columns and the offset. A single row applies to every row."""

    #: (columns,): positions. `start` and `change` are (rows, columns), and `offset` is (rows,).
    at: Array
    start: Array
    change: Array
    offset: Array


def _move(encoder: Encoder, positions: Array, before: Array, after: Array) -> _Move:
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
    return _Move(at, start, change[:, fitted] / scaling.scale[at], offset)


@dataclass(frozen=True)
class _LinearRows:
    """Rows scored by a linear model, under each row of `coef`."""

    coef: Array
    #: (sets of coefficients, rows).
    scores: Array
    #: The fitted columns before any of the `moves`.
    x: Array
    moves: tuple[_Move, ...] = ()

    def moved(self, move: _Move) -> Self:
        increment = self.coef[:, move.at] @ move.change.T + move.offset
        return replace(self, scores=self.scores + increment, moves=(*self.moves, move))

    def column_sums(self, weights: Array) -> Array:
        """Return (coefficients,): the weighted sum of the rows' fitted columns."""
        sums = weights @ self.x
        for move in self.moves:
            sums[move.at] += (
                weights @ move.change if len(move.change) > 1 else weights.sum() * move.change[0]
            )
        return sums


@dataclass(frozen=True)
class _KernelRows:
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
    moves: tuple[_Move, ...] = ()

    @classmethod
    def at(cls, basis: Basis, kernel_coef: Array, exponents: Array, constant: Array) -> Self:
        kernels = np.exp(exponents)
        return cls(basis, kernel_coef, kernels, exponents, kernel_coef @ kernels.T, 0.0, constant)

    @property
    def scores(self) -> Array:
        return self.constant + self.kernel_part + self.increment

    def moved(self, move: _Move) -> Self:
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

    def _exponent_change(self, move: _Move) -> tuple[Array, Array, Array]:
        """Return the three parts of the exponents' increase, common + change @ landmarks."""
        start = np.clip(move.start, -_FAR, _FAR)
        change = np.where(start == move.start, move.change, move.start + move.change - start)
        change = np.clip(change, -_FAR - start, _FAR - start)
        common = (change * (2 * start + change)).sum(axis=1) / -self.basis.width
        return common, change, self.basis.landmarks[:, move.at].T * (2 / self.basis.width)
