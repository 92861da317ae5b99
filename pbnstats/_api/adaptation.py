"""The record of how a `pu` fit was made by adapting another fit to a batch of rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._diagnostics.note import Note, note_fields, read_notes
from .._io.record import Record


@dataclass(frozen=True)
class Adaptation:
    """The provenance of an adapted fit: the first fit's method and prior, and any notes."""

    #: The first fit's method, in words.
    source: str
    #: If the prior was kept from the first fit: its origin there in words, and whether it was
    #: given.
    prior_origin: str | None
    prior_was_given: bool
    #: Notes on how the labelled rows and the batch were combined.
    notes: tuple[Note, ...]

    def record(self) -> Record:
        return Record(
            "adaptation",
            source=self.source,
            prior_origin=self.prior_origin,
            **note_fields(self.notes, "remarks"),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        origin = record.optional(record.text, "prior_origin")
        return cls(record.text("source"), origin, origin == "given", read_notes(record, "remarks"))
