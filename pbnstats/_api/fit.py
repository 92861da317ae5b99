"""`Fit`: the internal record of a fitted model, which results, summaries and saved files read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from .._decision.rule import DecisionRule
from .._diagnostics.note import Note, note_fields, read_notes
from .._frame.model_frame import MAX_ENTRIES, Encoder, ModelFrame, SampleSizes
from .._frame.sample import Array, shares
from .._inference.covariance import Covariance, Withheld
from .._inference.regime import Regime
from .._io.record import Record
from .._learners.base import FittedModel
from .._learners.linear import LinearModel
from .._learners.settings import Settings
from .._methods.base import UNLABELED, Method, Weights
from .._methods.pbn import PbN
from .._methods.ranges import Range, Ranges
from .._optimize.losses import Loss
from .._optimize.matrix import slices
from .._utils.memo import Lazy, Memo
from .spec import FitSpec

#: A score this near 0 is 0, so that rounding does not decide the class of a row on the boundary.
_ON_THE_BOUNDARY = 1e-12


@dataclass(frozen=True)
class Adaptation:
    """The provenance of an adapted fit: the first fit's method and prior, and any notes."""

    #: The first fit's method, in words.
    source: str
    #: If the prior was kept from the first fit: its origin there in words, and whether it was
    #: given.
    prior_origin: str | None
    prior_was_given: bool
    #: Notes on how the labelled rows and the batch were combined.
    notes: tuple[Note, ...]

    def record(self) -> Record:
        return Record(
            "adaptation",
            source=self.source,
            prior_origin=self.prior_origin,
            **note_fields(self.notes, "remarks"),
        )

    @classmethod
    def from_record(cls, record: Record) -> Self:
        origin = record.optional(record.text, "prior_origin")
        return cls(record.text("source"), origin, origin == "given", read_notes(record, "remarks"))


