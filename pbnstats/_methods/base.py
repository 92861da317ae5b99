"""What a method must tell the shared procedures."""

from __future__ import annotations

from .._arrays.sample import Array, Counts


class Method:
    """A risk, given as the weight of each row's positive and negative loss."""

    #: The function's name, the summary's title, and what the label's other value means.
    name: str
    title: str
    other: str
    prior: float | None
    #: Whether group sizes were fixed by design, so that the bootstrap must keep them.
    stratified = True

    def sigma(self, counts: Counts) -> Array | None:
        """Return σ for each sample and row, if the risk uses one."""
        return None

    def rho(self, rows: Array) -> Array | None:
        """Return ρ for each sample, if the risk uses one."""
        return None

    def weights(self, rows: Array, sigma: Array | None, k: float) -> tuple[Array, Array]:
        """Return w_pos and w_neg for samples with the row counts `rows`."""
        raise NotImplementedError
