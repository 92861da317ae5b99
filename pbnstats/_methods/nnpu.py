"""nnPU: uPU with a floor under the negatives' part of the risk (Kiryo et al. 2017)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._io.record import Record
from .upu import PositiveUnlabeled

#: Up to the first prior and over the second, the sigmoid loss often gives a constant, and another
#: loss ranks better for about the same accuracy. benchmarks/rare_outcomes.py measures that.
_LOW_PRIOR = 0.15
_HIGH_PRIOR = 0.9
#: For each loss that can take the sigmoid's place by default: where it does.
LOSS_PRIOR_RANGES = {"logistic": f"{_LOW_PRIOR} or less", "squared": f"over {_HIGH_PRIOR}"}


def loss_in_place_of_sigmoid(prior: float, exact: bool) -> str | None:
    """Return the default loss at this prior, unless that is the sigmoid.

    `exact` says that the model is fitted to the risk's minimum. A network stops short of that, and
    at high priors it then ranks best with the sigmoid.
    """
    if prior <= _LOW_PRIOR:
        return "logistic"
    return "squared" if exact and prior > _HIGH_PRIOR else None


@dataclass(frozen=True)
class NNPU(PositiveUnlabeled):
    """The negatives' part counts for at least -`beta`."""

    name = "nnpu"
    has_negative_weights = True
    title = "Non-negative PU classification"

    beta: float = 0.0
    #: The loss that took the sigmoid's place because of the prior, if none was asked for.
    loss_by_prior: str | None = None

    @property
    def floor(self) -> float:
        return -self.beta

    def record(self, prior: float | None) -> Record:
        return Record(
            self.name,
            prior=prior,
            prior_estimated=self.prior_estimated,
            single=self.single,
            beta=self.beta,
            loss_by_prior=self.loss_by_prior,
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        loss = record.added(record.text, "loss_by_prior")
        record.require(loss in (None, *LOSS_PRIOR_RANGES), "loss_by_prior", "is no default loss")
        return cls(
            prior=record.number("prior"),
            prior_estimated=record.flag("prior_estimated"),
            single=record.flag("single"),
            beta=record.number("beta"),
            loss_by_prior=loss,
        )
