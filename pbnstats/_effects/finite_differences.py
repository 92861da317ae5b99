"""Average marginal effects by finite differences.

Models differ only in how moved rows are scored. A linear or kernel model updates its scores from
the columns that the variable enters, as in `moved_rows`, and any other model scores the rows anew.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._api.fit import Fit
from .._frame.estimability import NullSpace, is_estimable
from .._frame.sample import Array
from .._learners.linear import LinearModel
from .._optimize.matrix import slices
from .grids import ROUNDING, VariableGrid
from .moved_rows import KernelRows, LinearRows, move_between, scored_rows
from .rows import WeightedRows

#: The most scores, and entries of the model matrix, that are held in memory at once.
_MOST_SCORES = 2**17
_MOST_ENTRIES = 2**22
#: The step in the score for the numerical derivative of the inverse link.
_SCORE_STEP = 1e-2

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

    def means(self, coef: Array | None, link: Link, absolute: bool = False) -> Array:
        """Return (sets, effects): the effects under each row of `coef`, or their absolute values.

        For a model without coefficients, `coef` is None and there is one set.
        """
        means = np.zeros((1 if coef is None else len(coef), len(self.names)))
        outcome = link or np.asarray
        for block in self._blocks(coef):
            for own, weights, reference, moved in self._moves(block, coef):
                base = outcome(reference.scores)
                for effect, rows in enumerate(moved, own.start):
                    difference = outcome(rows.scores) - base
                    means[:, effect] += (np.abs(difference) if absolute else difference) @ weights
        return means

    def sizes(self, coef: Array, link: Link) -> Array:
        """Return (effects,): the mean absolute effects, with slopes per standard deviation."""
        sds = [grid.sd for grid in self.grids for _ in grid.effect_names]
        return self.means(coef[None], link, absolute=True)[0] * sds

    def linearised(self, coef: Array, link: Link = None) -> Linearised:
        """Return the effects' first-order expansion around `coef`, (coefficients,)."""
        values = np.zeros(len(self.names))
        jacobian = np.zeros((len(self.names), len(coef)))
        outcome = link or np.asarray
        for block in self._blocks(coef[None]):
            # A linear model's moves leave most columns as they were. Those columns' part is taken
            # for all effects in one matrix product, from the changes in the rows' derivatives.
            changes = np.zeros((len(self.names), block.stop - block.start))
            reference = None
            for own, weights, reference, moved in self._moves(block, coef[None]):
                base, base_derivatives = outcome(reference.scores[0]), _derivatives(reference, link)
                for effect, rows in enumerate(moved, own.start):
                    values[effect] += (outcome(rows.scores[0]) - base) @ weights
                    derivatives = _derivatives(rows, link)
                    changes[effect] = weights * (derivatives - base_derivatives)
                    sums = rows.added_sums if isinstance(rows, LinearRows) else rows.column_sums
                    jacobian[effect] += sums(weights * derivatives)
                if isinstance(reference, LinearRows):
                    jacobian[own] += reference.added_sums(changes[own])
                else:
                    jacobian[own] -= reference.column_sums(weights * base_derivatives)
            if isinstance(reference, LinearRows):
                jacobian += changes @ reference.x
        return Linearised(values, coef, jacobian)

    def departures(self, link: Link) -> list[Array]:
        """Return for each grid (points, vectors): how far each point is from being estimable.

        A change between two points is estimable if the difference of their rows `is_estimable`.
        The mean change in the score is one linear function of the coefficients. A mean probability
        is not, and needs the score of every row, so a point that lacks one has NaN.
        """
        found = [np.zeros((1 + len(grid.effect_names), 1)) for grid in self.grids]
        null_space = self._fit.encoder.null_space
        if null_space is None:
            return found
        shares = self._rows.weights / self._rows.weights.sum()
        for block in self._blocks(self._fit.coef[None]):
            inputs = self._rows.inputs[block]
            products = null_space.products(self._fit.encoder.model_spec.build(inputs))
            for j, grid in enumerate(self.grids):
                start, changes = _products_at_points(null_space, grid, inputs, products)
                if link is None:
                    found[j] = found[j] + [shares[block] @ change for change in changes]
                else:
                    found[j][[not is_estimable(start + each).all() for each in changes]] = np.nan
        return found

    def _widened(self, grid: VariableGrid) -> VariableGrid:
        """Widen the step where there is no derivative: for a model such as a tree, or at a cusp."""
        frame = self._fit.rows("effects")
        if grid.labels is None and not isinstance(self._fit.model, LinearModel):
            grid = grid.with_observed_step(frame)
            return replace(grid, if_missing=float(np.median(grid.observed)))
        return grid.with_observed_step(frame) if grid.is_steep(self._rows.inputs) else grid

    def _moves(
        self, block: slice, coef: Array | None
    ) -> Iterator[tuple[slice, Array, Any, Iterator[Any]]]:
        """Yield for each grid its effects' positions, and a block's weights and moved rows.

        The moved rows are those at the reference point, and then those at each further point.
        """
        inputs = self._rows.inputs[block]
        shares = self._rows.weights[block] / self._rows.weights.sum()
        unmoved = None if coef is None else scored_rows(self._fit.encoder, inputs, coef)
        start = 0
        for grid in self.grids:
            points, lengths = grid.points(inputs)
            moved = _moved(self._fit, inputs, unmoved, grid, points)
            yield slice(start, start + len(points) - 1), shares / lengths, next(moved), moved
            start += len(points) - 1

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
    unmoved: LinearRows | KernelRows | None,
    grid: VariableGrid,
    points: Any,
) -> Iterator[LinearRows | KernelRows | _RescoredRows]:
    """Yield the scored rows with a variable set to each of `points`."""
    columns = grid.columns
    if unmoved is None or columns is None:
        for point in points:
            yield _RescoredRows(fit.scores(grid.input.with_numbers(inputs, point))[:1])
        return
    move = partial(move_between, fit.encoder, columns.positions)
    at_points = columns.at_each(inputs, points)
    at_first = next(at_points)
    first = unmoved.moved(move(columns.unmoved(inputs), at_first))
    yield first
    for at_point in at_points:
        yield first.moved(move(at_first, at_point))


