"""PbN: positives and biased negatives (Watanabe and Matsui)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from .._arrays.sample import Array, Counts, shares
from .base import SIGMA_FLOOR, Method, odds_against

if TYPE_CHECKING:
    from .._arrays.density import Density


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
    name, title, groups = "pbn", "PbN classification", ("Positives", "Biased negatives")
    knob = "k"

    def __init__(
        self, role: Array, prior: float, rho: float | None, source: KernelRatio | Array
    ) -> None:
        super().__init__(role, prior)
        self._rho, self._source = rho, source

    def rho(self, rows: Array) -> Array:
        if self._rho is not None:
            return np.full((len(rows), 1), self._rho)
        pi, odds = self.pi(rows), (rows @ (self.role == 1)) / (rows @ (self.role == 0))
        return np.minimum(pi * odds[:, None], (1 - pi) / 2)

    def sigma(self, counts: Counts) -> Array:
        if isinstance(self._source, KernelRatio):
            # Formula (4) is 1 less the unseen share of the negatives' posterior probability.
            pi = self.pi(counts.rows)
            negative = expit(-self._source(counts) - logit(pi))
            sigma = 1 - (1 - self.rho(counts.rows) / (1 - pi)) * negative
        else:
            sigma = np.broadcast_to(self._source, counts.rows.shape)
        return np.clip(sigma, SIGMA_FLOOR, 1.0)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        pi, rho = self.pi(rows), self.rho(rows)
        unseen = (pi + rho) * shares(rows) * odds_against(sigma, k)
        return pi * self.share(rows, 0), rho * self.share(rows, 1) + unseen
