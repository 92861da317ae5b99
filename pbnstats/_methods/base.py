"""What a method is, and the registry of them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np

from .._core.losses import Loss
from .._core.record import Record
from .._core.sample import Array, Counts, Sample, shares
from .adaptation import Adaptation
from .reweighting import Reweighting

#: σ, or a confidence, is raised to this before any power, as in the papers.
SIGMA_FLOOR = 0.01
DISTRUST = "Do not trust the intervals and p values"

#: A known prior; or a function from row counts, (samples, rows), to an estimate per sample.
Prior: TypeAlias = float | Callable[[Array], Array]
#: w_pos and w_neg, each (samples, rows).
Weights: TypeAlias = tuple[Array, Array]
#: A line of a summary: its name and its value.
Fact: TypeAlias = tuple[str, str]


class Group(NamedTuple):
    """A group of rows, as a method sees it."""

    name: str
    labelled: bool = True


POSITIVES = Group("Positives")
NEGATIVES = Group("Negatives")
BIASED_NEGATIVES = Group("Biased negatives")
UNLABELED = Group("Unlabeled", labelled=False)


class SigmaProfile(NamedTuple):
    """What the notes need to know of the rows' σ."""

    lowest: float
    highest: float
    mean: float
    #: The shares of the observations on which it merely repeats the label, and is at its floor.
    repeating: float
    floored: float


class ShareEffects(NamedTuple):
    """Two expected values for one observation of each row; both are (samples, rows)."""

    #: The slope in the score of its chance of being labelled.
    along: Array
    #: How fast the slope of its loss rises with the labelled share, through the loss's constant.
    against: Array


class FinishedFit(Protocol):
    """What a method may ask of a finished fit, in order to comment on it."""

    @property
    def k(self) -> float: ...
    @property
    def prior(self) -> float | None: ...
    @property
    def alpha(self) -> float: ...
    @property
    def labelled_share(self) -> float: ...
    @property
    def is_calibrated(self) -> bool: ...
    @property
    def is_adjusted(self) -> bool: ...
    @property
    def has_gate(self) -> bool: ...
    @property
    def has_coefficients(self) -> bool: ...
    @property
    def has_bandwidth(self) -> bool: ...
    @property
    def failed(self) -> bool: ...
    def risk_parts(self) -> tuple[float, float]: ...
    def sigma_profile(self) -> SigmaProfile: ...


