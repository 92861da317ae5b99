"""PN: ordinary supervised classification."""

from __future__ import annotations

from .._arrays.sample import Array, shares
from .base import Method


class PN(Method):
    name, title, other = "pn", "PN classification", "Negatives"

    def __init__(self, positive: Array, prior: float | None) -> None:
        self.positive, self.prior = positive, prior
        # Without a prior the class shares are estimates too, and the intercept's error has them.
        self.stratified = prior is not None

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        if self.prior is None:
            return shares(rows) * self.positive, shares(rows) * ~self.positive
        return (
            self.prior * shares(rows, self.positive),
            (1 - self.prior) * shares(rows, ~self.positive),
        )
