"""nnPU: non-negative PU classification, and the rule for its default loss."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

from .._io.record import Record
from .upu import PositiveUnlabeled

#: At priors up to the low one or over the high one, the sigmoid loss often gives a constant fit,
#: and another loss ranks better at about the same accuracy (benchmarks/rare_outcomes.py).
_LOW_PRIOR = 0.15
_HIGH_PRIOR = 0.9
#: For each loss that can replace the sigmoid by default, the priors at which it does, in words.
LOSS_PRIOR_RANGES = {"logistic": f"{_LOW_PRIOR} or less", "squared": f"over {_HIGH_PRIOR}"}


def default_loss_for_prior(prior: float, exact: bool) -> str | None:
    """Return the default loss of nnPU at this prior, or None if it is the sigmoid.

    `exact` is whether the risk is minimised exactly. A network stops short of the minimum, and then
    ranks best with the sigmoid even at high priors.
    """
    if prior <= _LOW_PRIOR:
        return "logistic"
    return "squared" if exact and prior > _HIGH_PRIOR else None


@dataclass(frozen=True)
class NNPU(PositiveUnlabeled):
    """Non-negative PU classification (Kiryo, Niu, du Plessis and Sugiyama 2017). The risk is

        π mean_P loss(g) + max(-β, mean_U loss(-g) - π mean_P loss(-g)),

    where π is the prior, P the positives, U the unlabeled rows and β is `beta`. The floor -β keeps
    a flexible model from overfitting by driving the negatives' part of the risk below zero.
    """

    name = "nnpu"
    has_negative_weights = True
    title = "Non-negative PU classification"

    beta: float = 0.0
    #: The loss that replaced the sigmoid because of the prior, if the user gave no loss.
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
