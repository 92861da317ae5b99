"""Pconf: positives with a confidence (Ishida et al. 2018), adjusted by k (Shinoda et al. 2020)."""

from __future__ import annotations

from dataclasses import dataclass

from .._frame.sample import Array, ReplicateWeights, shares
from .base import POSITIVES, POWER_K, Method, Weights, odds_against


@dataclass(frozen=True)
class Pconf(Method):
    """The risk is mean_P [loss(g) + (1 - r^k) / r^k loss(-g)]. The confidence r is its σ."""

    name = "pconf"
    title = "Pconf classification"
    roles = (POSITIVES,)
    tuning = POWER_K
    aims_at_phi = True

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        share = shares(counts.times)
        return share, share * odds_against(sigma, k)
