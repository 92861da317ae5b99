"""PbN: positives and biased negatives (Watanabe and Matsui)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._core.sample import Array, Counts, shares
from .base import SIGMA_FLOOR, Along, Method, Prior


class PbN(Method):
    name, title, groups = "pbn", "PbN classification", ("Positives", "Biased negatives")
    knob = "k"

    def __init__(
        self,
        role: Array,
        prior: Prior | None,
        rho: float | None,
        source: Callable[[Counts], Array] | Array,
    ) -> None:
        """`source` is σ itself, or a function that gives log p_P - log p_bN at each row."""
        super().__init__(role, prior)
        self._rho, self._source = rho, source

    def rho(self, rows: Array) -> Array:
        if self._rho is not None:
            return np.full((len(rows), 1), self._rho)
        pi, odds = self.pi(rows), (rows @ (self.role == 1)) / (rows @ (self.role == 0))
        return np.minimum(pi * odds[:, None], (1 - pi) / 2)

    def sigma(self, counts: Counts) -> Array:
        if callable(self._source):
            # Formula (4) is 1 less the unseen share of the negatives' posterior probability.
            pi = self.pi(counts.rows)
            negative = 1 / (1 + pi / (1 - pi) * np.exp(np.minimum(self._source(counts), 600)))
            sigma = 1 - (1 - self.rho(counts.rows) / (1 - pi)) * negative
        else:
            sigma = np.broadcast_to(self._source, counts.rows.shape)
        return np.clip(sigma, SIGMA_FLOOR, 1.0)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        return self.along(rows, sigma)(k)

    def along(self, rows: Array, sigma: Array | None) -> Along:
        assert sigma is not None
        pi, rho, log_sigma = self.pi(rows), self.rho(rows), np.log(sigma)
        positives, negatives = pi * self.share(rows, 0), rho * self.share(rows, 1)
        pooled = (pi + rho) * shares(rows)
        return lambda k: (positives, negatives + pooled * (np.exp(-k * log_sigma) - 1))

    def one_step(self) -> PbN:
        source = getattr(self._source, "one_step", lambda: self._source)()
        return PbN(self.role, self.prior, self._rho, source)
