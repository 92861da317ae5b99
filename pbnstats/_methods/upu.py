"""uPU: the unbiased risk from positives and unlabeled rows (du Plessis, Niu and Sugiyama)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Self

from .._diagnostics.note import SummaryRow
from .._frame.sample import OTHER, POSITIVE, Array, ReplicateWeights, shares
from .._io.record import Record
from .base import POSITIVES, UNLABELED, Method, Role, Weights, prior_of


@dataclass(frozen=True)
class PUBase(Method):
    """Positives and unlabeled rows, as two samples or as one."""

    roles: ClassVar[tuple[Role, ...]] = (POSITIVES, UNLABELED)

    #: Whether the positives were taken out of the unlabeled rows, and must be counted back in.
    single: bool = False

    @property
    def single_sample(self) -> bool:
        return self.single

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        return (("Sampling", "single" if self.single else "case-control"),)


@dataclass(frozen=True)
class PositiveUnlabeled(PUBase):
    """The risk is π mean_P loss(g) + [mean_U loss(-g) - π mean_P loss(-g)].

    The bracket is the negatives' part: the whole population's loss, less that of its positives.
    """

    held_out_floor = 0.0

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        positives = prior_of(self.prior, counts) * counts.share(POSITIVE)
        population = shares(counts.times) if self.single else counts.share(OTHER)
        return positives, population - positives


@dataclass(frozen=True)
class UPU(PositiveUnlabeled):
    """The risk as it is, which a flexible fit can drive below zero."""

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
