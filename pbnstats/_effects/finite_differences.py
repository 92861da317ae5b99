"""Average marginal effects by finite differences, and the three ways of scoring moved rows."""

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
from .rows import Averaged

#: The scores, and the entries of the model matrix, that are held at once.
_SCORES = 2**17
_ENTRIES = 2**22
#: The step in the score by which a link's slope is found.
_LINK_STEP = 1e-2
#: Standardised columns are cut here, beyond any kernel's reach, lest their squares overflow.
_FAR = 1e6
#: Over a move this short a kernel is as good as straight.
_SHORT = 1e-5

#: From scores to what an effect is on; None leaves them as they are.
Link: TypeAlias = Callable[[Array], Array] | None


@dataclass(frozen=True)
class Linearised:
    """Effects as a linear function of the coefficients. For those on the score it is exact."""

    #: (effects,) at `coef`, and their derivatives: (effects, coefficients).
    values: Array
    coef: Array
    jacobian: Array

    def __call__(self, coef: Array) -> Array:
        return self.values + (coef - self.coef) @ self.jacobian.T


class Effects:
    """The average effect of each variable, or of each of its levels, over some rows."""

    def __init__(self, fit: Fit, grids: Iterable[VariableGrid], rows: Averaged) -> None:
        self._fit = fit
        self._rows = rows
        self.grids = [self._suited(grid) for grid in grids]
        self.names = [name for grid in self.grids for name in grid.effect_names]
        #: The numeric variables whose slope is taken over one standard deviation.
        self.wide_steps = [grid.name for grid in self.grids if grid.step in ("wide", "observed")]

    def means(self, coef: Array | None, link: Link) -> Array:
        """Return (sets, effects): the effects under each row of `coef`.

        For a model without coefficients, `coef` is None and there is one set.
        """
        return self._average(coef, link)[0]

    def sizes(self, coef: Array, link: Link) -> Array:
        """Return (effects,): the mean absolute effects, per standard deviation if of a slope."""
        sds = [grid.sd for grid in self.grids for _ in grid.effect_names]
        return self._average(coef[None], link, absolute=True)[0][0] * sds

    def linearised(self, coef: Array, link: Link = None) -> Linearised:
        """Return the effects' first-order expansion around `coef`, (coefficients,)."""
        values, jacobian = self._average(coef[None], link, with_jacobian=True)
        return Linearised(values[0], coef, jacobian)

    def _suited(self, grid: VariableGrid) -> VariableGrid:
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
            unmoved = None if coef is None else scored(self._fit.encoder, inputs, coef)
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
        return slices(len(self._rows.weights), min(_SCORES // len(coef), _ENTRIES // width))


def _moved(
    fit: Fit, inputs: Any, unmoved: LinearRows | KernelRows | None, grid: VariableGrid, points: Any
) -> Iterator[LinearRows | KernelRows | RescoredRows]:
    """Yield the scored rows with a variable set to each of `points`."""
    columns = grid.columns
    if unmoved is None or columns is None:
        for point in points:
            yield RescoredRows(fit.scores(grid.input.with_numbers(inputs, point))[:1])
        return
    move_between = partial(move, fit.encoder, columns.positions)
    at_first = columns.at(inputs, points[0])
    first = unmoved.moved(move_between(columns.unmoved(inputs), at_first))
    yield first
    for point in points[1:]:
        yield first.moved(move_between(at_first, columns.at(inputs, point)))


def _gradient(rows: LinearRows | KernelRows | RescoredRows, weights: Array, link: Link) -> Array:
    """Return (coefficients,): the gradient of the weighted sum of `link` of the rows' scores."""
    assert not isinstance(rows, RescoredRows)
    if link is None:
        return rows.total(weights)
    score = rows.scores[0]
    near, far = (link(score + step) - link(score - step) for step in (_LINK_STEP, 2 * _LINK_STEP))
    return rows.total(weights * ((8 * near - far) / (12 * _LINK_STEP)))  # the five-point rule


class RescoredRows(NamedTuple):
    """Moved rows of a model without coefficients, which scores them anew."""

    #: (1, rows).
    scores: Array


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