class FittedSigma(NamedTuple):
    """The training rows' σ, as (1, rows); its description for the summary; and any bandwidths."""

    values: Array | None = None
    origin: str | None = None
    bandwidth: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """The parts of a fitted model, whatever its method and learner.

    Quantities that are derived from a fit are functions in the folder of their feature. The costly
    ones are `memoized`. `frame` is None if the model was saved without its rows, and `memo` then
    holds whatever the summary needs of them.
    """

    method: Method
    prior: float | None
    rho: float | None
    encoder: Encoder
    sample_sizes: SampleSizes
    rule: DecisionRule
    #: The covariance of the model's coefficients, which are those of the fitted columns.
    covariance: Covariance
    regime: Regime
    spec: FitSpec
    has_sigma: bool
    #: Where σ̃ cancels from the fit, it is estimated only when it is asked for.
    fitted_sigma: Lazy[FittedSigma]
    frame: ModelFrame | None
    #: Set if the fit was made by adapting another to a batch.
    adaptation: Adaptation | None = None
    ranges: Ranges = field(default_factory=Ranges)
    #: The fits at `Ranges.points`, made on first use. Only a model with coefficients has them.
    others: Lazy[tuple[Fit, ...]] = field(default_factory=partial(Lazy, tuple))
    #: If `with_prior` made this fit: the one that was trained, whose `method` and `memo` it keeps.
    original: Fit | None = None
    memo: Memo = field(default_factory=Memo)

    def over_range(self) -> tuple[Fit, ...]:
        """Return this fit and the `others`, whose results `_inference.union` combines.

        If another fit's bootstrap has failed, its standard errors are NaN.
        """
        return self, *(
            other
            if other.covariance.available()
            else replace(other, covariance=Withheld(other.coef, other.covariance))
            for other in self.others()
        )

    @property
    def prior_range(self) -> Range | None:
        """The prior with its range, which may be a single value; None if there is no prior."""
        return self.ranges.prior or (None if self.prior is None else Range.point(self.prior))

    @property
    def as_trained(self) -> Fit:
        """The fit at the prior that it was trained for, with this fit's threshold."""
        if self.original is None:
            return self
        chosen = self.rule.threshold
        chosen = chosen and replace(chosen, cut=chosen.cut - self.rule.prior_shift)
        return replace(self.original, rule=replace(self.original.rule, threshold=chosen))

    @property
    def sigma(self) -> Array | None:
        return self.fitted_sigma().values

    @property
    def uses_sigma(self) -> bool:
        """Whether the reported coefficients or scores depend on σ."""
        return self.has_sigma and not self.rule.debiasing.cancelled

    @property
    def settings(self) -> Settings:
        return self.rule.settings

    @property
    def model(self) -> FittedModel:
        return self.rule.model

    @property
    def alpha(self) -> float:
        alpha = self.settings.alpha
        return 1 / self.sample_sizes.n_observations if alpha is None else alpha

    @property
    def chosen(self) -> dict[str, float]:
        """The chosen k, under the name that the method has for it."""
        tuning = self.method.tuning
        return {} if tuning is None else {tuning.attribute: self.rule.k}

    @property
    def assumed(self) -> dict[str, float]:
        """The values that the fit took from outside the data, by their arguments' names."""
        phi = self.rule.phi if self.settings.uses_phi else None
        values = {"prior": self.prior, "rho": self.rho, "phi": phi}
        return {name: value for name, value in values.items() if value is not None}

    @property
    def held_fixed(self) -> dict[str, Any]:
        """The arguments that a refit must fix: a default loss would otherwise follow the prior."""
        is_default = self.spec.arguments.get("loss", "") is None
        return {"loss": self.settings.loss.name} if is_default else {}

    def rows(self, needed_for: str, alternative: str | None = None) -> ModelFrame:
        """Return the training rows, or raise an error that says what they are `needed_for`."""
        if self.frame is None:
            raise ValueError(
                f"The training rows are needed for {needed_for}, but this model was saved without "
                "them. To keep them, save the original fit using data=True"
                + (f"; or {alternative}." if alternative else ".")
            )
        return self.frame

    # Scores.

    def scores(self, inputs: Array, index: Any = None) -> Array:
        """Return (2, rows): the boundary's score and the gate's. The lower is the final score."""
        index = range(len(inputs)) if index is None else index
        blocks = slices(len(inputs), MAX_ENTRIES // self.encoder.features.width)
        parts = (self.model(self.encoder.matrix(inputs[rows], index[rows])) for rows in blocks)
        return self._with_gate(np.concatenate([[], *parts]), inputs)

    def fitted_scores(self, rows: Array | slice = slice(None)) -> Array:
        """Return `scores` for the training rows, or for some of them."""
        frame = self.rows("predictions on them", "give the rows to predict for")
        return self._with_gate(self.model(frame.matrix[rows]), frame.inputs[rows])

    def _with_gate(self, boundary: Array, inputs: Array) -> Array:
        boundary = np.where(np.abs(boundary) < _ON_THE_BOUNDARY, 0.0, boundary)
        return np.stack([boundary, self.rule.gate_scores(inputs)])

    @property
    def coef(self) -> Array:
        """The coefficients of the fitted columns: (coefficients,)."""
        if not isinstance(self.model, LinearModel):
            raise ValueError(
                f"{self.model.noun} has no coefficients. For those, use model='linear'."
            )
        return self.model.coef

    def population(self) -> Array:
        """Return (rows,): weights under which the training rows stand for the population."""
        sample = self.rows("averages over the population").sample
        if self.original is not None:
            return self._population_at_prior(self.original)
        sigma = self.sigma if self.uses_sigma else None
        share = self.method.population(sample.counts(), sigma, self.rule.k)[0]
        weights = share * sample.freq_weights.sum()
        # If they equal the frequency weights, use those, so that rounding does not move a median.
        return (
            sample.freq_weights if np.allclose(weights, sample.freq_weights, 1e-9, 0) else weights
        )

    def _population_at_prior(self, original: Fit) -> Array:
        """Mix the original population's two classes at this prior; unlabeled rows are of both."""
        assert self.prior is not None
        weights = original.population()
        positive = self.rows("averages over the population").sample.positive
        if UNLABELED in self.method.roles:
            positive = self.settings.loss.probability(original.fitted_scores().min(axis=0))
        by_class = shares(np.array([weights * positive, weights * (1.0 - positive)]))
        return weights.sum() * np.array([self.prior, 1 - self.prior]) @ by_class

    def weights(self) -> Weights:
        """Return each training row's weight as a positive and as a negative, at the chosen k."""
        counts = self.rows("the rows' weights").sample.counts()
        if isinstance(self.method, PbN) and self.rule.debiasing.cancelled:
            return self.method.corrected().weights(counts, None, 1.0)
        return self.method.weights(counts, self.sigma, self.rule.k)

    def loss(self) -> Loss:
        """Return the loss that `weights` apply to."""
        return self.method.loss(self.rows("the training loss").sample.counts(), self.settings.loss)
