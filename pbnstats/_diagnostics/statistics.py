"""What the training rows show about a fit: whether its scores and σ are of use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._frame.sample import Array, Sample, shares
from .._methods.base import SIGMA_FLOOR
from .._optimize.losses import Loss

#: σ repeats the label if it is within this share of its range from that label's end.
_NEAR_END = 0.01
#: Probabilities are all alike if they span less than this share of the rarer class's share.
_FLAT = 0.01
#: A score this far from 0 is clearly on its side.
_CLEARLY = 0.5


class SigmaProfile(NamedTuple):
    """Summary statistics of σ over the training rows."""

    lowest: float
    highest: float
    mean: float
    #: The shares of the observations on which σ merely repeats the label, and is at its floor.
    repeating: float
    floored: float


class Mean(NamedTuple):
    """A mean over the population, and its standard error for a fixed rule."""

    value: float
    error: float


def is_flat(loss: Loss, lowest: float, highest: float, prior: float | None) -> bool:
    """Return whether scores from `lowest` to `highest` all say the same."""
    if is_one_class(loss, lowest, highest):
        return True
    rarer = 0.5 if prior is None else min(prior, 1 - prior)
    return bool(np.ptp(loss.probability(np.array([lowest, highest]))) < _FLAT * rarer)


def is_one_class(loss: Loss, lowest: float, highest: float) -> bool:
    """Return whether only the scores' side means anything, and all are clearly on the same."""
    return loss.gives_only_classes and (lowest > _CLEARLY or highest < -_CLEARLY)


def population_mean(sample: Sample, population: Array, rows: Array, values: Array) -> Mean:
    """Return the mean of the `values` of some `rows`. `population` has every row's weight."""
    totals = shares(np.bincount(sample.group, population))
    mean = variance = 0.0
    for group in np.flatnonzero(totals):
        inside = sample.group[rows] == group
        share = shares(population[rows], inside)
        own_mean = share @ values
        mean += totals[group] * own_mean
        squares = (values - own_mean) ** 2 / sample.weights[rows]
        variance += (totals[group] * share) ** 2 @ squares
    return Mean(float(mean), float(np.sqrt(variance)))


def sigma_profile(sample: Sample, sigma: Array) -> SigmaProfile:
    """`sigma` is (rows,)."""
    share = shares(sample.mass)
    near = _NEAR_END * np.ptp(sigma)
    repeats = np.where(sample.positive, sigma > sigma.max() - near, sigma < sigma.min() + near)
    return SigmaProfile(
        lowest=float(sigma.min()),
        highest=float(sigma.max()),
        mean=float(sigma.mean()),
        repeating=float(share @ repeats),
        floored=float(share @ (sigma <= SIGMA_FLOOR)),
    )
