"""What a classifier would do at every threshold, and how true its probabilities are."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from .._frame.sample import Array, shares
from .confusion import Cells, Confusion
from .performance import Verdicts
from .weights import Jury

#: A curve keeps about this many points.
_POINTS = 1000
#: There is a bin for each so many observations of the smaller sample, within these limits.
_PER_BIN = 10
_FEWEST_BINS, _MOST_BINS = 3, 10


def at_every_threshold(jury: Jury, verdicts: Verdicts) -> Cells:
    """Return the cells as the threshold falls past each score, or past enough of them to draw."""
    masses = verdicts.by_rank(jury.masses())
    walked = np.cumsum(shares(np.abs(masses)).mean(axis=0))
    at = np.unique(np.searchsorted(walked, np.linspace(0, 1, _POINTS)).clip(0, len(walked) - 1))
    true, false = np.cumsum(masses, axis=1)[:, at]
    return Cells(jury.prior, true, false)


class Calibration(NamedTuple):
    """By bin: the mean probability, and the share that is positive with its limits."""

    predicted: Array
    observed: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, jury: Jury, verdicts: Verdicts, alpha: float) -> Self:
        """The bins share out both samples, so that rare positives are not all in the last."""
        population = jury.population()
        n_bins = int(np.clip(min(jury.sizes) // _PER_BIN, _FEWEST_BINS, _MOST_BINS))
        weights = np.bincount(verdicts.rank, shares(jury.positive) + shares(jury.other)) / 2
        bins = (n_bins * (np.cumsum(weights) - weights / 2)).astype(int)[verdicts.rank]
        rows = []
        for number in np.unique(bins)[::-1]:
            inside = bins == number
            # Where a rare kind of positive has no unlabeled row beside it, it stands for itself.
            among = population[inside] if population[inside].any() else None
            predicted = np.average(verdicts.probability[inside], weights=among)
            rows.append((predicted, *Confusion.of(jury, inside, alpha).intervals()["precision"]))
        return cls(*np.array(rows).T)
