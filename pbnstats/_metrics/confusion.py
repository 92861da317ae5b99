"""The measures of a set of called rows, such as recall and precision, with intervals.

Each is a function of three proportions: the shares of P and of O that are called, and P's share of
the rows. Its interval is its range as those move over their Wilson limits, at levels that lie on
the joint confidence ellipsoid (Newcombe 2011, propagating imprecision). So it has width even if no
negative was called, where a standard error would be zero.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from .._frame.sample import Array
from .._sensitivity.bounds.rates import Share
from .weights import Jury

#: Points on the ellipsoid, with which a limit is within 0.1% of its distance from the estimate.
_POINTS = 4000


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


class Cells(NamedTuple):
    """Shares of the population: π, and the true and the false positives."""

    prior: Array | float
    true: Array
    #: From unlabeled rows, this can be out of range.
    false: Array

    @property
    def false_in_range(self) -> Array:
        return np.clip(self.false, 0, 1 - self.prior)

    @property
    def flagged(self) -> Array:
        """The share that is called positive."""
        return self.true + self.false_in_range

    def table(self) -> Array:
        """Return (2, 2): the negatives and the positives, by what they are called."""
        false = self.false_in_range
        return np.array([[1 - self.prior - false, false], [self.prior - self.true, self.true]])

    def measures(self) -> dict[str, Array]:
        """Return them by name. The precision is NaN if nothing is called."""
        prior, true, false = self.prior, self.true, self.false_in_range
        with np.errstate(invalid="ignore"):
            precision = true / self.flagged
        return {
            "accuracy": 1 - prior + true - false,
            "recall": true / prior,
            "specificity": 1 - false / (1 - prior),
            "precision": precision,
            "f1": 2 * true / (self.flagged + prior),
        }


@dataclass(frozen=True)
class Confusion:
    jury: Jury
    proportions: tuple[Share, ...]
    #: (3, 3): the symmetric square root of their correlations.
    root: Array
    alpha: float

    @classmethod
    def of(cls, jury: Jury, called: Array, alpha: float) -> Self:
        total = jury.positive + jury.other
        means = (jury.positive, called), (jury.other, called), (total, jury.positive / total)
        parts = np.array([jury.by_unit(jury.on_mean(*mean)) for mean in means])
        lengths = np.linalg.norm(parts, axis=1, keepdims=True)
        parts /= np.where(lengths > 0, lengths, 1)
        correlations = parts @ parts.T
        np.fill_diagonal(correlations, 1)
        values, vectors = np.linalg.eigh(correlations)
        proportions = tuple(jury.share(weights, events, alpha) for weights, events in means)
        return cls(jury, proportions, (vectors * np.sqrt(values.clip(0))) @ vectors.T, alpha)

    @property
    def cells(self) -> Cells:
        return self._moved(np.zeros(3))

    def around(self, errors: float) -> Cells:
        """Return the cells at each of many points that lie so many standard errors away."""
        directions = np.vstack([_sphere(), self.root, -self.root])
        return self._moved(errors * self.root @ directions.T)

    def intervals(self) -> dict[str, Interval]:
        """Return the measures. As in scikit-learn, the precision is 0 if nothing is called."""
        around = self.around(float(ndtri(1 - self.alpha / 2))).measures()
        found = {}
        for name, value in self.cells.measures().items():
            estimate = float(np.nan_to_num(value))
            values = np.append(around[name], estimate).clip(0, 1)
            found[name] = Interval(estimate, float(np.nanmin(values)), float(np.nanmax(values)))
        return found

    def _moved(self, errors: Array) -> Cells:
        recall, of_others, share = map(wilson, self.proportions, errors)
        prior, hidden = self.jury.mixture(share)
        false = (1 - prior) * (of_others - hidden * recall) / (1 - hidden)
        return Cells(prior, prior * recall, false)


def wilson(share: Share, errors: Array) -> Array:
    """Return Wilson's limit at so many standard errors; the lower one if that is negative."""
    value, size = share
    spread = np.sqrt(value * (1 - value) / size + (errors / (2 * size)) ** 2)
    limit = (value + errors**2 / (2 * size) + errors * spread) / (1 + errors**2 / size)
    return np.where((value == 0) & (errors < 0), 0.0, limit.clip(0, 1))


def _sphere() -> Array:
    """Return (points, 3), spread evenly over the unit sphere along a Fibonacci spiral."""
    height = np.linspace(-1, 1, _POINTS)
    angle = np.pi * (3 - np.sqrt(5)) * np.arange(_POINTS)
    radius = np.sqrt(1 - height**2)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle), height])
