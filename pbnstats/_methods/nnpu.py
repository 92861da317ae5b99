"""nnPU: uPU with a floor under the negatives' part of the risk (Kiryo et al. 2017)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._core.record import Record
from .base import FinishedFit
from .upu import PositiveUnlabeled

#: A negatives' part this near its floor is taken to rest on it.
_ON_FLOOR = 1e-3


@dataclass(frozen=True)
class NNPU(PositiveUnlabeled):
    """The negatives' part counts for at least -`beta`."""

    name = "nnpu"
    title = "Non-negative PU classification"

    beta: float = 0.0

    @property
    def floor(self) -> float:
        return -self.beta

    def log_odds_note(self, fit: FinishedFit, estimates: str) -> str | None:
        _, negative = fit.risk_parts()
        if negative >= self.floor + _ON_FLOOR:
            return None
        return (
            f"The risk's floor holds the fit back, so {estimates} are shrunk and are not log-odds."
        )

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name,
            prior=prior,
            prior_estimated=self.prior_estimated,
            single=self.single,
            beta=self.beta,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(
            prior=record.number("prior"),
            prior_estimated=record.flag("prior_estimated"),
            single=record.flag("single"),
            beta=record.number("beta"),
        )
