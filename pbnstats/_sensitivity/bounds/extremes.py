"""How large a combination of the population's coefficients can be, if u lies in [1/Γ, Γ].

To first order it is largest if the share 1 / (1 + Γ) of the negatives with the most influence on it
get Γ, and the rest 1/Γ. But influence changes with u: to repeat that choice can cycle, and the
maximum may have some rows in between. So this is projected gradient ascent with the steps of
Barzilai and Borwein, of which that choice is the longest.

A `direction` is a combination's weights, and a batch of them is (samples, coefficients).
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from ..._frame.sample import Array
from ..._optimize.matrix import slices
from ..._optimize.solvers import refine
from ..._optimize.workspace import BATCH
from .population import Errors, Population

#: A climb ends when a step promises less than this, in standard errors of a single observation.
_TOLERANCE = 1e-6
_MOST_ROUNDS = 100
#: The longest step takes u to its ends unless a row's influence is this near the threshold.
_NEAR_THRESHOLD = 1e-5
#: Further starts are tried, as many as keep a batch of all the climbs within this many entries.
_RESTARTED_ENTRIES = 2**15
#: Allowed for in a sum of shares, so that rounding does not decide which row is at the threshold.
_ROUNDING = 1e-9


class Points(NamedTuple):
    """A batch of densities of the unseen negatives, and the population's fit at each."""

    #: (samples, negatives)
    u: Array
    #: (samples, coefficients), and (samples, coefficients, coefficients).
    coef: Array
    inverse_hessian: Array

    @classmethod
    def at_centre(cls, population: Population, count: int) -> Self:
        centre = population.centre
        return cls(population.even, centre.coef, centre.inverse_hessian).of(np.zeros(count, int))

    def moved(self, population: Population, u: Array) -> Self:
        """Return the fits at other densities. The first Newton step needs no new Hessian."""
        negatives = population.negatives
        gradient = (
            (u - self.u) * population.unseen * expit(negatives.score(self.coef)) @ negatives.x
        )
        start = self.coef - np.einsum("bij,bj->bi", self.inverse_hessian, gradient)
        fit = refine(population.risk(u), start)
        return type(self)(u, fit.coef, fit.inverse_hessian)

    def of(self, which: Array | slice) -> Self:
        """Return some of the samples."""
        return type(self)(*(values[which] for values in self))

    def put(self, which: Array | slice, others: Points) -> None:
        """Overwrite some of the samples."""
        for values, new in zip(self, others, strict=True):
            values[which] = new

    def heights(self, directions: Array) -> Array:
        return (self.coef * directions).sum(axis=1)


def highest(
    population: Population, directions: Array, ratio: float, start: Points, wanted: Array
) -> Points:
    """Climb from `start`; and, since a summit may be a local one, from the others' summits.

    Only the points `wanted` move.
    """
    count = len(directions)
    summits = start.of(np.arange(count))
    ratios = np.full(len(wanted), ratio)
    summits.put(wanted, climb(population, directions[wanted], ratios, start.of(wanted)))
    across = directions @ summits.coef.T
    is_beaten = across > np.diag(across)[:, None]
    np.fill_diagonal(across, -np.inf)
    restarts = min(_RESTARTED_ENTRIES // (count * len(population.matrix.x)), count - 1)
    ranks = np.argsort(np.argsort(-across, axis=1, kind="stable"), axis=1)
    is_tried = (ranks < restarts) | (is_beaten & (ranks == 0))
    own, other = np.nonzero(is_tried & np.isin(np.arange(count), wanted)[:, None])
    further = climb(population, directions[own], np.full(len(own), ratio), summits.of(other))
    heights = further.heights(directions[own])
    for j in np.unique(own):
        best = np.argmax(np.where(own == j, heights, -np.inf))
        if heights[best] > directions[j] @ summits.coef[j]:
            summits.put(np.array([j]), further.of(np.array([best])))
    return summits


def climb(population: Population, directions: Array, ratios: Array, start: Points) -> Points:
    """Return the local maximum above each point of `start`, which must be within its ratio."""
    points = start.of(np.arange(len(ratios)))
    for batch in _batches(population, len(ratios)):
        _ascend(population, directions[batch], ratios[batch], points.of(batch))
    return points


def within(population: Population, points: Points, ratios: Array) -> Points:
    """Return the nearest points whose u is within the `ratios`."""
    return points.moved(population, _nearest(points.u, population.share, ratios))


def errors(population: Population, directions: Array, ratios: Array, summits: Points) -> Errors:
    """Return those of the heights of the `summits`."""
    found = np.empty((2, len(ratios)))
    for batch in _batches(population, len(ratios)):
        some = summits.of(batch)
        influence = _influence(population, directions[batch], some)
        threshold = _threshold(influence, population.share, ratios[batch])
        found[:, batch] = population.errors(directions[batch], some.u, some.coef, threshold)
    return Errors(*found)


def _batches(population: Population, count: int) -> list[slice]:
    return list(slices(count, BATCH // len(population.matrix.x)))


def _ascend(population: Population, directions: Array, ratios: Array, points: Points) -> None:
    """Move the `points` uphill, in place. None ever goes down."""
    variances = (directions @ population.centre.inverse_hessian[0] * directions).sum(axis=1)
    unit = np.sqrt(variances)
    longest = ratios / (_NEAR_THRESHOLD * unit)
    rates = longest.copy()
    active = np.arange(len(ratios))
    for _ in range(_MOST_ROUNDS):
        # 1. Move u along the influence, and back among the densities that are allowed.
        here = points.of(active)
        influence = _influence(population, directions[active], here)
        u = _nearest(here.u + rates[active, None] * influence, population.share, ratios[active])
        change = u - here.u
        promised = (change * influence) @ population.unseen
        length = change**2 @ population.unseen

        # 2. Go on where that promises a gain.
        going = promised > _TOLERANCE * unit[active]
        if not going.any():
            return
        active = active[going]
        here = here.of(going)
        trial = here.moved(population, u[going])
        rise = trial.heights(directions[active]) - here.heights(directions[active])
        points.put(active[rise > 0], trial.of(rise > 0))

        # 3. What the rise fell short by shows the curvature, and so the next step. After a fall,
        # that is under half of this one.
        shortfall = promised[going] - rise
        rates[active] = 1 / np.maximum(2 * shortfall / length[going], 1 / longest[active])


def _influence(population: Population, directions: Array, points: Points) -> Array:
    """Return (samples, negatives): the slope of each height in each row's weight."""
    solved = np.einsum("bij,bj->bi", points.inverse_hessian, directions)
    return -expit(population.negatives.score(points.coef)) * (solved @ population.negatives.x.T)


def _nearest(values: Array, share: Array, ratios: Array) -> Array:
    """Return the u nearest to `values`: those plus a constant, cut off at 1/Γ and at Γ.

    The mean is piecewise linear in the constant, with a knot wherever a row meets either end.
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
    """Return (samples,): the influence that the share 1 / (1 + Γ) of the negatives lies above."""
    order = np.argsort(-influence, axis=1)
    above = np.cumsum(share[order], axis=1) < 1 / (1 + ratios[:, None]) - _ROUNDING
    each = np.arange(len(ratios))
    return influence[each, order[each, above.sum(axis=1)]]
