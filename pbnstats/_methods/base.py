"""What a method is, and the registry of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from .._diagnostics.note import SummaryRow
from .._frame.sample import Array, ReplicateWeights, shares
from .._io.record import Record
from .._optimize.losses import Loss

#: σ, or a confidence, is raised to this before any power, as in the papers.
SIGMA_FLOOR = 0.01

#: A known prior; or a function from row counts, (samples, rows), to an estimate per sample.
Prior: TypeAlias = float | Callable[[Array], Array]
#: w_pos and w_neg, each (samples, rows).
Weights: TypeAlias = tuple[Array, Array]


class Role(NamedTuple):
    """A group of rows, as a method sees it."""

    name: str
    labelled: bool = True


POSITIVES = Role("Positives")
NEGATIVES = Role("Negatives")
BIASED_NEGATIVES = Role("Biased negatives")
UNLABELED = Role("Unlabeled", labelled=False)


class Tuning(NamedTuple):
    """The names of a method's tuning parameter, which the code calls k."""

    argument: str
    #: Its name in the summary, and as an attribute of `Results`.
    heading: str
    attribute: str


POWER_K = Tuning("k", "k*", "k_star")


@dataclass(frozen=True)
class Method:
    """A risk, given as two weights per row: sum(w_pos * loss(g) + w_neg * loss(-g)), for score g.

    Methods differ in nothing else, so every learner, solver and covariance serves them all; only a
    likelihood also has a `loss` of its own. A method holds no rows: it is given the
    `ReplicateWeights` of a batch of samples, and any σ as (samples, rows). A subclass sets `name`,
    `title` and `groups` and defines `weights`; the rest is optional. Its notes are in
    `_diagnostics.methods`.
    """

    #: The name of its function, which is also its record's type in a saved file.
    name: ClassVar[str]
    title: ClassVar[str]
    #: The groups, in the order of their numbers: `POSITIVE`, `OTHER`, `SEPARATE`.
    roles: ClassVar[tuple[Role, ...]]
    #: Set if the weights depend on a value k from a grid.
    tuning: ClassVar[Tuning | None] = None
    #: Whether k is chosen for a false-negative rate of φ. Otherwise, for the least held-out risk.
    aims_at_phi: ClassVar[bool] = False
    #: The least that the negative part of a held-out risk counts for, if weights can be negative.
    held_out_floor: ClassVar[float | None] = None
    #: Whether its risk has negative weights, which not every learner can take.
    has_negative_weights: ClassVar[bool] = False

    prior: Prior | None = None
    #: Whether the prior was estimated from unlabeled rows.
    prior_estimated: bool = False
    #: ρ, if the method has one and the user gave it.
    given_rho: float | None = field(default=None, kw_only=True)

    # The risk.

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        """Return w_pos and w_neg."""
        raise NotImplementedError

    def weights_by_k(
        self, counts: ReplicateWeights, sigma: Array | None
    ) -> Callable[[float], Weights]:
        """Return `weights` as a function of k, which may share work among the values of k."""
        return partial(self.weights, counts, sigma)

    def loss(self, counts: ReplicateWeights, chosen: Loss) -> Loss:
        """Return the loss that the weights apply to, given the one that the user has `chosen`."""
        return chosen

    def held_out_weights(self, counts: ReplicateWeights, sigma: Array | None) -> Weights:
        """Return the weights of the risk by which fits are judged on held-out rows."""
        return self.weights(counts, sigma, 1.0)

    def pi(self, counts: ReplicateWeights) -> Array | None:
        """Return π as (samples, 1), if the method has one."""
        return None if self.prior is None else prior_of(self.prior, counts)

    def rho(self, counts: ReplicateWeights) -> Array | None:
        """Return ρ as (samples, 1), if the method has one."""
        return None

    @property
    def floor(self) -> float | None:
        """The least that the negative part of the risk counts for."""
        return None

    @property
    def first_stage(self) -> Method | None:
        """A method whose fitted probability is this one's σ."""
        return None

    # The sampling design.

    @property
    def single_sample(self) -> bool:
        """Whether all the rows together, not the unlabeled ones alone, sample the population."""
        return False

    def population(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Array:
        """Return (samples, rows): each row's share of the population, for averages over it.

        A risk is a mean over the population, so by default this is a row's two weights together.
        """
        return shares(np.add(*self.weights(counts, sigma, k)))

    @property
    def stratified(self) -> bool:
        """Whether the groups' sizes were fixed by design, so that a bootstrap must keep them."""
        return not self.single_sample

    def balance(self, sizes: Array, totals: Array) -> Array:
        """Return the groups' totals of sampling weight. This is a `Balance`."""
        return sizes if self.stratified else totals

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        """The method's own settings, as lines of the summary."""
        return ()

    # Storage.

    def record(self, prior: float | None) -> Record:
        """Return the method, with the fitted `prior` in place of any function that estimates it."""
        return Record(self.name, prior=prior, prior_estimated=self.prior_estimated)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Undo `record`."""
        return cls(record.optional(record.number, "prior"), record.flag("prior_estimated"))


def prior_of(prior: Prior | None, counts: ReplicateWeights) -> Array:
    """Return a prior, known or estimated, as (samples, 1)."""
    assert prior is not None
    values = prior(counts.times) if callable(prior) else np.full(len(counts), prior)
    return values[:, None]


def odds_against(sigma: Array | None, k: float) -> Array:
    """Return (1 - σ^k) / σ^k."""
    assert sigma is not None
    return np.expm1(-k * np.log(sigma))
