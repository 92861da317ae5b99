"""uPU: unbiased PU classification, and the base classes of the PU methods."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

from .._diagnostics.note import SummaryRow
from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, shares
from .._io.record import Record
from .base import POSITIVES, UNLABELED, Method, Role, Weights, prior_of


def sampling_row(single: bool) -> SummaryRow:
    """Return a summary's row on how the positives and the unlabeled rows were sampled."""
    if single:
        return "Sampling", "single (the positives were labelled within one sample)"
    return "Sampling", "case-control (positives and unlabeled rows drawn separately)"


@dataclass(frozen=True)
class PUBase(Method):
    """Base of the methods for positives and unlabeled rows, in a case-control or single sample."""

    roles: ClassVar[tuple[Role, ...]] = (POSITIVES, UNLABELED)

    #: Whether the two are one sample, so that only their union represents the population.
    single: bool = False

    @property
    def single_sample(self) -> bool:
        return self.single

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        return (sampling_row(self.single),)


@dataclass(frozen=True)
class PositiveUnlabeled(PUBase):
    """Base of `UPU` and `NNPU`, which share their weights and differ in the floor."""

    held_out_floor = 0.0

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        positives = prior_of(self.prior, counts) * counts.share(POSITIVE)
        population = shares(counts.times) if self.single else counts.share(OTHER)
        return positives, population - positives


@dataclass(frozen=True)
class UPU(PositiveUnlabeled):
    """Unbiased PU classification (du Plessis, Niu and Sugiyama 2014, 2015). The risk is

        π mean_P loss(g) + [mean_U loss(-g) - π mean_P loss(-g)],

    where π is the prior, P the positives and U the unlabeled rows (in a single sample, all rows).
    The bracket is the negatives' part of the risk: the population's loss less that of its
    positives. A flexible model can drive it below zero.
    """

    name = "upu"
    has_negative_weights = True
    title = "Unbiased PU classification"

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name, prior=prior, prior_estimated=self.prior_estimated, single=self.single
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.number("prior"), record.flag("prior_estimated"), record.flag("single"))
