"""The bounds on the population's coefficients as Γ rises, and where each loses its sign."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._frame.sample import Array
from . import extremes
from .extremes import Points
from .population import Errors, Population

#: Γ rises through these, whatever else is asked for. The last is as far as a search goes.
LADDER = (1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 100.0)
#: A search ends when its step in log Γ is under this, or after so many steps.
_SETTLED = 1e-3
_MOST_STEPS = 12
#: A refit costs each row as much as this many entries of the Hessian, besides the Hessian itself.
_COST_OF_ROW = 600


class Ends(NamedTuple):
    """Each array is (ratios, 2, estimates): the lower end, and then the upper."""

    ratios: tuple[float, ...]
    values: Array
    errors: Errors

    def intervals(self, alpha: float) -> Array:
        """Return the confidence limits. Each interval holds those of the smaller ratios."""
        outwards = np.array([[-1], [1]])
        reach = outwards * self.values + self.errors.margin(alpha)
        return outwards * np.maximum.accumulate(reach, axis=0)


class Breakdown(NamedTuple):
    """For each estimate, the least Γ at which 0 is within its bounds, and within its interval."""

    sign: Array
    significance: Array


def work(n_rows: int, n_coefficients: int, ratios: Sequence[float]) -> float:
    """Return a number that the time of `follow` is roughly in proportion to."""
    per_refit = (n_rows + n_coefficients) * (n_coefficients**2 + _COST_OF_ROW)
    return float(len({*LADDER, *ratios}) * n_coefficients * per_refit)


def follow(
    population: Population, estimates: Array, ratios: Sequence[float], alpha: float
) -> tuple[Ends, Breakdown]:
    """Bound the `estimates`, which are combinations of the coefficients, up to the largest ratio.

    Each climb starts where that of the last Γ ended, so the bounds are nested. The breakdown is
    infinite where it lies beyond both `LADDER` and the `ratios`.
    """
    count = len(estimates)
    directions = np.vstack([-estimates, estimates])
    points = Points.at_centre(population, 2 * count)
    # The end that can reach zero is the one that starts under it.
    inner = np.arange(count) + count * (points.heights(directions)[count:] < 0)
    lost = np.full((2, count), np.inf)
    reported = []
    below = None
    for ratio in sorted({*LADDER, *ratios}):
        is_reported = ratio <= max(ratios)
        wanted = np.arange(2 * count) if is_reported else inner[np.isinf(lost[0])]
        if ratio > 1 and wanted.size:
            points = extremes.highest(population, directions, ratio, points, wanted)
        rung = _Rung.at(population, directions, ratio, points, wanted)
        if is_reported:
            reported.append((ratio, rung.heights, *rung.errors))
        for kind, level in enumerate([None, alpha]):
            crossed = np.isinf(lost[kind]) & (rung.reach(level)[inner] >= 0)
            if crossed.any():
                search = _Search(population, directions, inner[crossed], level)
                lost[kind, crossed] = 1.0 if below is None else search.between(below, rung)
        below = rung
    walked, *parts = zip(*reported, strict=True)
    heights, size, freedom = np.reshape(parts, (3, len(walked), 2, count))
    ends = Ends(walked, heights * np.array([[-1], [1]]), Errors(size, freedom))
    return ends, Breakdown(lost[0], lost.min(axis=0))


@dataclass(frozen=True)
class _Rung:
    """The summit in each direction at one Γ. Errors that were not wanted are NaN."""

    ratio: float
    points: Points
    heights: Array
    errors: Errors

    @classmethod
    def at(
        cls, population: Population, directions: Array, ratio: float, points: Points, wanted: Array
    ) -> _Rung:
        errors = np.full((2, len(directions)), np.nan)
        ratios = np.full(len(wanted), ratio)
        errors[:, wanted] = extremes.errors(
            population, directions[wanted], ratios, points.of(wanted)
        )
        return cls(ratio, points, points.heights(directions), Errors(*errors))

    def reach(self, alpha: float | None) -> Array:
        """Return the heights; or, with an `alpha`, their upper confidence limits."""
        return self.heights if alpha is None else self.heights + self.errors.margin(alpha)


@dataclass(frozen=True)
class _Search:
    """For the Γ at which the `chosen` directions' `_Rung.reach` is zero."""

    population: Population
    directions: Array
    chosen: Array
    alpha: float | None

    def between(self, below: _Rung, above: _Rung) -> Array:
        """Run the method of false position on log Γ, for all the directions at once."""
        count = len(self.chosen)
        unique_rows = np.log([[below.ratio] * count, [above.ratio] * count])
        reach = np.array([rung.reach(self.alpha)[self.chosen] for rung in (below, above)])
        root = np.full(count, np.inf)
        for _ in range(_MOST_STEPS):
            last = root
            root = unique_rows[0] + (unique_rows[1] - unique_rows[0]) * reach[0] / (
                reach[0] - reach[1]
            )
            moving = np.flatnonzero(np.abs(root - last) > _SETTLED)
            if not moving.size:
                break
            found = self._reach(self.chosen[moving], np.exp(root[moving]), below, above)
            side = (found >= 0).astype(int)
            unique_rows[side, moving] = root[moving]
            reach[side, moving] = found
        return np.exp(root)

    def _reach(self, which: Array, ratios: Array, below: _Rung, above: _Rung) -> Array:
        """Climb from the rungs on both sides, whose summits may be on different hills."""
        population = self.population
        directions = self.directions[which]
        starts = below.points.of(which), extremes.within(population, above.points.of(which), ratios)
        points, other = (extremes.climb(population, directions, ratios, start) for start in starts)
        higher = other.heights(directions) > points.heights(directions)
        points.put(higher, other.of(higher))
        heights = points.heights(directions)
        if self.alpha is None:
            return heights
        return heights + extremes.errors(population, directions, ratios, points).margin(self.alpha)
