"""PbN: positives and biased negatives (Watanabe and Matsui)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from .._arrays.sample import Array, Counts, shares
from .base import Method

if TYPE_CHECKING:
    from .._arrays.density import Density

#: σ is raised to this before the power k, as in the paper.
SIGMA_FLOOR = 0.01


@dataclass(frozen=True)
class KernelRatio:
    """log p_P(x) - log p_bN(x) at each row, with the row's own observation left out."""

    points: Array
    positive: Array
    densities: tuple[Density, Density]

    def __call__(self, counts: Counts) -> Array:
        ratio = np.zeros(counts.rows.shape)
        groups = self.positive, ~self.positive
        for sign, group, density in zip((1, -1), groups, self.densities, strict=True):
            rows = counts.rows[:, group]
            ratio[:, group] += sign * density.loo_logpdf(rows, counts.own[:, group])
            ratio[:, ~group] += sign * density.logpdf(self.points[~group], rows)
        return ratio


class PbN(Method):
    name, title, other = "pbn", "PbN classification", "Biased negatives"
    prior: float

    def __init__(
        self, positive: Array, prior: float, rho: float | None, source: KernelRatio | Array
    ) -> None:
        self.positive, self.prior, self._rho, self._source = positive, prior, rho, source

    def rho(self, rows: Array) -> Array:
        if self._rho is not None:
            return np.full(len(rows), self._rho)
        odds = (rows @ ~self.positive) / (rows @ self.positive)
        return np.minimum(self.prior * odds, (1 - self.prior) / 2)

    def sigma(self, counts: Counts) -> Array:
        if isinstance(self._source, KernelRatio):
            # Formula (4) is 1 less the unseen share of the negatives' posterior probability.
            negative = expit(-self._source(counts) - logit(self.prior))
            sigma = 1 - (1 - self.rho(counts.rows)[:, None] / (1 - self.prior)) * negative
        else:
            sigma = np.broadcast_to(self._source, counts.rows.shape)
        return np.clip(sigma, SIGMA_FLOOR, 1.0)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        assert sigma is not None
        rho = self.rho(rows)[:, None]
        unseen = (self.prior + rho) * shares(rows) * np.expm1(-k * np.log(sigma))
        return self.prior * shares(rows, self.positive), rho * shares(rows, ~self.positive) + unseen
