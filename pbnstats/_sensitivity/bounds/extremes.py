"""Maximization of a linear combination of the population's coefficients over u in [1/Γ, Γ].

u is the density ratio of `population`, and Γ is called `ratio`. To first order, the maximum gives u
= Γ to the share 1 / (1 + Γ) of the negatives with the most influence, and 1/Γ to the rest. But the
influence changes with u, so iterating that assignment can cycle, and the maximizer may have rows in
between. The algorithm is therefore projected gradient ascent with Barzilai-Borwein step sizes,
whose longest step is that assignment.

`directions`, (samples, coefficients), holds the weights of one linear combination per problem. The
objective is that combination of the fitted coefficients.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..._frame.sample import Array
from ..._optimize.matrix import slices
from ..._optimize.solvers import refine
from ..._optimize.workspace import BATCH
from .population import PopulationModel, StandardErrors

#: An ascent stops when the predicted gain is under this, in standard errors of a single
#: observation.
_TOLERANCE = 1e-6
_MAX_ITERATIONS = 100
#: The longest step takes u to 1/Γ or Γ, unless a row's influence is this near the threshold.
_NEAR_THRESHOLD = 1e-5
#: The number of restarts is limited so that their batch has at most about this many entries.
_MAX_RESTART_ENTRIES = 2**15
#: Slack in a sum of shares, so that rounding does not decide which row is at the threshold.
_TIE_TOLERANCE = 1e-9


class Iterates(NamedTuple):
    """A batch of density ratios u, and the population's regression at each."""

    #: (samples, negatives)
    u: Array
    #: (samples, coefficients), and (samples, coefficients, coefficients).
    coef: Array
    inverse_hessian: Array

    @classmethod
    def at_baseline(cls, population: PopulationModel, count: int) -> Self:
        """Return `count` copies of the fit at u = 1."""
        baseline = population.baseline
        single = cls(population.uniform, baseline.coef, baseline.inverse_hessian)
        return single.take(np.zeros(count, int))

    def refitted(self, population: PopulationModel, u: Array) -> Self:
        """Return the fits at a new `u`. The first Newton step reuses the current Hessian."""
        negatives = population.negatives
        gradient = (
            (u - self.u) * population.unseen * expit(negatives.score(self.coef)) @ negatives.x
        )
        start = self.coef - np.einsum("bij,bj->bi", self.inverse_hessian, gradient)
        fit = refine(population.risk(u), start)
        return type(self)(u, fit.coef, fit.inverse_hessian)

    def take(self, index: Array | slice) -> Self:
        """Return the iterates at `index`: a view for a slice, and a copy for an array."""
        return type(self)(*(values[index] for values in self))

    def put(self, index: Array | slice, others: Iterates) -> None:
        """Overwrite the iterates at `index`."""
        for values, new in zip(self, others, strict=True):
            values[index] = new

    def objectives(self, directions: Array) -> Array:
        """Return (samples,): each iterate's linear combination of its coefficients."""
        return (self.coef * directions).sum(axis=1)