@dataclass(frozen=True)
class Method:
    """A risk, given as two weights per row: sum(w_pos * loss(g) + w_neg * loss(-g)), for score g.

    Methods differ in nothing else, so every learner, solver and covariance serves them all; only a
    likelihood also has a `loss` of its own. A method holds no rows: it is given the `Counts` of a
    batch of samples, and any σ as (samples, rows). A subclass sets `name`, `title` and `groups` and
    defines `weights`; the rest is optional.
    """

    #: The name of its function, which is also its record's type in a saved file.
    name: ClassVar[str]
    title: ClassVar[str]
    #: The groups, in the order of their numbers: `POSITIVE`, `OTHER`, `SEPARATE`.
    groups: ClassVar[tuple[Group, ...]]
    #: If the weights depend on a value k from a grid: its names as an argument, in the summary,
    #: and as an attribute of `Results`.
    k_argument: ClassVar[str | None] = None
    k_heading: ClassVar[str | None] = None
    k_attribute: ClassVar[str | None] = None
    #: Whether k is chosen for a false-negative rate of φ. Otherwise, for the least held-out risk.
    aims_at_phi: ClassVar[bool] = False
    #: The least that the negative part of a held-out risk counts for, if weights can be negative.
    held_out_floor: ClassVar[float | None] = None
    #: Whether its risk has negative weights, which not every learner can take.
    has_negative_weights: ClassVar[bool] = False
    #: Whether its weights correct for an estimated σ. Its risk then has only a local minimum.
    is_corrected: ClassVar[bool] = False
    #: Whether its risk is minus a log-likelihood, averaged over the first two groups.
    is_likelihood: ClassVar[bool] = False
    #: The title and the axis of a plot of σ.
    sigma_title: ClassVar[str] = "Probability of being observed"
    sigma_axis: ClassVar[str] = "Probability of being observed, σ"
    #: What to do for probabilities, if the score was moved to reach φ.
    for_probabilities: ClassVar[str] = "use pn() with the prior"

    prior: Prior | None = None
    #: Whether the prior was estimated from unlabeled rows.
    prior_estimated: bool = False
    #: Set if the fit was made by adapting another to a batch.
    adaptation: Adaptation | None = field(default=None, kw_only=True)

    # The risk.

    def weights(self, counts: Counts, sigma: Array | None, k: float) -> Weights:
        """Return w_pos and w_neg."""
        raise NotImplementedError

    def weights_by_k(self, counts: Counts, sigma: Array | None) -> Callable[[float], Weights]:
        """Return `weights` as a function of k, which may share work among the values of k."""
        return partial(self.weights, counts, sigma)

    def loss(self, counts: Counts, chosen: Loss) -> Loss:
        """Return the loss that the weights apply to, given the one that the user has `chosen`."""
        return chosen

    def held_out_weights(self, counts: Counts, sigma: Array | None) -> Weights:
        """Return the weights of the risk by which fits are judged on held-out rows."""
        return self.weights(counts, sigma, 1.0)

    def through_weights(self, x: Array, slope: Array) -> Array | None:
        """Return (rows, coefficients): what each row adds to a gradient by moving others' weights.

        That is for weights which are estimated from the rows. The gradient is ``slope @ x``.
        """
        return None

    def pi(self, counts: Counts) -> Array | None:
        """Return π as (samples, 1), if the method has one."""
        return None if self.prior is None else prior_of(self.prior, counts)

    def rho(self, counts: Counts) -> Array | None:
        """Return ρ as (samples, 1), if the method has one."""
        return None

    @property
    def is_mean_loss(self) -> bool:
        """Whether its risk is the plain mean loss, which the logistic loss makes a likelihood."""
        return False

    @property
    def floor(self) -> float | None:
        """The least that the negative part of the risk counts for."""
        return None

    @property
    def first_stage(self) -> Method | None:
        """A method whose fitted probability is this one's σ."""
        return None

    @property
    def simpler(self) -> tuple[Method, ...]:
        """If its risk can have several minima: methods whose fits are good places to start."""
        return ()

    @property
    def no_sandwich(self) -> str | None:
        """Why the sandwich does not give its standard errors, if it does not."""
        return None

    @property
    def no_bounds(self) -> str | None:
        """Why nothing can be bounded by reweighting its negatives, if that is so."""
        return (
            "bounds() is for pbn() fits, whose negatives are biased and whose rho says how many "
            f"are unseen; this is a {self.name}() fit. If its negatives are biased, refit with "
            "pbn(). To vary its other assumptions, use sensitivity()."
        )

    def corrected(self) -> Method:
        """Return the method whose risk a fit with the bias correction minimises."""
        return self

    # The sampling design.

    @property
    def single_sample(self) -> bool:
        """Whether all the rows together, not the unlabeled ones alone, sample the population."""
        return False

    def population(self, counts: Counts, sigma: Array | None, k: float) -> Array:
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

    def share_effects(self, counts: Counts, score: Array) -> ShareEffects | None:
        """Return how a likelihood is tied to the share of its rows that are labelled."""
        return None

    # What it says of a fit.

    @property
    def prior_origin(self) -> str:
        return "estimated" if self.prior_estimated else "given"

    @property
    def rho_origin(self) -> str:
        return "given"

    @property
    def reweighting(self) -> Reweighting | None:
        """What it did to meet known margins, if it has any."""
        return None

    def heading(self, fit: FinishedFit) -> str:
        """Return the summary's title."""
        return self.title

    def design_facts(self) -> Iterator[Fact]:
        """Yield the summary's lines on how the rows were sampled."""
        return iter(())

    def risk_facts(self, fit: FinishedFit) -> Iterator[Fact]:
        """Yield the summary's lines on the risk that was reached."""
        return iter(())

    def risk_problem(self, fit: FinishedFit) -> str | None:
        """Return a warning that the risk is at fault, which explains any failure to converge."""
        return None

    def problems(self, fit: FinishedFit) -> Iterator[str]:
        """Yield any other warnings."""
        return iter(())

    def sigma_notes(self, fit: FinishedFit) -> Iterator[str]:
        """Yield notes on σ."""
        return iter(())

    def risk_notes(self, fit: FinishedFit) -> Iterator[str]:
        """Yield notes on the risk that was reached."""
        return iter(())

    def log_odds_note(self, fit: FinishedFit, estimates: str) -> str | None:
        """Return why the `estimates`, coefficients or scores, are no log-odds with any loss."""
        return None

    def closing_notes(self, fit: FinishedFit) -> Iterator[str]:
        """Yield the summary's last notes."""
        return iter(())

    def assumptions(self, fit: FinishedFit) -> Iterator[str]:
        """Yield, for the report, what is assumed of the rows that are not positives."""
        return iter(())

    # Storage.

    def record(self, prior: float | None) -> Record:
        """Return the method, with the fitted `prior` in place of any function that estimates it."""
        return Record(self.name, prior=prior, prior_estimated=self.prior_estimated)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Undo `record`."""
        return cls(record.optional(record.number, "prior"), record.flag("prior_estimated"))

    def row_fields(self) -> dict[str, Array]:
        """Return whatever it holds for each row, which a file keeps only with the rows."""
        return {}

    def with_rows(self, rows: Record, sample: Sample) -> Self:
        """Return the method with its `row_fields`, which are among those of `rows`."""
        return self


class Registered(NamedTuple):
    """A method, and the function that users call to fit it."""

    method: type[Method]
    function: Callable[..., Any]

    @property
    def options(self) -> list[str]:
        """The names of the function's arguments, after the formula and the data."""
        return list(inspect.signature(self.function).parameters)[2:]


#: Every method by name. Loading, refitting and the command all find methods here.
METHODS: dict[str, Registered] = {}


def prior_of(prior: Prior | None, counts: Counts) -> Array:
    """Return a prior, known or estimated, as (samples, 1)."""
    assert prior is not None
    values = prior(counts.times) if callable(prior) else np.full(len(counts), prior)
    return values[:, None]


def odds_against(sigma: Array | None, k: float) -> Array:
    """Return (1 - σ^k) / σ^k."""
    assert sigma is not None
    return np.expm1(-k * np.log(sigma))
