"""Effects by input variable, whatever terms the variable enters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from .._frame.model_frame import Encoder, ModelFrame
from .._frame.sample import Array
from .._model_selection.fingerprints import as_numbers
from .._model_selection.ordering import evenly_spaced
from .._optimize.matrix import slices
from .finite_differences import Change, Levels, Slope
from .moving import KernelRows, LinearRows, move, scored

#: Effects are averaged over at most this many rows, spread evenly over the data.
MOST_ROWS = 20_000
#: The scores, and the entries of the model matrix, that are held at once.
_SCORES = 2**17
_ENTRIES = 2**22
#: The step in the score by which a link's slope is found.
_LINK_STEP = 1e-2

#: From scores to what an effect is on; None leaves them as they are.
Link: TypeAlias = Callable[[Array], Array] | None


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


class _Start(NamedTuple):
    """Some rows where a variable's effects start, and where each of them ends."""

    rows: LinearRows | KernelRows
    #: The number of each effect, with the rows at its end.
    ends: Iterator[tuple[int, LinearRows | KernelRows]]
    #: (rows,): each one's share of the average, over the length of its step.
    share: Array
    #: A natural change in the variable, for an effect's size.
    unit: float


def fitted_rows(frame: ModelFrame, weights: Array) -> Averaged:
    """Return the training rows that have weight, or an even spread of them if they are many."""
    counted = weights > 0
    if counted.sum() <= MOST_ROWS:
        return Averaged(frame.inputs[counted], weights[counted])
    chosen = evenly_spaced(as_numbers(frame.sample.x), weights, MOST_ROWS)
    return Averaged(frame.inputs[chosen], np.ones(len(chosen)))


def typical_row(
    frame: ModelFrame, changes: Sequence[Change], of_all: Array, centre: str = "median"
) -> Array:
    """Return each numeric variable's "median" or "mean", and each factor's commonest level.

    They are those of the rows that have the variable, and no variable is missing in this row.
    """
    by_variable = {change.columns.variable: change for change in changes}
    row: list[Any] = []
    for j, (variable, x) in enumerate(zip(frame.encoder.variables, frame.inputs.T, strict=True)):
        change = by_variable.get(j)
        weights = of_all * frame.known(j)
        weights = weights if weights.any() else of_all
        if variable.marks is not None:
            row.append(0)
        elif isinstance(change, Levels):
            row.append(change.commonest(x, weights))
        elif variable.levels is not None:
            row.append(np.bincount(x.astype(int), weights).argmax())
        elif centre == "mean" and not (change and change.needs_seen_values):
            row.append(np.average(x, weights=weights))
        else:
            row.append(weighted_median(x, weights))
    return np.array(row, dtype=float)


def weighted_median(x: Array, weights: Array) -> float:
    """Return the least of `x` that has half of the weight at or under it."""
    order = np.argsort(x)
    return x[order[np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)]]


@dataclass(frozen=True)
class Effects:
    """The mean effect of each variable, or of each of its levels, over some rows."""

    encoder: Encoder
    changes: tuple[Change, ...]
    rows: Averaged

    @classmethod
    def over(cls, frame: ModelFrame, changes: Sequence[Change], rows: Averaged) -> Self:
        suited = (
            each.between_seen(frame)
            if isinstance(each, Slope) and each.is_steep(rows.inputs)
            else each
            for each in changes
        )
        return cls(frame.encoder, tuple(suited), rows)

    @property
    def names(self) -> list[str]:
        return [name for change in self.changes for name in change.effects]

    @property
    def jumping(self) -> list[str]:
        """The variables whose slope is taken over a wide step."""
        slopes = (change for change in self.changes if isinstance(change, Slope))
        return [slope.name for slope in slopes if slope.step != "tiny"]

    def means(self, coef: Array, link: Callable[[Array], Array], size: bool = False) -> Array:
        """Return (sets, effects): the effects on `link` of the score, for each row of `coef`.

        With `size`, return the mean absolute effect, per standard deviation of a numeric variable.
        """
        effects = np.zeros((len(coef), len(self.names)))
        for start in self._starts(coef):
            low = link(start.rows.scores)
            for number, end in start.ends:
                rise = link(end.scores) - low
                effects[:, number] += (start.unit * np.abs(rise) if size else rise) @ start.share
        return effects

    def linearised(self, coef: Array, link: Link = None) -> Linearised:
        """Return the effects near `coef`, (coefficients,)."""
        values = np.zeros(len(self.names))
        jacobian = np.zeros((len(values), len(coef)))
        for start in self._starts(coef[None]):
            low, low_slope = _with_slope(link, start.rows.scores[0])
            low_total = start.rows.total(start.share * low_slope)
            for number, end in start.ends:
                high, high_slope = _with_slope(link, end.scores[0])
                values[number] += (high - low) @ start.share
                jacobian[number] += end.total(start.share * high_slope) - low_total
        return Linearised(values, coef, jacobian)

    def _starts(self, coef: Array) -> Iterator[_Start]:
        """Go through the variables, for one block of rows after another."""
        shares = self.rows.weights / self.rows.weights.sum()
        width = max(len(self.encoder.model_spec.names), self.encoder.features.width)
        for block in slices(len(shares), min(_SCORES // len(coef), _ENTRIES // width)):
            inputs = self.rows.inputs[block]
            rows = scored(self.encoder, inputs, coef)
            first = 0
            for change in self.changes:
                yield self._start(change, first, inputs, rows, shares[block])
                first += len(change.effects)

    def _start(
        self, change: Change, first: int, inputs: Array, rows: LinearRows | KernelRows, share: Array
    ) -> _Start:
        columns = change.columns
        unit = 1.0
        if isinstance(change, Levels):
            low, *highs = change.values
        else:
            low, *highs = change.ends(inputs)
            share = share / (highs[0] - low)
            unit = change.spread
        as_they_are = columns.as_they_are(inputs)
        at_low = columns.at(inputs, low)
        start = rows.moved(move(self.encoder, columns.positions, as_they_are, at_low))
        ends = (
            start.moved(move(self.encoder, columns.positions, at_low, columns.at(inputs, high)))
            for high in highs
        )
        return _Start(start, enumerate(ends, first), share, unit)


def _with_slope(link: Link, score: Array) -> tuple[Array, Array | float]:
    """Return the link and its derivative, the latter by the five-point rule."""
    if link is None:
        return score, 1.0
    near, far = (link(score + step) - link(score - step) for step in (_LINK_STEP, 2 * _LINK_STEP))
    return link(score), (8 * near - far) / (12 * _LINK_STEP)