def maximize(
    population: PopulationModel, directions: Array, ratio: float, start: Iterates, wanted: Array
) -> Iterates:
    """Return the best maximizer found for each direction. Only the indices `wanted` are updated.

    The problem is not concave, so after an ascent from `start`, each direction is restarted from
    the most promising maximizers of the other directions.
    """
    count = len(directions)
    maximizers = start.take(np.arange(count))
    ratios = np.full(len(wanted), ratio)
    maximizers.put(wanted, ascend(population, directions[wanted], ratios, start.take(wanted)))
    cross_objectives = directions @ maximizers.coef.T
    is_beaten = cross_objectives > np.diag(cross_objectives)[:, None]
    np.fill_diagonal(cross_objectives, -np.inf)
    restarts = min(_MAX_RESTART_ENTRIES // (count * len(population.matrix.x)), count - 1)
    ranks = np.argsort(np.argsort(-cross_objectives, axis=1, kind="stable"), axis=1)
    is_tried = (ranks < restarts) | (is_beaten & (ranks == 0))
    own, other = np.nonzero(is_tried & np.isin(np.arange(count), wanted)[:, None])
    restarted = ascend(
        population, directions[own], np.full(len(own), ratio), maximizers.take(other)
    )
    objectives = restarted.objectives(directions[own])
    for j in np.unique(own):
        best = np.argmax(np.where(own == j, objectives, -np.inf))
        if objectives[best] > directions[j] @ maximizers.coef[j]:
            maximizers.put(np.array([j]), restarted.take(np.array([best])))
    return maximizers


def ascend(
    population: PopulationModel, directions: Array, ratios: Array, start: Iterates
) -> Iterates:
    """Return the local maximizer reached from each `start`, whose u must lie in [1/Γ, Γ]."""
    points = start.take(np.arange(len(ratios)))
    for batch in _batches(population, len(ratios)):
        _ascend_in_place(population, directions[batch], ratios[batch], points.take(batch))
    return points


def projected(population: PopulationModel, points: Iterates, ratios: Array) -> Iterates:
    """Return the iterates refitted with u projected onto the feasible set for each Γ."""
    return points.refitted(population, _project(points.u, population.share, ratios))


def std_errors(
    population: PopulationModel, directions: Array, ratios: Array, maximizers: Iterates
) -> StandardErrors:
    """Return the standard error of each bound: of the objective at each of the `maximizers`."""
    result = np.empty((2, len(ratios)))
    for batch in _batches(population, len(ratios)):
        points = maximizers.take(batch)
        influence = _influence(population, directions[batch], points)
        threshold = _threshold(influence, population.share, ratios[batch])
        result[:, batch] = population.std_errors(
            directions[batch], points.u, points.coef, threshold
        )
    return StandardErrors(*result)


def _batches(population: PopulationModel, count: int) -> list[slice]:
    return list(slices(count, BATCH // len(population.matrix.x)))


def _ascend_in_place(
    population: PopulationModel, directions: Array, ratios: Array, points: Iterates
) -> None:
    """Run projected gradient ascent on the `points`, accepting only steps that gain."""
    variances = (directions @ population.baseline.inverse_hessian[0] * directions).sum(axis=1)
    scale = np.sqrt(variances)
    max_step = ratios / (_NEAR_THRESHOLD * scale)
    steps = max_step.copy()
    active = np.arange(len(ratios))
    for _ in range(_MAX_ITERATIONS):
        # 1. Take a gradient step in u, and project it onto the feasible set.
        current = points.take(active)
        influence = _influence(population, directions[active], current)
        u = _project(current.u + steps[active, None] * influence, population.share, ratios[active])
        change = u - current.u
        predicted_gain = (change * influence) @ population.unseen
        squared_norm = change**2 @ population.unseen

        # 2. Refit the problems whose predicted gain is over the tolerance.
        continues = predicted_gain > _TOLERANCE * scale[active]
        if not continues.any():
            return
        active = active[continues]
        current = current.take(continues)
        candidate = current.refitted(population, u[continues])
        gain = candidate.objectives(directions[active]) - current.objectives(directions[active])
        points.put(active[gain > 0], candidate.take(gain > 0))

        # 3. The shortfall from the predicted gain estimates the curvature, which sets the next step
        # size. A rejected step at least halves it.
        shortfall = predicted_gain[continues] - gain
        steps[active] = 1 / np.maximum(
            2 * shortfall / squared_norm[continues], 1 / max_step[active]
        )


def _influence(population: PopulationModel, directions: Array, points: Iterates) -> Array:
    """Return (samples, negatives): the derivative of each objective in each negative's weight."""
    solved = np.einsum("bij,bj->bi", points.inverse_hessian, directions)
    return -expit(population.negatives.score(points.coef)) * (solved @ population.negatives.x.T)


def _project(values: Array, share: Array, ratios: Array) -> Array:
    """Project `values` onto the u with mean 1 in [1/Γ, Γ], by adding a constant and clipping.

    The mean is piecewise linear in the constant, with a knot wherever a row meets either limit.
    """
    low = 1 / ratios[:, None]
    high = ratios[:, None]
    knots = np.hstack([low - values, high - values])
    order = np.argsort(knots, axis=1)
    knots = np.take_along_axis(knots, order, axis=1)
    slopes = np.cumsum(np.concatenate([share, -share])[order], axis=1)
    means = np.cumsum(np.hstack([low, slopes[:, :-1] * np.diff(knots, axis=1)]), axis=1)
    constants = [[np.interp(1.0, *curve)] for curve in zip(means, knots, strict=True)]
    return np.clip(values + constants, low, high)


def _threshold(influence: Array, share: Array, ratios: Array) -> Array:
    """Return (samples,): the upper 1 / (1 + Γ) quantile of the negatives' influence."""
    order = np.argsort(-influence, axis=1)
    above = np.cumsum(share[order], axis=1) < 1 / (1 + ratios[:, None]) - _TIE_TOLERANCE
    samples = np.arange(len(ratios))
    return influence[samples, order[samples, above.sum(axis=1)]]
