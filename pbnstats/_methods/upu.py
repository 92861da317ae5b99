"""uPU: the unbiased risk from positives and unlabeled rows (du Plessis, Niu and Sugiyama)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from .._core.record import Record
from .._core.risk import floored
from .._core.sample import OTHER, POSITIVE, Array, Counts, shares
from .base import (
    DISTRUST,
    POSITIVES,
    UNLABELED,
    Fact,
    FinishedFit,
    Group,
    Method,
    Weights,
    prior_of,
)

FAIR_UNLABELED = "The unlabeled rows are a fair sample of the cases to be classified."


@dataclass(frozen=True)
class TwoDesigns(Method):
    """Positives and unlabeled rows, as two samples or as one."""

    groups: ClassVar[tuple[Group, ...]] = (POSITIVES, UNLABELED)

    #: Whether the positives were taken out of the unlabeled rows, and must be counted back in.
    single: bool = False

    @property
    def single_sample(self) -> bool:
        return self.single

    def design_facts(self) -> Iterator[Fact]:
        yield "Sampling", "single" if self.single else "case-control"

    def assumptions(self, fit: FinishedFit) -> Iterator[str]:
        if self.single:
            yield "All the rows together are a fair sample of the cases to be classified."
        else:
            yield FAIR_UNLABELED


@dataclass(frozen=True)
class PositiveUnlabeled(TwoDesigns):
    """The risk is π mean_P loss(g) + [mean_U loss(-g) - π mean_P loss(-g)].

    The bracket is the negatives' part: the whole population's loss, less that of its positives.
    """

    held_out_floor = 0.0

    @property
    def no_sandwich(self) -> str:
        return (
            "the PU risk is a difference of two means, and the sandwich can understate its errors "
            "by a quarter"
        )

    def weights(self, counts: Counts, sigma: Array | None, k: float) -> Weights:
        positives = prior_of(self.prior, counts) * counts.share(POSITIVE)
        population = shares(counts.times) if self.single else counts.share(OTHER)
        return positives, population - positives

    def risk_facts(self, fit: FinishedFit) -> Iterator[Fact]:
        positive, negative = fit.risk_parts()
        total = floored(positive, negative, self.floor)
        negative = round(negative, 4) + 0  # adding 0 turns -0.0 into 0.0
        parts = f"positives' part {positive:.4f}, negatives' part {negative:.4f}"
        yield "Training risk", f"{total:.4f} ({parts})"


@dataclass(frozen=True)
class UPU(PositiveUnlabeled):
    """The risk as it is, which a flexible fit can drive below zero."""

    name = "upu"
    has_negative_weights = True
    title = "Unbiased PU classification"

    def risk_problem(self, fit: FinishedFit) -> str | None:
        if sum(fit.risk_parts()) < 0:
            state = "unbounded below, so no estimate exists" if fit.failed else "negative"
            return (
                f"The uPU risk is {state}. A true risk is never negative: the fit has learnt which "
                "rows were labelled. Use nnpu(), raise alpha or lower the prior."
            )
        return None

    def risk_notes(self, fit: FinishedFit) -> Iterator[str]:
        positive, negative = fit.risk_parts()
        if negative < 0 <= positive + negative:
            yield (
                "The negatives' part of the risk is negative, a sign of overfitting or of too high "
                f"a prior. {DISTRUST}; nnpu() prevents this."
            )

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name, prior=prior, prior_estimated=self.prior_estimated, single=self.single
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.number("prior"), record.flag("prior_estimated"), record.flag("single"))
