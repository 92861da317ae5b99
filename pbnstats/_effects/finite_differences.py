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
#: Beyond this many levels, compacting the rows saves more than it costs.
_MANY_POINTS = 16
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
            unmoved = None if coef is None else scored_rows(self._fit.encoder, inputs, coef)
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
    if isinstance(first, LinearRows) and len(points) > _MANY_POINTS:
        first = first.compacted()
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


def _gradient(rows: LinearRows | KernelRows | _RescoredRows, weights: Array, link: Link) -> Array:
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
