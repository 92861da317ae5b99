"""PN: ordinary supervised classification."""

from __future__ import annotations

from .._core.sample import Array, shares
from .base import Method


class PN(Method):
    name, title, groups = "pn", "PN classification", ("Positives", "Negatives")

    def __init__(self, role: Array, prior: float | None) -> None:
        super().__init__(role, prior or self._sample_share)
        # Without a prior the class shares are estimates too, and the intercept's error has them.
        self.stratified = prior is not None

    def _sample_share(self, rows: Array) -> Array:
        return shares(rows) @ (self.role == 0)

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        pi = self.pi(rows)
        return pi * self.share(rows, 0), (1 - pi) * self.share(rows, 1)
