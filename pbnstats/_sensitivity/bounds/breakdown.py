"""Bounds on the population's coefficients over a grid of Γ, and their breakdown values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._frame.sample import Array
from .population import (
    Iterates,
    PopulationModel,
    StandardErrors,
    ascend,
    maximize,
    projected,
    standard_errors_at,
)

#: The values of Γ that are always visited. The breakdown search ends at the last, or at a larger
#: `ratio`.
GAMMA_GRID = (1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0)
#: A breakdown search stops when its step in log Γ is under this tolerance, or after this many
#: steps.
_TOLERANCE = 1e-3
_MAX_STEPS = 12
#: A refit's cost per row apart from the Hessian, in units of one entry of the Hessian.
_COST_PER_ROW = 600


class CoefficientBounds(NamedTuple):
    """Bounds and their standard errors. Each array is (ratios, 2, estimates): lower, then upper."""

    ratios: tuple[float, ...]
    values: Array
    std_errors: StandardErrors

    def intervals(self, alpha: float) -> Array:
        """Return the confidence limits, widened so that the intervals are nested in Γ."""
        signs = np.array([[-1], [1]])
        limits = signs * self.values + self.std_errors.half_width(alpha)
        return signs * np.maximum.accumulate(limits, axis=0)


class Breakdown(NamedTuple):
    """For each estimate, the smallest Γ at which its bounds, and its interval, include 0."""

    sign: Array
    significance: Array


def trace_cost(n_rows: int, n_coefficients: int, ratios: Sequence[float]) -> float:
    """Return a number that is roughly proportional to the time of `trace_bounds` per estimate."""
    per_refit = (n_rows + n_coefficients) * (n_coefficients**2 + _COST_PER_ROW)
    return float(len({*GAMMA_GRID, *ratios}) * per_refit)


def trace_bounds(
    population: PopulationModel, estimates: Array, ratios: Sequence[float], alpha: float
) -> tuple[CoefficientBounds, Breakdown]:
    """Return the bounds up to the largest of the `ratios`, and the breakdown values.

    Each row of `estimates` is a linear combination of the coefficients. Each Γ is warm-started from
    the previous one, so the bounds are nested. A breakdown value is infinite if it lies beyond both
    `GAMMA_GRID` and the `ratios`.
    """
    count = len(estimates)
    directions = np.vstack([-estimates, estimates])
    points = Iterates.at_baseline(population, 2 * count)
    # Of an estimate's two directions, only the one with a negative objective can cross zero.
    towards_zero = np.arange(count) + count * (points.objectives(directions)[count:] < 0)
    breakdowns = np.full((2, count), np.inf)
    reported = []
    below = None
    for ratio in sorted({*GAMMA_GRID, *ratios}):
        is_reported = ratio <= max(ratios)
        wanted = np.arange(2 * count) if is_reported else towards_zero[np.isinf(breakdowns[0])]
        if ratio > 1 and wanted.size:
            points = maximize(population, directions, ratio, points, wanted)
        node = _GridNode.at(population, directions, ratio, points, wanted)
        if is_reported:
            reported.append((ratio, node.objectives, *node.std_errors))
        for kind, level in enumerate([None, alpha]):
            crossed = np.isinf(breakdowns[kind]) & (node.upper_limit(level)[towards_zero] >= 0)
            if crossed.any():
                search = _BreakdownSearch(population, directions, towards_zero[crossed], level)
                breakdowns[kind, crossed] = 1.0 if below is None else search.between(below, node)
        below = node
    reported_ratios, *parts = zip(*reported, strict=True)
    objectives, std_error, df = np.reshape(parts, (3, len(reported_ratios), 2, count))
    bounds = CoefficientBounds(
        reported_ratios, objectives * np.array([[-1], [1]]), StandardErrors(std_error, df)
    )
    return bounds, Breakdown(breakdowns[0], breakdowns.min(axis=0))


@dataclass(frozen=True)
class _GridNode:
    """The maximizer in each direction at one Γ. Standard errors that were not wanted are NaN."""

    ratio: float
    points: Iterates
    objectives: Array
    std_errors: StandardErrors

    @classmethod
    def at(
        cls,
        population: PopulationModel,
        directions: Array,
        ratio: float,
        points: Iterates,
        wanted: Array,
    ) -> _GridNode:
        std_errors = np.full((2, len(directions)), np.nan)
        ratios = np.full(len(wanted), ratio)
        std_errors[:, wanted] = standard_errors_at(
            population, directions[wanted], ratios, points.take(wanted)
        )
        return cls(ratio, points, points.objectives(directions), StandardErrors(*std_errors))

    def upper_limit(self, alpha: float | None) -> Array:
        """Return the maxima or, with an `alpha`, their upper confidence limits."""
        return (
            self.objectives
            if alpha is None
            else self.objectives + self.std_errors.half_width(alpha)
        )


@dataclass(frozen=True)
class _BreakdownSearch:
    """A root search for the Γ at which each `chosen` direction's `upper_limit` is zero."""

    population: PopulationModel
    directions: Array
    chosen: Array
    alpha: float | None

    def between(self, below: _GridNode, above: _GridNode) -> Array:
        """Run the method of false position on log Γ, for all the directions at once."""
        count = len(self.chosen)
        bracket = np.log([[below.ratio] * count, [above.ratio] * count])
        values = np.array([node.upper_limit(self.alpha)[self.chosen] for node in (below, above)])
        root = np.full(count, np.inf)
        for _ in range(_MAX_STEPS):
            previous = root
            root = bracket[0] + (bracket[1] - bracket[0]) * values[0] / (values[0] - values[1])
            moving = np.flatnonzero(np.abs(root - previous) > _TOLERANCE)
            if not moving.size:
                break
            limits = self._upper_limit_at(self.chosen[moving], np.exp(root[moving]), below, above)
            side = (limits >= 0).astype(int)
            bracket[side, moving] = root[moving]
            values[side, moving] = limits
        return np.exp(root)

    def _upper_limit_at(
        self, index: Array, ratios: Array, below: _GridNode, above: _GridNode
    ) -> Array:
        """Warm-start from both neighbouring values of Γ, because the problem is not concave."""
        population = self.population
        directions = self.directions[index]
        starts = (
            below.points.take(index),
            projected(population, above.points.take(index), ratios),
        )
        points, other = (ascend(population, directions, ratios, start) for start in starts)
        higher = other.objectives(directions) > points.objectives(directions)
        points.put(higher, other.take(higher))
        objectives = points.objectives(directions)
        if self.alpha is None:
            return objectives
        std_errors = standard_errors_at(population, directions, ratios, points)
        return objectives + std_errors.half_width(self.alpha)
