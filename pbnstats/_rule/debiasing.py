"""What was done about the biases of a plug-in fit, as the summary and saved files keep it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._core.record import Record
from .._diagnostics.note import (
    Note,
    note_fields,
    read_notes,
)


@dataclass(frozen=True)
class Debiasing:
    """The default is for a fit of which there is nothing to say."""

    #: The summary's line on the correction for σ̃, and its notes on that.
    fact: str | None = None
    notes: tuple[Note, ...] = ()
    #: A warning that the default ridge flattens a column.
    problem: str | None = None
    #: Whether the fit is the corrected one; and whether σ̃ then has no part in it.
    corrected: bool = False
    cancelled: bool = False

    def record(self) -> Record:
        return Record(
            "debiasing",
            fact=self.fact,
            **note_fields(self.notes),
            problem=self.problem,
            corrected=self.corrected,
            cancelled=self.cancelled,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            fact=record.optional(record.text, "fact"),
            notes=read_notes(record),
            problem=record.optional(record.text, "problem"),
            corrected=record.flag("corrected"),
            cancelled=record.flag("cancelled"),
        )
