"""Effects by input variable, whatever terms the variable enters."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._api.fit import Fit
from .._frame.model_frame import ModelFrame
from .._frame.sample import Array
from .._learners.linear import LinearModel
from .._model_selection.fingerprints import as_numbers
from .._model_selection.folds import evenly_spaced
from .._optimize.matrix import slices
from .grids import VariableGrid, variable_grids
from .inputs import named_inputs
from .moving import KernelRows, LinearRows, RescoredRows, rescored, scored, updated

#: Effects are averaged over at most this many rows, spread evenly over the data.
MOST_ROWS = 20_000
#: The scores, and the entries of the model matrix, that are held at once.
_SCORES = 2**17
_ENTRIES = 2**22
#: The step in the score by which a link's slope is found.
_LINK_STEP = 1e-2

#: From scores to what an effect is on; None leaves them as they are.
Link: TypeAlias = Callable[[Array], Array] | None
#: Yields a block of rows with a variable set to each of some values.
_Scoring: TypeAlias = Callable[
    [VariableGrid, Sequence[Array | float]], Iterator[LinearRows | KernelRows | RescoredRows]
]


class Averaged(NamedTuple):
    """The rows that effects are averaged over: (rows, variables), and (rows,)."""

    inputs: Array
    weights: Array


@dataclass(frozen=True)
class Linearised:
    """Effects as a linear function of the coefficients. For those on the score it is exact."""

    #: (effects,) at `coef`, and their derivatives: (effects, coefficients).
    values: Array
    coef: Array
    jacobian: Array

    def __call__(self, coef: Array) -> Array:
        return self.values + (coef - self.coef) @ self.jacobian.T


def fitted_rows(frame: ModelFrame, weights: Array) -> Averaged:
    """Return the training rows that have weight, or an even spread of them if they are many."""
    counted = weights > 0
    if counted.sum() <= MOST_ROWS:
        return Averaged(frame.inputs[counted], weights[counted])
    chosen = evenly_spaced(as_numbers(frame.sample.x), weights, MOST_ROWS)
    return Averaged(frame.inputs[chosen], np.ones(len(chosen)))


def typical_row(fit: Fit, weights: Array, centre: str = "median") -> Any:
    """Return one row of inputs: each numeric variable's "median" or "mean", and each factor's mode.

    Missing values are left out of each. In a raw table, a column that has no grid or no value
    keeps its value from the row with the largest weight.
    """
    frame = fit.rows("a typical row")
    grids = variable_grids(fit, "A typical row")
    row = frame.inputs[np.array([weights.argmax()])]
    for name, own in named_inputs(fit.encoder, "A typical row").items():
        grid = grids.get(name)
        if grid is not None:
            own = grid.input
        elif frame.is_raw:
            continue
        x = own.numbers(frame.inputs)
        known = ~np.isnan(x)
        x, of_known = (x, weights) if known.all() else (x[known], weights[known])
        if not of_known.any():
            if frame.is_raw:
                continue
            value = own.filler
        elif grid is not None and grid.labels is not None:
            value = grid.level_values[np.bincount(grid.level_of(x), of_known).argmax()]
        elif own.variable.levels is not None:
            value = float(np.bincount(x.astype(int), of_known).argmax())
        elif centre == "mean" and not (grid and grid.only_observed):
            value = np.average(x, weights=of_known)
        else:
            value = _weighted_median(x, of_known)
        row = own.with_numbers(row, value)
    return row


def _weighted_median(x: Array, weights: Array) -> float:
    """Return the least of `x` that has half of the weight at or under it."""
    order = np.argsort(x)
    return x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]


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
        for block, inputs, score_at in self._blocks(coef):
            effect = 0
            for grid in self.grids:
                points, lengths = grid.points(inputs)
                weights = shares[block] / lengths
                moved = score_at(grid, points)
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

    def _blocks(self, coef: Array | None) -> Iterator[tuple[slice, Any, _Scoring]]:
        """Yield each block of rows, its inputs, and the function that scores it when moved."""
        inputs, encoder = self._rows.inputs, self._fit.encoder
        if coef is None:
            yield slice(None), inputs, partial(rescored, self._fit, inputs)
            return
        width = max(len(encoder.model_spec.names), encoder.features.width)
        for block in slices(len(inputs), min(_SCORES // len(coef), _ENTRIES // width)):
            unmoved = scored(encoder, inputs[block], coef)
            yield block, inputs[block], partial(updated, encoder, inputs[block], unmoved)


def _gradient(rows: LinearRows | KernelRows | RescoredRows, weights: Array, link: Link) -> Array:
    """Return (coefficients,): the gradient of the weighted sum of `link` of the rows' scores."""
    assert not isinstance(rows, RescoredRows)
    if link is None:
        return rows.total(weights)
    score = rows.scores[0]
    near, far = (link(score + step) - link(score - step) for step in (_LINK_STEP, 2 * _LINK_STEP))
    return rows.total(weights * ((8 * near - far) / (12 * _LINK_STEP)))  # the five-point rule
