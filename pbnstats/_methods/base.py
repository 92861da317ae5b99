"""The `Method` base class, the roles of rows, and the notation that all methods share.

g is the score, and loss(g) and loss(-g) are a row's losses as a positive and as a negative. P, N,
bN and U are the positives, negatives, observed (biased) negatives and unlabeled rows; mean_P is a
mean over P. π is the prior: the prevalence of positives. ρ is the share of the population that is
negative and observable, and σ is the probability that a case with a row's inputs is observable.
"""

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

#: σ, or a confidence, is clipped below at this value before any power is taken, as in the papers.
SIGMA_FLOOR = 0.01

#: A known prior, or a function from row counts, (samples, rows), to one estimate per sample.
Prior: TypeAlias = float | Callable[[Array], Array]
#: w_pos and w_neg, each (samples, rows): a row's weights as a positive and as a negative.
Weights: TypeAlias = tuple[Array, Array]


class Role(NamedTuple):
    """A kind of row that a method is fitted to, such as the positives or the unlabeled rows."""

    name: str
    labelled: bool = True


POSITIVES = Role("Positives")
NEGATIVES = Role("Negatives")
BIASED_NEGATIVES = Role("Biased negatives")
UNLABELED = Role("Unlabeled", labelled=False)


class Tuning(NamedTuple):
    """The user-facing names of a method's tuning parameter, which the code always calls k."""

    argument: str
    #: The parameter's name in the summary, and as an attribute of `Results`.
    heading: str
    attribute: str


POWER_K = Tuning("k", "Adjustment power k*", "k_star")


@dataclass(frozen=True)
class Method:
    """A classification risk of the form sum(w_pos * loss(g) + w_neg * loss(-g)), for scores g.

    Methods differ only in the two weights, so they share the learners, solvers and covariances; a
    likelihood also overrides `loss`. A method holds no data: it receives the `ReplicateWeights` of
    a batch of samples, and any σ as (samples, rows). A subclass must set `name`, `title` and
    `roles` and define `weights`. Each method's notes are in `_diagnostics.methods`.
    """

    #: The name of the public fitting function, which is also the record type in a saved file.
    name: ClassVar[str]
    title: ClassVar[str]
    #: The roles, indexed by `POSITIVE`, `OTHER` and `SEPARATE`.
    roles: ClassVar[tuple[Role, ...]]
    #: The tuning parameter k, if the weights depend on one.
    tuning: ClassVar[Tuning | None] = None
    #: Whether k is chosen to reach the target false-negative rate φ, or else by held-out risk.
    aims_at_phi: ClassVar[bool] = False
    #: The lower bound on the negatives' part of a held-out risk, if weights can be negative.
    held_out_floor: ClassVar[float | None] = None
    #: Whether the risk has negative weights, which some learners reject.
    has_negative_weights: ClassVar[bool] = False

    prior: Prior | None = None
    #: Whether the prior was estimated from unlabeled rows.
    prior_estimated: bool = False
    #: ρ, if the method has one and the user gave it.
    given_rho: float | None = field(default=None, kw_only=True)

    # The risk.

    def weights(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Weights:
        """Return w_pos and w_neg, each (samples, rows)."""
        raise NotImplementedError

    def weights_by_k(
        self, counts: ReplicateWeights, sigma: Array | None
    ) -> Callable[[float], Weights]:
        """Return `weights` as a function of k, which may share work among the values of k."""
        return partial(self.weights, counts, sigma)

    def loss(self, counts: ReplicateWeights, chosen: Loss) -> Loss:
        """Return the loss in the risk: by default, the one that the user has `chosen`."""
        return chosen

    def held_out_weights(self, counts: ReplicateWeights, sigma: Array | None) -> Weights:
        """Return the weights of the validation risk, which compares fits on held-out rows."""
        return self.weights(counts, sigma, 1.0)

    def pi(self, counts: ReplicateWeights) -> Array | None:
        """Return π as (samples, 1), if the method has one."""
        return None if self.prior is None else prior_of(self.prior, counts)

    def rho(self, counts: ReplicateWeights) -> Array | None:
        """Return ρ as (samples, 1), if the method has one."""
        return None

    @property
    def floor(self) -> float | None:
        """The lower bound at which the negatives' part of the risk is clipped, if any."""
        return None

    @property
    def first_stage(self) -> Method | None:
        """The first-stage method, if any, whose fitted probability serves as σ."""
        return None

    # The sampling design.

    @property
    def single_sample(self) -> bool:
        """Whether the pooled rows, and not the unlabeled rows alone, sample the population."""
        return False

    def population(self, counts: ReplicateWeights, sigma: Array | None, k: float) -> Array:
        """Return (samples, rows): weights that turn a sum over rows into a population mean.

        A risk is itself a population mean, so the default is w_pos + w_neg, normalised.
        """
        return shares(np.add(*self.weights(counts, sigma, k)))

    @property
    def stratified(self) -> bool:
        """Whether each role's sample size is fixed by design, and so also in the bootstrap."""
        return not self.single_sample

    def balance(self, sizes: Array, totals: Array) -> Array:
        """Return the total to which each role's sampling weights are scaled; see `Balance`."""
        return sizes if self.stratified else totals

    @property
    def summary_rows(self) -> tuple[SummaryRow, ...]:
        """The method's own settings, as rows of the summary."""
        return ()

    # Storage.

    def record(self, prior: float | None) -> Record:
        """Return the record to save, with the fitted `prior` in place of a prior's estimator."""
        return Record(self.name, prior=prior, prior_estimated=self.prior_estimated)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Rebuild the method from a saved record."""
        return cls(record.optional(record.number, "prior"), record.flag("prior_estimated"))


def prior_of(prior: Prior | None, counts: ReplicateWeights) -> Array:
    """Return a prior, known or estimated, as (samples, 1)."""
    assert prior is not None
    values = prior(counts.times) if callable(prior) else np.full(len(counts), prior)
    return values[:, None]


def odds_against(sigma: Array | None, k: float) -> Array:
    """Return the odds against being observable, (1 - σ^k) / σ^k."""
    assert sigma is not None
    return np.expm1(-k * np.log(sigma))
