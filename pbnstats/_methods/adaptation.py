"""What a `pu` fit says of itself if it was made by adapting another fit to a batch of rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from .._core.record import Record

FAIR_BATCH = (
    "The batch must be a fair sample of the population. If its rows were selected, by a score or "
    "in any other way, the probabilities and classes are wrong."
)
_STARTS_AFRESH = (
    "This is a new fit, to the first fit's labelled rows and the batch. Any φ, gate or guarantee "
    "of the first fit does not carry over."
)


@dataclass(frozen=True)
class Adaptation:
    #: The first fit's method, in words.
    source: str
    #: How the first fit came by the prior, if it was kept from there.
    prior_origin: str | None
    #: What was done in gathering the rows.
    remarks: tuple[str, ...]

    def notes(self) -> Iterator[str]:
        yield FAIR_BATCH
        if self.prior_origin not in (None, "given"):
            yield (
                "The prior was not given, but is what the first fit took from its own rows. If the "
                "batch may have another share of positives, give prior=, as a number or 'estimate'."
            )
        yield _STARTS_AFRESH
        yield from self.remarks

    def record(self) -> Record:
        return Record(
            "adaptation",
            source=self.source,
            prior_origin=self.prior_origin,
            remarks=list(self.remarks),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        origin = record.optional(record.text, "prior_origin")
        return cls(record.text("source"), origin, record.items("remarks", str))
