"""The scores of some rows as one variable moves, at a cost that follows the columns it enters."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._api.fit import Fit
from .._frame.model_frame import Encoder
from .._frame.sample import Array
from .._learners.basis import Basis, squared_distances
from .grids import VariableGrid

#: Standardised columns are cut here, beyond any kernel's reach, lest their squares overflow.
_FAR = 1e6
#: Over a move this short a kernel is as good as straight.
_SHORT = 1e-5


class Move(NamedTuple):
    """A change in some standardised columns, and in the offset. One row stands for all alike."""

    #: (columns,): their positions. `start` and `by` are (rows, columns), and `offset` is (rows,).
    at: Array
    start: Array
    by: Array
    offset: Array


def move(encoder: Encoder, positions: Array, before: Array, after: Array) -> Move:
    """Return the move as the model matrix's columns at `positions` go from `before` to `after`."""
    scaling = encoder.features.scaling
    by = after - before
    at = np.minimum(np.searchsorted(scaling.kept, positions), len(scaling.kept) - 1)
    fitted = (scaling.kept[at] == positions) & by.any(axis=0)
    if scaling.unit.size:  # the constant has taken the first column's place
        fitted &= at > 0
    at = at[fitted]
    start = (before[:, fitted] - scaling.centre[at]) / scaling.scale[at]
    offset = by[:, np.isin(positions, encoder.model_spec.offset_columns)].sum(axis=1)
    return Move(at, start, by[:, fitted] / scaling.scale[at], offset)


class RescoredRows(NamedTuple):
    """Moved rows of a model without coefficients, which scores them anew."""

    #: (1, rows).
    scores: Array


def rescored(
    fit: Fit, inputs: Any, grid: VariableGrid, points: Sequence[Array | float]
) -> Iterator[RescoredRows]:
    """Yield the rows with the variable set to each of `points`, scored by the model itself."""
    for point in points:
        yield RescoredRows(fit.scores(grid.input.with_numbers(inputs, point))[:1])


def updated(
    encoder: Encoder,
    inputs: Array,
    unmoved: LinearRows | KernelRows,
    grid: VariableGrid,
    points: Sequence[Array | float],
) -> Iterator[LinearRows | KernelRows]:
    """Yield the rows with the variable set to each of `points`, by updating `unmoved`."""
    columns = grid.columns
    assert columns is not None
    at_first = columns.at(inputs, points[0])
    first = unmoved.moved(move(encoder, columns.positions, columns.unmoved(inputs), at_first))
    yield first
    for point in points[1:]:
        yield first.moved(move(encoder, columns.positions, at_first, columns.at(inputs, point)))


def scored(encoder: Encoder, inputs: Array, coef: Array) -> LinearRows | KernelRows:
    """Return the rows as they are, under each row of `coef`."""
    raw = encoder.model_spec.build(inputs)
    x = encoder.features.scaling.apply(raw)
    offset = raw[:, encoder.model_spec.offset_columns].sum(axis=1)
    basis = encoder.features.basis
    if basis is None:
        return LinearRows(coef, coef @ x.T + offset, x)
    exponents = squared_distances(np.clip(x, -_FAR, _FAR), basis.landmarks) / -basis.width
    return KernelRows.at(basis, coef[:, 1:] @ basis.mixing.T, exponents, coef[:, :1] + offset)


@dataclass(frozen=True)
class LinearRows:
    coef: Array
    #: (sets of coefficients, rows).
    scores: Array
    #: The fitted columns before any of the `moves`.
    x: Array
    moves: tuple[Move, ...] = ()

    def moved(self, move: Move) -> Self:
        rise = self.coef[:, move.at] @ move.by.T + move.offset
        return replace(self, scores=self.scores + rise, moves=(*self.moves, move))

    def total(self, weights: Array) -> Array:
        """Return (coefficients,): the weighted sum of the rows' fitted columns."""
        total = weights @ self.x
        for move in self.moves:
            total[move.at] += weights @ move.by if len(move.by) > 1 else weights.sum() * move.by[0]
        return total


@dataclass(frozen=True)
class KernelRows:
    basis: Basis
    #: (sets, landmarks): what each landmark's kernel adds to the score.
    heights: Array
    #: (rows, landmarks): the kernels before any of the short `moves`, and their logarithms.
    kernels: Array
    exponents: Array
    #: All (sets, rows): the part of the score from those kernels, and from the moves; and the rest.
    bumps: Array
    rise: Array | float
    level: Array
    moves: tuple[Move, ...] = ()

    @classmethod
    def at(cls, basis: Basis, heights: Array, exponents: Array, level: Array) -> Self:
        kernels = np.exp(exponents)
        return cls(basis, heights, kernels, exponents, heights @ kernels.T, 0.0, level)

    @property
    def scores(self) -> Array:
        return self.level + self.bumps + self.rise

    def moved(self, move: Move) -> Self:
        level = self.level + move.offset
        moves = (*self.moves, move)
        if np.abs(move.by).max(initial=0.0) > _SHORT:
            exponents = self.exponents
            for common, by, landmarks in map(self._growth, moves):
                exponents = exponents + (common[:, None] + by @ landmarks)
            return self.at(self.basis, self.heights, exponents, level)
        common, by, landmarks = self._growth(move)
        rise = self.rise + common * self.bumps
        for step, place in zip(by.T, landmarks, strict=True):
            rise += step * ((self.heights * place) @ self.kernels.T)
        return replace(self, rise=rise, level=level, moves=moves)

    def total(self, weights: Array) -> Array:
        """Return (coefficients,): the weighted sum of the rows' fitted columns."""
        total = weights @ self.kernels
        for common, by, landmarks in map(self._growth, self.moves):
            total += (weights * common) @ self.kernels
            total += (((weights * by.T) @ self.kernels) * landmarks).sum(axis=0)
        return np.append(weights.sum(), total @ self.basis.mixing)

    def _growth(self, move: Move) -> tuple[Array, Array, Array]:
        """Return `common`, `by` and `landmarks`: the exponents grow by common + by @ landmarks."""
        start = np.clip(move.start, -_FAR, _FAR)
        by = np.where(start == move.start, move.by, move.start + move.by - start)
        by = np.clip(by, -_FAR - start, _FAR - start)
        common = (by * (2 * start + by)).sum(axis=1) / -self.basis.width
        return common, by, self.basis.landmarks[:, move.at].T * (2 / self.basis.width)
