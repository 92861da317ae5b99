"""What reweighting to known margins did, as summaries and saved files keep it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from .._core.importance import effective_size
from .._core.record import Record
from .._core.sample import OTHER, POSITIVE, Array
from .._core.tilt import Tilt


class Margin(NamedTuple):
    """The name of one known value: a variable's mean, or the share of one of its levels."""

    variable: str
    level: str | None = None

    @property
    def label(self) -> str:
        return self.variable if self.level is None else f"{self.variable}[{self.level}]"

    @property
    def in_words(self) -> str:
        if self.level is None:
            return f"the mean of {self.variable!r}"
        return f"the share of {self.label!r}"


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Before it, the population is the two groups as they are, mixed by the prior."""

    variables: tuple[str, ...]
    labels: tuple[str, ...]
    #: Each is (margins,).
    known: Array
    before: Array
    after: Array
    #: The negatives' effective sample size, and the largest share of their weight that one has.
    size_before: float
    size_after: float
    heaviest: float

    @classmethod
    def of(cls, tilt: Tilt, margins: Sequence[Margin], weights: Array) -> Self:
        """`weights`, (rows,), are the frequencies."""
        observed = tilt.observed
        positives = tilt.prior * observed.share(POSITIVE)[0]
        seen = observed.share(OTHER)[0]
        negatives = tilt.rho * seen + tilt.unseen_share * tilt.kept(observed)[0]
        return cls(
            variables=tuple(dict.fromkeys(margin.variable for margin in margins)),
            labels=tuple(margin.label for margin in margins),
            known=tilt.known,
            before=(positives + (1 - tilt.prior) * seen) @ tilt.values,
            after=(positives + negatives) @ tilt.values,
            size_before=effective_size(seen, weights),
            size_after=effective_size(negatives, weights),
            heaviest=float((negatives / weights).max() / negatives.sum()),
        )

    def record(self) -> Record:
        return Record(
            "reweighting",
            variables=list(self.variables),
            labels=list(self.labels),
            known=self.known,
            before=self.before,
            after=self.after,
            size_before=self.size_before,
            size_after=self.size_after,
            heaviest=self.heaviest,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        labels = record.items("labels", str)
        return cls(
            variables=record.items("variables", str),
            labels=labels,
            known=record.array("known", (len(labels),)),
            before=record.array("before", (len(labels),)),
            after=record.array("after", (len(labels),)),
            size_before=record.number("size_before"),
            size_after=record.number("size_after"),
            heaviest=record.number("heaviest"),
        )
