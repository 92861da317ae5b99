"""PUbN: classification from positives, unlabeled rows and biased negatives, in two stages."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from .._frame.sample import OTHER, POSITIVE, SEPARATE, Array, ReplicateWeights
from .._io.record import Record
from .base import (
    BIASED_NEGATIVES,
    POSITIVES,
    UNLABELED,
    Method,
    Tuning,
    Weights,
    odds_against,
    prior_of,
)

#: Slack in comparisons, so that rounding does not decide on which side a tied row falls.
_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class _PUbNBase(Method):
    """The roles and ρ that the two stages of PUbN share."""

    roles = (POSITIVES, BIASED_NEGATIVES, UNLABELED)
    held_out_floor = 0.0

    given_rho: float = field(kw_only=True)

    def rho(self, counts: ReplicateWeights) -> Array:
        # An estimated prior may leave less for ρ than was given.
        max_rho = 1 - prior_of(self.prior, counts)
        return np.minimum(self.given_rho, max_rho)


@dataclass(frozen=True)
class _SigmaStage(_PUbNBase):
    """The first stage of PUbN: estimates σ by nnPU of the labelled rows against the unlabeled."""

    @property
    def floor(self) -> float:
        return 0.0

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        positives = prior_of(self.prior, counts) * counts.share(POSITIVE)
        observed = positives + self.rho(counts) * counts.share(OTHER)
        return observed, counts.share(SEPARATE) - observed


@dataclass(frozen=True)
class PUbN(_PUbNBase):
    """PUbN classification (Hsieh, Niu and Sugiyama 2019). The risk is

        π mean_P loss(g) + ρ mean_bN loss(-g) + mean_U [1(σ ≤ η) (1 - σ) loss(-g)]
            + (π mean_P + ρ mean_bN) [1(σ > η) (1 - σ) / σ loss(-g)],

    where π is the prior, ρ the population's share of observable negatives, and σ the probability
    that a case is observable. The last two terms are the loss of the unobserved negatives: taken
    from the unlabeled rows U where σ is low, and elsewhere from the reweighted positives P and
    observed negatives bN. η is the τ (1 - π - ρ) quantile of σ in U, and τ is passed as k.
    """

    name = "pubn"
    title = "PUbN classification"
    tuning = Tuning("tau", "Tuning parameter tau", "tau")

    @property
    def first_stage(self) -> Method:
        return _SigmaStage(self.prior, given_rho=self.given_rho)

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        assert sigma is not None
        pi = prior_of(self.prior, counts)
        rho = self.rho(counts)
        positives = pi * counts.share(POSITIVE)
        negatives = rho * counts.share(OTHER)
        unlabeled = counts.share(SEPARATE)
        low = sigma <= _weighted_quantile(sigma, unlabeled, k * (1 - pi - rho)) + _TIE_TOLERANCE
        from_labelled = (positives + negatives) * odds_against(sigma, 1)
        return positives, negatives + np.where(low, unlabeled * (1 - sigma), from_labelled)

    def held_out_weights(self, counts: ReplicateWeights, sigma: Array | None) -> Weights:
        """Return the weights of the PU risk, which depends on neither σ nor τ."""
        positives = prior_of(self.prior, counts) * counts.share(POSITIVE)
        return positives, counts.share(SEPARATE) - positives

    def population(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Array:
        return counts.share(SEPARATE)

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name, prior=prior, prior_estimated=self.prior_estimated, rho=self.given_rho
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        estimated = record.flag("prior_estimated")
        return cls(record.number("prior"), estimated, given_rho=record.number("rho"))


def _weighted_quantile(values: Array, share: Array, level: Array) -> Array:
    """Return (samples, 1): the `level` quantile of `values`, under weights that sum to 1."""
    order = np.argsort(values, axis=1)
    cumulative = np.cumsum(np.take_along_axis(share, order, axis=1), axis=1)
    rank = np.argmax(cumulative >= np.minimum(level, 1) - _TIE_TOLERANCE, axis=1)[:, None]
    return np.take_along_axis(values, np.take_along_axis(order, rank, axis=1), axis=1)