def _products_at_points(
    null_space: NullSpace, grid: VariableGrid, inputs: Array, unmoved: Array
) -> tuple[Array, Iterator[Array]]:
    """Return the rows' products with the null vectors at a grid's first point, and their changes.

    The products of the `unmoved` rows are (rows, vectors). There is a change for each point, and
    that of a numeric variable is per standard deviation.
    """
    columns = grid.columns
    assert columns is not None
    points, lengths = grid.points(inputs)
    vectors = null_space.vectors[columns.positions]
    at_first = columns.at(inputs, points[0])
    scale = np.broadcast_to(grid.sd / lengths, len(inputs))[:, None]
    rounding = ROUNDING * np.abs(at_first) @ np.abs(vectors)  # a tiny step would magnify it

    def change(at_point: Array) -> Array:
        products = (at_point - at_first) @ vectors
        return np.where(np.abs(products) > rounding, products, 0.0) * scale

    start = unmoved + (at_first - columns.unmoved(inputs)) @ vectors
    return start, map(change, columns.at_each(inputs, points))


def _derivatives(rows: LinearRows | KernelRows, link: Link) -> Array | float:
    """Return the derivative of `link` at each row's score, by the five-point rule."""
    if link is None:
        return 1.0
    score = rows.scores[0]
    near, far = (link(score + step) - link(score - step) for step in (_SCORE_STEP, 2 * _SCORE_STEP))
    return (8 * near - far) / (12 * _SCORE_STEP)


class _RescoredRows(NamedTuple):
    """Moved rows of a model without coefficients, which scores them anew."""

    #: (1, rows).
    scores: Array
