"""PbN with known margins: the negatives are reweighted to the population's means and shares."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .._core.options import listing
from .._core.record import Record
from .._core.sample import OTHER, POSITIVE, Array, Counts, Sample
from .._core.tilt import Tilt
from .base import (
    BIASED_NEGATIVES,
    DISTRUST,
    POSITIVES,
    Fact,
    FinishedFit,
    Method,
    Weights,
    prior_of,
)
from .reweighting import Reweighting

#: A few rows carry the weights if reweighting leaves at most this share of the effective sample
#: size, and either fewer negatives than this, or one with more than this share of their weight.
_MUCH_LOST = 0.5
_FEW_EFFECTIVE = 30
_HEAVY = 0.1
#: With under this share of it left, intervals cover too seldom however many rows there are.
_MOST_LOST = 0.25


@dataclass(frozen=True, kw_only=True)
class MarginsPbN(Method):
    """The risk is π mean_P loss(g) + ρ mean_bN loss(-g) + (1 - π - ρ) mean_bN [u loss(-g)].

    u has mean 1, and is the `Tilt` under which the three parts together have the known margins.
    Each sample of a batch has its own u. All have the same ρ, which is an assumption.
    """

    name = "pbn"
    #: Its record's type in a saved file.
    kind: ClassVar[str] = "pbn with margins"
    title = "PbN classification with known margins"
    groups = (POSITIVES, BIASED_NEGATIVES)
    aims_at_phi = True
    for_probabilities = "leave out phi"

    seen: float
    rho_is_given: bool
    #: What the weights did to the sample as observed.
    outcome: Reweighting
    #: None if the model was saved without its rows.
    tilt: Tilt | None

    def weights(self, counts: Counts, sigma: Array | None, k: float) -> Weights:
        return self._weights(counts, self._tilt.solve(counts).unseen)

    def held_out_weights(self, counts: Counts, sigma: Array | None) -> Weights:
        """The rows that are held out may be too few for a tilt of their own."""
        return self._weights(counts, self._tilt.kept(counts))

    def through_weights(self, x: Array, slope: Array) -> Array:
        _, w_neg = self.held_out_weights(self._tilt.observed, None)
        own_slope = np.divide(slope, w_neg[0], out=np.zeros_like(slope), where=w_neg[0] > 0)
        return self._tilt.through_gamma(own_slope[:, None] * x)

    def rho(self, counts: Counts) -> Array:
        return np.full((len(counts), 1), self.seen)

    @property
    def no_bounds(self) -> None:
        return None

    def _weights(self, counts: Counts, unseen: Array) -> Weights:
        w_neg = self.seen * counts.share(OTHER) + self._tilt.unseen_share * unseen
        return prior_of(self.prior, counts) * counts.share(POSITIVE), w_neg

    @property
    def _tilt(self) -> Tilt:
        assert self.tilt is not None
        return self.tilt

    # What it says of a fit.

    @property
    def reweighting(self) -> Reweighting:
        return self.outcome

    @property
    def rho_origin(self) -> str:
        return "given" if self.rho_is_given else "assumed"

    def design_facts(self) -> Iterator[Fact]:
        outcome = self.outcome
        yield "Known margins", ", ".join(outcome.variables)
        yield (
            "Effective negatives",
            f"{outcome.size_before:.0f} before reweighting, {outcome.size_after:.0f} after",
        )

    def problems(self, fit: FinishedFit) -> Iterator[str]:
        outcome = self.outcome
        is_thin = outcome.size_after < _FEW_EFFECTIVE or outcome.heaviest > _HEAVY
        if is_thin and outcome.size_after <= _MUCH_LOST * outcome.size_before:
            yield (
                f"A few rows carry the weights: reweighted to the margins, the negatives "
                f"are worth {outcome.size_after:.0f}, and one has {outcome.heaviest:.0%} "
                f"of their weight. {DISTRUST}. Check the margins and the prior, lower rho, or "
                "collect negatives of the kinds that are scarce."
            )

    def risk_notes(self, fit: FinishedFit) -> Iterator[str]:
        left = self.outcome.size_after / self.outcome.size_before
        if left < _MOST_LOST and not any(self.problems(fit)):
            yield (
                f"Reweighting leaves {left:.0%} of the negatives' effective size. Some kinds were "
                "then seldom seen, and may be missing, so that the intervals can be too narrow."
            )

    def log_odds_note(self, fit: FinishedFit, estimates: str) -> str:
        if fit.is_calibrated:
            moved = "intercept is" if fit.has_coefficients else "scores are"
            return (
                f"With phi the {moved} moved to set the false-negative rate, and so not the "
                "population's log-odds. Differences between rows are as without phi."
            )
        return f"The {estimates} estimate the population's log-odds, if what follows holds."

    def closing_notes(self, fit: FinishedFit) -> Iterator[str]:
        note = f"Assumed: {self._assumption} Balance does not test that."
        if fit.has_coefficients:
            note += (
                " Intervals cover sampling noise, that of the weights included, but neither a "
                "failure of this assumption nor an error in the margins, π or ρ."
            )
        yield note

    def assumptions(self, fit: FinishedFit) -> Iterator[str]:
        yield "The known margins are exact, and are those of the cases to be classified."
        yield self._assumption[0].upper() + self._assumption[1:]

    @property
    def _assumption(self) -> str:
        return (
            f"whether a negative is seen depends only on {listing(self.outcome.variables)}, with "
            "log-odds that are linear in the margins, and every kind of negative can be seen."
        )

    # Storage.

    def record(self, prior: float | None) -> Record:
        return Record(
            self.kind,
            prior=prior,
            rho=self.seen,
            rho_is_given=self.rho_is_given,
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
            rho_is_given=record.flag("rho_is_given"),
            outcome=Reweighting.from_record(record.child("reweighting", "reweighting")),
            tilt=None,
        )

    def row_fields(self) -> dict[str, Array]:
        return {"margins": self._tilt.values}

    def with_rows(self, rows: Record, sample: Sample) -> Self:
        assert isinstance(self.prior, float)
        known = self.outcome.known
        values = rows.array("margins", (len(sample.group), len(known)))
        return replace(self, tilt=Tilt(values, known, sample.counts(), self.prior, self.seen))
