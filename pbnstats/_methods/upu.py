"""uPU: the unbiased risk from positives and unlabeled rows (du Plessis, Niu and Sugiyama)."""

from __future__ import annotations

from .._core.sample import Array, shares
from .base import Method, Prior


class UPU(Method):
    name, title = "upu", "Unbiased PU classification"
    groups: tuple[str, ...] = ("Positives", "Unlabeled")
    held_out_floor = 0.0

    def __init__(self, role: Array, prior: Prior, single: bool) -> None:
        super().__init__(role, prior)
        self.single, self.stratified = single, not single

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        positives = self.pi(rows) * self.share(rows, 0)
        return positives, (shares(rows) if self.single else self.share(rows, 1)) - positives
