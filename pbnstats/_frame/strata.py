"""The `Strata` of a survey design, and the variance of a total under stratified sampling."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit


@dataclass(frozen=True)
class Strata:
    """The strata within which units were drawn, with replacement.

    A unit is a cluster; or, if there are no clusters, an observation. The units' arrays then have
    an entry for each row.
    """

    #: (rows,) and (units,): stratum numbers from 0.
    of_row: NDArray[Any]
    of_unit: NDArray[Any]
    #: (units,): the frequency weight of each row, or 1 for each cluster.
    counts: NDArray[Any]
    #: (strata,): the units drawn, with any whose rows were all dropped. Those add zero to a total.
    sizes: NDArray[Any]

    @classmethod
    def of(
        cls,
        of_row: NDArray[Any],
        clusters: NDArray[Any] | None,
        freq_weights: NDArray[Any],
        sizes: NDArray[Any] | None = None,
    ) -> Self:
        """Return the strata of some rows. By default no unit was dropped.

        A lone unit is given an empty one beside it, so that its whole square counts as variance.
        """
        of_unit, counts = of_row, freq_weights
        if clusters is not None:
            of_unit = np.zeros(clusters.max() + 1, dtype=int)
            of_unit[clusters] = of_row
            counts = np.ones(len(of_unit))
        sizes = np.bincount(of_unit, counts) if sizes is None else sizes
        return cls(of_row, of_unit, counts, np.maximum(sizes, 2))

    @classmethod
    def if_complete(
        cls, labels: NDArray[Any] | None, clusters: NDArray[Any] | None, freq_weights: NDArray[Any]
    ) -> Self | None:
        """Return the strata of test or validation rows, or None if some stratum has one unit.

        Such rows are only a part of a stratified sample, so variation between strata counts too.
        """
        if labels is None or not len(labels):
            return None
        strata = cls.of(np.unique(labels, return_inverse=True)[1], clusters, freq_weights)
        return strata if strata.present.min() > 1 else None

    @cached_property
    def present(self) -> NDArray[Any]:
        """(strata,): the number of units that have rows."""
        return np.bincount(self.of_unit, self.counts)

    @property
    def df(self) -> int:
        """The design's degrees of freedom: units less strata, but at least 1."""
        return max(round(self.present.sum()) - len(self.sizes), 1)

    @property
    def variance_inflation(self) -> float:
        """The factor on a variance that widens a 95% normal interval to Student's t on `df`."""
        return float(stdtrit(self.df, 0.975) / ndtri(0.975)) ** 2

    @property
    def bessel(self) -> NDArray[Any]:
        """(units,): n / (n - 1), where the unit's stratum has n units."""
        return (self.sizes / (self.sizes - 1))[self.of_unit]

    def deviations(self, values: NDArray[Any]) -> NDArray[Any]:
        """Centre and scale `values`, (units, ...), so that their squares add up to the variance.

        That is the variance of their total: in each stratum, n / (n - 1) times the sum of squares
        about the mean of its n units. If only m of those have rows, the same sum is that of the m
        about the share 1 - √(1 - m / n) of their own mean.
        """
        columns = values.reshape(len(values), -1).T
        totals = np.array([np.bincount(self.of_unit, self.counts * each) for each in columns])
        centres = totals * (1 - np.sqrt(1 - self.present / self.sizes)) / self.present
        return ((columns - centres[:, self.of_unit]) * np.sqrt(self.bessel)).T.reshape(values.shape)


def describe_units(n_observations: int, n_clusters: int | None, n_strata: int | None) -> str | None:
    """Return any clusters and strata in words, such as "30 clusters in 15 strata"."""
    if n_strata is None:
        return None if n_clusters is None else f"{n_clusters} clusters"
    units = f"{n_observations} observations" if n_clusters is None else f"{n_clusters} clusters"
    return f"{units} in {n_strata} {'stratum' if n_strata == 1 else 'strata'}"
