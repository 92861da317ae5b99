"""Pconf: classification from positives alone, each with a confidence."""

from __future__ import annotations

from dataclasses import dataclass

from .._frame.sample import Array, ReplicateWeights, shares
from .base import POSITIVES, POWER_K, Method, Weights, odds_against


@dataclass(frozen=True)
class Pconf(Method):
    """Positive-confidence classification (Ishida, Niu and Sugiyama 2018). The risk is

        mean_P [loss(g) + (1 - r^k) / r^k loss(-g)],

    where P is the positives and the confidence r, passed as `sigma`, is a row's probability of
    being positive. The power k corrects skewed confidences (Shinoda, Kaji and Sugiyama 2020).
    """

    name = "pconf"
    title = "Pconf classification"
    roles = (POSITIVES,)
    tuning = POWER_K
    aims_at_phi = True

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        share = shares(counts.times)
        return share, share * odds_against(sigma, k)
