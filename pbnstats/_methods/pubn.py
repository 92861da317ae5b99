"""PUbN: positives, unlabeled rows and biased negatives (Hsieh, Niu and Sugiyama 2019)."""

from __future__ import annotations

import numpy as np

from .._core.sample import Array
from .base import Method, Prior, odds_against


class Observed(Method):
    """nnPU for σ: the positives and biased negatives together, against the unlabeled rows."""

    floor = held_out_floor = 0.0

    def __init__(self, role: Array, prior: Prior, rho: float) -> None:
        super().__init__(role, prior)
        self._rho = rho

    def rho(self, rows: Array) -> Array:
        return np.minimum(self._rho, 1 - self.pi(rows))  # an estimated prior may leave less room

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        observed = self.pi(rows) * self.share(rows, 0) + self.rho(rows) * self.share(rows, 1)
        return observed, self.share(rows, 2) - observed


class PUbN(Method):
    name, title = "pubn", "PUbN classification"
    groups = ("Positives", "Biased negatives", "Unlabeled")
    knob, held_out_floor = "tau", 0.0
    first_stage: Observed

    def __init__(self, role: Array, prior: Prior, rho: float) -> None:
        super().__init__(role, prior)
        self.first_stage = Observed(role, prior, rho)

    def rho(self, rows: Array) -> Array:
        return self.first_stage.rho(rows)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        assert sigma is not None
        pi, rho, unlabeled = self.pi(rows), self.rho(rows), self.share(rows, 2)
        positives, negatives = pi * self.share(rows, 0), rho * self.share(rows, 1)
        # Where σ is low the unseen negatives are taken from U; elsewhere, from the labelled rows.
        low = sigma <= _quantile(sigma, unlabeled, k * (1 - pi - rho)) + 1e-12
        labelled = (positives + negatives) * odds_against(sigma, 1)
        return positives, negatives + np.where(low, unlabeled * (1 - sigma), labelled)

    def held_out_weights(self, rows: Array, sigma: Array | None) -> tuple[Array, Array]:
        positives = self.pi(rows) * self.share(rows, 0)
        return positives, self.share(rows, 2) - positives


def _quantile(values: Array, share: Array, level: Array) -> Array:
    """Return, as a column, the least value with at least `level` of the shares at or under it."""
    order = np.argsort(values, axis=1)
    reached = np.cumsum(np.take_along_axis(share, order, axis=1), axis=1)
    place = np.argmax(reached >= np.minimum(level, 1) - 1e-12, axis=1)[:, None]
    return np.take_along_axis(values, np.take_along_axis(order, place, axis=1), axis=1)
