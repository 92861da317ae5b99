"""The `Note` type: a remark about a result, with a code, a severity and what it affects."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Flag, IntEnum, auto
from typing import Any, NamedTuple, Self, TypeAlias

from .._io.record import Record
from .._utils import options

#: A row in the header of a summary: its name and its value.
SummaryRow: TypeAlias = tuple[str, str]


class DetailRow(NamedTuple):
    """A `SummaryRow` that is shown only with ``verbose=True``."""

    name: str
    value: str


def detail_if(is_technical: bool, row: SummaryRow) -> SummaryRow:
    """Return the `row` as a `DetailRow` if it `is_technical`, and otherwise as it is."""
    return DetailRow(*row) if is_technical else row


#: The sentence that ends a note whose `affects` has `Affects.INTERVALS`.
DISTRUST = "Do not trust the intervals and p values"


class Severity(IntEnum):
    """How prominently a note is shown. Each level is also shown wherever the lower ones are."""

    #: Printed only under ``summary(verbose=True)``: the reader need not know it, or act on it.
    DETAIL = -1
    #: Printed under the summary.
    INFO = 0
    #: Also printed with every table and plot of the numbers that it affects.
    CAUTION = 1
    #: Also raised as a `FitWarning` by the public function that made the result.
    WARNING = 2


class Affects(Flag):
    """The numbers that a note qualifies."""

    NOTHING = 0
    #: There is no proper estimate, and so no valid inference either.
    ESTIMATES = auto()
    #: Standard errors, confidence intervals and p values.
    INTERVALS = auto()
    #: Reading the coefficients and scores as log-odds.
    LOG_ODDS = auto()
    PROBABILITIES = auto()
    #: What the coefficients estimate, and under which assumption.
    INTERPRETATION = auto()


@dataclass(frozen=True)
class Note:
    """A remark about a result. Code branches on the other fields, and never on `text`."""

    #: Identifies the kind of note, such as "few-clusters". It is stable if the text is reworded.
    code: str
    text: str
    severity: Severity = Severity.INFO
    affects: Affects = Affects.NOTHING
    #: A shorter text for the footer of a LaTeX table; "" omits the note there.
    footnote: str | None = None

    @classmethod
    def detail(cls, code: str, text: str, affects: Affects = Affects.NOTHING) -> Self:
        """Return a note of severity `DETAIL`."""
        return cls(code, text, Severity.DETAIL, affects)

    @classmethod
    def caution(cls, code: str, text: str, affects: Affects = Affects.NOTHING) -> Self:
        """Return a note of severity `CAUTION`."""
        return cls(code, text, Severity.CAUTION, affects)

    @classmethod
    def warning(cls, code: str, text: str, affects: Affects = Affects.NOTHING) -> Self:
        """Return a note of severity `WARNING`."""
        return cls(code, text, Severity.WARNING, affects)


def affecting(notes: Iterable[Note], what: Affects) -> tuple[Note, ...]:
    """Return the notes that qualify any of `what`."""
    return tuple(note for note in notes if note.affects & what)


def at_least(notes: Iterable[Note], severity: Severity) -> tuple[Note, ...]:
    """Return the notes of this severity or a higher one."""
    return tuple(note for note in notes if note.severity >= severity)


def texts(notes: Iterable[Note]) -> list[str]:
    """Return the text of each note."""
    return [note.text for note in notes]


def warn_of(notes: Iterable[Note]) -> None:
    """Raise a `FitWarning` for each note of severity `WARNING`."""
    for note in at_least(notes, Severity.WARNING):
        options.warn(note.text)


def note_fields(notes: Iterable[Note], name: str = "notes") -> dict[str, Any]:
    """Return the two fields in which a record stores notes: their texts, and their kinds."""
    notes = list(notes)
    kinds = [
        Record("note", code=note.code, severity=note.severity.value, affects=note.affects.value)
        for note in notes
    ]
    return {name: texts(notes), "note_kinds": kinds}


def read_notes(record: Record, name: str = "notes") -> tuple[Note, ...]:
    """Read the notes that `note_fields` stored. Notes stored as text alone get the code "saved"."""
    stored = record.items(name, str)
    kinds = record.added(record.items, "note_kinds", Record, len(stored))
    if kinds is None:
        return tuple(Note("saved", text) for text in stored)
    return tuple(map(_read_note, stored, kinds))


def _read_note(text: str, kind: Record) -> Note:
    severity, affects = kind.of_type("severity", int), kind.whole("affects")
    kind.require(severity in list(Severity), "severity", "is out of range")
    kind.require(affects <= (~Affects.NOTHING).value, "affects", "is out of range")
    return Note(kind.text("code"), text, Severity(severity), Affects(affects))
