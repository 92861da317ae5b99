"""Pconf: positives with a confidence (Ishida et al. 2018), adjusted by k (Shinoda et al. 2020)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .._core.sample import Array, Counts, shares
from .base import POSITIVES, FinishedFit, Method, Weights, odds_against


@dataclass(frozen=True)
class Pconf(Method):
    """The risk is mean_P [loss(g) + (1 - r^k) / r^k loss(-g)]. The confidence r is its σ."""

    name = "pconf"
    title = "Pconf classification"
    groups = (POSITIVES,)
    k_argument = "k"
    k_heading = "k*"
    k_attribute = "k_star"
    aims_at_phi = True
    sigma_title = sigma_axis = "Confidence"

    def weights(self, counts: Counts, sigma: Array | None, k: float) -> Weights:
        share = shares(counts.times)
        return share, share * odds_against(sigma, k)

    def heading(self, fit: FinishedFit) -> str:
        return f"Adjusted {self.title}" if fit.is_adjusted else self.title

    def problems(self, fit: FinishedFit) -> Iterator[str]:
        if fit.sigma_profile().lowest == 1:
            yield "Every confidence is 1, which says nothing of where the negatives are."

    def log_odds_note(self, fit: FinishedFit, estimates: str) -> str | None:
        if not fit.is_calibrated and fit.k == 1:
            return None
        return f"The {estimates} describe the adjusted rule, and are not the population's log-odds."

    def assumptions(self, fit: FinishedFit) -> Iterator[str]:
        yield "Each confidence is the probability that such a case is positive."
