"""PbN with known margins: the negatives are reweighted to the population's means and shares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .._diagnostics.note import SummaryRow
from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, Sample
from .._io.record import Record
from .._nuisance.raking import Raking, RakingSummary
from .base import BIASED_NEGATIVES, POSITIVES, Method, Weights, prior_of


@dataclass(frozen=True, kw_only=True)
class MarginsPbN(Method):
    """The risk is π mean_P loss(g) + ρ mean_bN loss(-g) + (1 - π - ρ) mean_bN [u loss(-g)].

    u has mean 1, and is the `Raking` under which the three parts together have the known margins.
    Each sample of a batch has its own u. All have the same ρ, which is an assumption.
    """

    name = "pbn"
    #: Its record's type in a saved file.
    kind: ClassVar[str] = "pbn with margins"
    title = "PbN classification with known margins"
    roles = (POSITIVES, BIASED_NEGATIVES)
    aims_at_phi = True

    seen: float
    #: What the weights did to the sample as observed.
    outcome: RakingSummary
    #: None if the model was saved without its rows.
    raking: Raking | None

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        return self._weights(counts, self._raking.solve(counts).unseen)

    def held_out_weights(self, counts: ReplicateWeights, sigma: Array | None) -> Weights:
        """The rows that are held out may be too few for a tilt of their own."""
        return self._weights(counts, self._raking.kept(counts))

    def through_weights(self, x: Array, slope: Array) -> Array:
        """Return (rows, coefficients): each row's effect on a gradient through the raking weights.

        The gradient is ``slope @ x``.
        """
        _, w_neg = self.held_out_weights(self._raking.observed, None)
        unweighted_slope = np.divide(slope, w_neg[0], out=np.zeros_like(slope), where=w_neg[0] > 0)
        return self._raking.through_gamma(unweighted_slope[:, None] * x)

    def rho(self, counts: ReplicateWeights) -> Array:
        return np.full((len(counts), 1), self.seen)

    def _weights(self, counts: ReplicateWeights, unseen: Array) -> Weights:
        w_neg = self.seen * counts.share(OTHER) + self._raking.unseen_share * unseen
        return prior_of(self.prior, counts) * counts.share(POSITIVE), w_neg

    @property
    def _raking(self) -> Raking:
        assert self.raking is not None
        return self.raking

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        outcome = self.outcome
        sizes = f"{outcome.size_before:.0f} before reweighting, {outcome.size_after:.0f} after"
        return ("Known margins", ", ".join(outcome.variables)), ("Effective negatives", sizes)

    # Storage.

    def record(self, prior: float | None) -> Record:
        return Record(
            self.kind,
            prior=prior,
            rho=self.seen,
            rho_is_given=self.given_rho is not None,
            reweighting=self.outcome.record(),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        prior = record.number("prior")
        rho = record.number("rho")
        record.require(min(prior, rho, 1 - prior - rho) > 0, "rho", "is out of range")
        return cls(
            prior=prior,
            seen=rho,
            given_rho=rho if record.flag("rho_is_given") else None,
            outcome=RakingSummary.from_record(record.child("reweighting", "reweighting")),
            raking=None,
        )

    def with_rows(self, rows: Record, sample: Sample) -> Self:
        """Return the method with its weights, from the training rows of a saved file."""
        assert isinstance(self.prior, float)
        known = self.outcome.known
        values = rows.array("margins", (len(sample.role), len(known)))
        return replace(self, raking=Raking(values, known, sample.counts(), self.prior, self.seen))
