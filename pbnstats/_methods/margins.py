"""PbN with known margins: the negatives are raked to the population's means and shares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .._diagnostics.note import SummaryRow
from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, Sample
from .._io.record import Record
from .._nuisance.raking import Raking, RakingSummary, ReferenceNoise
from .base import BIASED_NEGATIVES, POSITIVES, Method, Weights, prior_of
from .ranges import Point


@dataclass(frozen=True, kw_only=True)
class MarginsPbN(Method):
    """PbN in which raking to known population margins takes the place of σ. The risk is

        π mean_P loss(g) + ρ mean_bN loss(-g) + (1 - π - ρ) mean_bN [u loss(-g)],

    where π is the prior and ρ the population's share of observable negatives. The raking weight u
    has mean 1 over the observed negatives bN, and is chosen by `Raking` so that the three parts
    together match the margins. u is solved for in each sample of a batch; ρ is assumed, and fixed.
    This method is not in Watanabe and Matsui's paper; see docs/methods/population.md.
    """

    name = "pbn"
    #: The record type in a saved file.
    kind: ClassVar[str] = "pbn with margins"
    title = "PbN classification with known margins"
    roles = (POSITIVES, BIASED_NEGATIVES)
    aims_at_phi = True

    assumed_rho: float
    #: Diagnostics of the raking weights in the observed sample.
    raking_summary: RakingSummary
    #: None if the model was saved without its rows.
    raking: Raking | None
    #: None if the margins are exact.
    reference: ReferenceNoise | None = None

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        return self._weights(counts, self._raking.solve(counts).unseen)

    def held_out_weights(self, counts: ReplicateWeights, sigma: Array | None) -> Weights:
        """Reuse the full sample's raking coefficients: held-out rows may be too few to rake."""
        return self._weights(counts, self._raking.kept(counts))

    def at(self, point: Point) -> Self:
        """Return the method's weights at another prior and ρ. The `raking_summary` is stale."""
        assert point.rho is not None
        raking = self._raking.at(point.prior, point.rho)
        return replace(self, prior=point.prior, assumed_rho=point.rho, raking=raking)

    def raking_influence(self, x: Array, slope: Array) -> Array:
        """Return (rows, coefficients): each row's influence on the gradient through the raking.

        The gradient of the risk is ``slope @ x``.
        """
        _, w_neg = self.held_out_weights(self._raking.observed, None)
        unweighted_slope = np.divide(slope, w_neg[0], out=np.zeros_like(slope), where=w_neg[0] > 0)
        return self._raking.gradient_through_gamma(unweighted_slope[:, None] * x)

    def reference_effects(self) -> Array | None:
        """Return (rows, axes): the relative change in each row's weight by the margins' noise.

        Each axis is an independent change of one standard error. None if the margins are exact.
        """
        if self.reference is None:
            return None
        w_neg = self.held_out_weights(self._raking.observed, None)[1].T
        return self._raking.weight_changes(self.reference.axes) / np.where(w_neg > 0, w_neg, 1)

    def rho(self, counts: ReplicateWeights) -> Array:
        return np.full((len(counts), 1), self.assumed_rho)

    def _weights(self, counts: ReplicateWeights, unseen: Array) -> Weights:
        w_neg = self.assumed_rho * counts.share(OTHER) + self._raking.unseen_share * unseen
        return prior_of(self.prior, counts) * counts.share(POSITIVE), w_neg

    @property
    def _raking(self) -> Raking:
        assert self.raking is not None
        return self.raking

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        outcome = self.raking_summary
        sizes = f"{outcome.size_before:.0f} before reweighting, {outcome.size_after:.0f} after"
        variables = ", ".join(outcome.variables)
        if self.reference is None:
            return ("Known margins", variables), ("Effective negatives", sizes)
        source = "Reference sample", self.reference.description
        return ("Estimated margins", variables), source, ("Effective negatives", sizes)

    # Storage.

    def record(self, prior: float | None) -> Record:
        return Record(
            self.kind,
            prior=prior,
            rho=self.assumed_rho,
            rho_is_given=self.given_rho is not None,
            reweighting=self.raking_summary.record(),
            reference=self.reference and self.reference.record(),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        prior = record.number("prior")
        rho = record.number("rho")
        record.require(min(prior, 1 - prior - rho) > 0 <= rho, "rho", "is out of range")
        summary = RakingSummary.from_record(record.child("reweighting", "reweighting"))
        noise = record.added(record.child, "reference", "reference noise")
        return cls(
            prior=prior,
            assumed_rho=rho,
            given_rho=rho if record.flag("rho_is_given") else None,
            raking_summary=summary,
            raking=None,
            reference=None
            if noise is None
            else ReferenceNoise.from_record(noise, len(summary.known)),
        )

    def with_rows(self, rows: Record, sample: Sample) -> Self:
        """Return the method with its raking rebuilt from the training rows of a saved file."""
        assert isinstance(self.prior, float)
        known = self.raking_summary.known
        values = rows.array("margins", (len(sample.role), len(known)))
        return replace(
            self, raking=Raking(values, known, sample.counts(), self.prior, self.assumed_rho)
        )
