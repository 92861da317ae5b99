"""`Regime`: the kind of inference that a fit's data support, as `assessment` decides it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from .._io.record import Record, TooNew
from .effective_clusters import EffectiveClusters
from .profile import ProfileInference, Rows


class RegimeKind(StrEnum):
    """The kinds of inference. The values are written to saved files."""

    #: The user chose the penalty, the model has no coefficients, or an earlier release saved it.
    NOT_ASSESSED = "not assessed"
    #: The bootstrap or the sandwich applies, except to what `Regime.effective_clusters` withholds.
    WELL_DETERMINED = "well determined"
    #: Firth's penalised likelihood gives the estimates, the limits and the tests.
    FIRTH = "firth"
    # The other kinds have no standard errors.
    SEPARATED = "complete separation"
    UNDETERMINED = "undetermined"
    EXACT = "exact"
    LASSO = "lasso"


@dataclass(frozen=True)
class Regime:
    """A fit's kind of inference, with what is needed to carry it out and to explain it."""

    kind: RegimeKind = RegimeKind.NOT_ASSESSED
    #: The levels that have too few observations in a class, and any columns that split the classes.
    causes: tuple[str, ...] = ()
    #: The effective number of observations near the boundary, if that is too few.
    informative: float | None = None
    #: The effective clusters, which flag combinations of coefficients with no standard error.
    effective_clusters: EffectiveClusters | None = None
    #: Gives the limits and tests of some coefficients, in place of their standard errors.
    profile: ProfileInference | None = None

    @property
    def has_standard_errors(self) -> bool:
        """Whether any coefficient may have a standard error."""
        return self.kind in (RegimeKind.NOT_ASSESSED, RegimeKind.WELL_DETERMINED, RegimeKind.FIRTH)

    def record(self) -> Record:
        return Record(
            "regime",
            name=self.kind.value,
            causes=list(self.causes),
            informative=self.informative,
            support=self.effective_clusters and self.effective_clusters.record(),
            profile=self.profile and self.profile.record(),
        )

    @classmethod
    def from_record(cls, record: Record, size: int, rows: Rows | None) -> Self:
        """Read a regime for `size` fitted columns. `rows` is None if the file has no rows."""
        name = record.text("name")
        if name not in list(RegimeKind):
            raise TooNew(f"the kind of inference {name!r}")
        support = record.optional(record.child, "support", "support")
        profile = record.optional(record.child, "profile", "profile")
        return cls(
            kind=RegimeKind(name),
            causes=record.items("causes", str),
            informative=record.optional(record.number, "informative"),
            effective_clusters=None
            if support is None
            else EffectiveClusters.from_record(support, size),
            profile=None if profile is None else ProfileInference.from_record(profile, size, rows),
        )
