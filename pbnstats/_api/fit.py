"""Everything that one fit found, for results, summaries and saved files to read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._decision.rule import DecisionRule
from .._diagnostics import statistics
from .._effects import effects
from .._effects.finite_differences import Change, Levels, changes
from .._frame.model_frame import Encoder, ModelFrame, Tally
from .._frame.sample import Array, moments, thinned
from .._inference import effective_clusters
from .._inference.covariance import Covariance
from .._inference.effective_clusters import Support
from .._inference.regime import Kind, Regime
from .._inference.separation import NO_SEPARATION, Separation, separation, sparse_levels
from .._learners.base import Scorer
from .._learners.settings import Settings
from .._methods.base import Method, Weights
from .._methods.pbn import PbN
from .._optimize.losses import LOSSES, Loss
from .._optimize.matrix import slices
from .._optimize.risk import risk_parts
from .._utils.memo import Lazy, Memo
from .adaptation import Adaptation
from .spec import Call

#: Entries of the fitted columns that are held at once while scoring new rows.
_ENTRIES = 2**23
#: The rows of each group that are scored for the range of the scores, and for their mean.
_ROWS_FOR_RANGE = 500
_ROWS_FOR_MEAN = 5000
#: Every row has at least this share of the largest curvature that its weight could give it.
_LEAST_CURVATURE = 1e-10
#: A score this near 0 is 0, so that rounding does not decide the class of a row on the boundary.
_ON_THE_BOUNDARY = 1e-12


class FittedSigma(NamedTuple):
    """σ of the training rows, as (1, rows); how it was found, in words; and any bandwidths."""

    values: Array | None = None
    origin: str | None = None
    bandwidth: pd.DataFrame | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit:
    """One class for every method and model: it holds the parts, and each part knows its own kind.

    What is costly is a method, not a property, and is computed once. `frame` is None if the model
    was saved without its rows; `memo` then holds whatever the summary needs of them.
    """

    method: Method
    prior: float | None
    rho: float | None
    encoder: Encoder
    tally: Tally
    rule: DecisionRule
    #: That of the scorer's coefficients, which are those of the fitted columns.
    covariance: Covariance
    regime: Regime
    call: Call
    has_sigma: bool
    #: Where σ̃ has no part in the fit, it is estimated only when it is asked for.
    fitted_sigma: Lazy[FittedSigma]
    frame: ModelFrame | None
    #: Set if the fit was made by adapting another to a batch.
    adaptation: Adaptation | None = None
    memo: Memo = field(default_factory=Memo)

    @property
    def sigma(self) -> Array | None:
        return self.fitted_sigma().values

    @property
    def uses_sigma(self) -> bool:
        """Whether the reported fit depends on σ."""
        return self.has_sigma and not self.rule.debiasing.cancelled

    @property
    def settings(self) -> Settings:
        return self.rule.settings

    @property
    def scorer(self) -> Scorer:
        return self.rule.scorer

    @property
    def alpha(self) -> float:
        alpha = self.settings.alpha
        return 1 / self.tally.n_observations if alpha is None else alpha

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
        """The arguments that keep a refit like this fit: a default loss would follow the prior."""
        is_default = self.call.arguments.get("loss", "") is None
        return {"loss": self.settings.loss.name} if is_default else {}

    def rows(self, needed_for: str, remedy: str = "Use a model that has them") -> ModelFrame:
        """Return the training rows, or raise an error that says what they are `needed_for`."""
        if self.frame is None:
            raise ValueError(
                f"The training rows are needed for {needed_for}, but this model was saved without "
                f"them (data=False). {remedy}."
            )
        return self.frame

    def refit(self, formula: Any, data: Any, caller: dict[str, Any], **changes: Any) -> Any:
        """Return the results of the same call, with whatever is given in place of what it had."""
        layout = self.encoder.layout
        if layout is not None and (formula is not None or not isinstance(data, tuple | None)):
            raise ValueError(
                "This fit is to arrays, and has no formula. Give data=(inputs, labels)."
            )
        if not isinstance(formula, str | None):
            raise TypeError("formula must be text like '. ~ . + x3'. Give a frame as data=.")
        if data is None:
            data = self.rows("a refit", "Give rows, as in res.update(data=...)").given
            data = data if layout is None else layout.inputs(data)
        if formula is not None:
            formula = self.call.updated_formula(formula, data, caller)
        return self.call.again(formula, data, **changes)

    # Scores.

    def scores(self, inputs: Array, index: Any = None) -> Array:
        """Return (2, rows): the boundary's score and the gate's. The lower is the final score."""
        index = range(len(inputs)) if index is None else index
        blocks = slices(len(inputs), _ENTRIES // self.encoder.features.width)
        parts = (self.scorer(self.encoder.matrix(inputs[rows], index[rows])) for rows in blocks)
        return self._with_gate(np.concatenate([[], *parts]), inputs)

    def fitted_scores(self, rows: Array | slice = slice(None)) -> Array:
        """Return `scores` for the training rows, or for some of them."""
        frame = self.rows("predictions on them", "Give the rows to predict for")
        return self._with_gate(self.scorer(frame.matrix[rows]), frame.inputs[rows])

    def _with_gate(self, boundary: Array, inputs: Array) -> Array:
        boundary = np.where(np.abs(boundary) < _ON_THE_BOUNDARY, 0.0, boundary)
        return np.stack([boundary, self.rule.gate_scores(inputs)])

    # The estimates, as they are reported.

    @property
    def coef(self) -> Array:
        """(coefficients,): those of the fitted columns."""
        if self.scorer.coefficients is None:
            raise ValueError(
                f"{self.scorer.noun} has no coefficients. For those, use model='linear'."
            )
        return self.scorer.coefficients

    def reported(self, coef: Array) -> pd.DataFrame:
        """Return rows of coefficients on the scale of the data; or as mean slopes by variable."""
        if not self.scorer.reports_slopes:
            return pd.DataFrame(
                self.encoder.features.scaling.restore(coef), None, self.encoder.names
            )
        names, slopes = self._slopes()
        return pd.DataFrame(slopes(coef), None, names)

    def _slopes(self) -> tuple[list[str], effects.Linearised]:
        """Return the names of the mean slopes over the rows fitted, and what gives them."""

        def compute() -> tuple[list[str], effects.Linearised]:
            slopes = self.mean_effects(self.rows("these slopes").sample.mass)
            return slopes.names, slopes.linearised(self.coef)

        return self.memo.get("slopes", compute)

    def params(self) -> pd.Series:
        return self.memo.get("params", lambda: self.reported(self.coef[None]).iloc[0].rename(None))

    def require_errors(self) -> None:
        """Raise an error that gives the cause, unless there are standard errors."""
        _ = self.coef
        self.covariance.require()

    def params_covariance(self) -> Covariance:
        self.require_errors()
        return self.memo.get(
            "params_covariance",
            lambda: self.covariance.unwidened().mapped(lambda coef: self.reported(coef).to_numpy()),
        )

    def support(self) -> Support | None:
        """Return what rests on few clusters, among the coefficients; None if nothing does."""

        def compute() -> Support | None:
            frame = self.rows("the clusters")
            sample = frame.sample
            assert sample.clusters is not None
            loss = LOSSES["logistic"] if self.settings.loss.no_newton else self.loss()[0]
            w_pos, w_neg = np.abs(self.weights())[:, 0]
            curvature = loss.information(frame.matrix.score(self.coef), w_pos, w_neg)
            curvature += _LEAST_CURVATURE * (w_pos + w_neg)
            columns = np.flatnonzero((self.coef != 0) | (not self.settings.l1_ratio))
            if not columns.size:
                return None
            # Where the rows alone determine a fit, a ridge would only hide how few they are.
            ridge = self.alpha if sample.kernel or len(columns) >= len(sample.x) else 0.0
            return effective_clusters.support(sample.x, sample.clusters, curvature, ridge, columns)

        if self.tally.n_clusters is None or not self.has_coefficients:
            return None
        return self.memo.get("support", compute)

    def supports(self) -> tuple[Support, ...]:
        """Return all that withholds the errors of combinations of the coefficients."""
        return tuple(filter(None, [self.support(), self.regime.support]))

    def params_supports(self) -> tuple[Support, ...]:
        """Return the `supports` of the estimates as they are reported."""
        return *filter(None, [self.params_support()]), *self.params_regime_supports()

    def params_regime_supports(self) -> tuple[Support, ...]:
        """Return those of `params_supports` that are not about clusters."""

        def compute() -> tuple[Support, ...]:
            assert self.regime.support is not None
            if self.scorer.reports_slopes:
                return self._sparse_effects(self.changes(), lambda: self._slopes()[1])
            return (self.regime.support.mapped(self.encoder.features.scaling.combinations),)

        return () if self.regime.support is None else self.memo.get("regime_supports", compute)

    def effects_supports(
        self, changes: Sequence[Change], linearised: Callable[[], effects.Linearised]
    ) -> tuple[Support, ...]:
        """Return the `supports` of the effects of these `changes`."""
        of_clusters = self.effects_support(changes, linearised)
        return *filter(None, [of_clusters]), *self._sparse_effects(changes, linearised)

    def _sparse_effects(
        self, changes: Sequence[Change], linearised: Callable[[], effects.Linearised]
    ) -> tuple[Support, ...]:
        if self.regime.support is None:
            return ()
        support = self.regime.support.mapped(linearised().jacobian)
        if not self.scorer.reports_slopes:
            return (support,)
        # As in `effects_support`, a kernel's ridge can hide that an effect rests on a sparse level.
        frame = self.rows("effects")
        others = frame.inputs[~sparse_levels(frame).rows]
        lacking = []
        for change in changes:
            values = np.unique(others[:, change.columns.variable])
            if isinstance(change, Levels):
                left = change.numbers[np.searchsorted(change.seen, values)]
                lacking += [0 not in left or j not in left for j in range(1, len(change.labels))]
            else:
                lacking.append(len(values) < 2)
        return (effective_clusters.limited(support, np.where(lacking, 1, np.inf)) or support,)

    def params_support(self) -> Support | None:
        """Return the `support` of the estimates as they are reported."""

        def compute() -> Support | None:
            if self.scorer.reports_slopes:
                return self.effects_support(self.changes(), lambda: self._slopes()[1])
            support = self.support()
            return support and support.mapped(self.encoder.features.scaling.combinations)

        return None if self.tally.n_clusters is None else self.memo.get("params_support", compute)

    def effects_support(
        self, changes: Sequence[Change], linearised: Callable[[], effects.Linearised]
    ) -> Support | None:
        """Return the `support` of the effects of these `changes`."""
        support = self.support()
        support = support and support.mapped(linearised().jacobian)
        frame = self.rows("the clusters")
        sample = frame.sample
        if sample.clusters is None or not sample.kernel:
            return support
        # A kernel hardly reaches from a variable's usual value to a rare one. It is then the ridge
        # that sets the slope, which hides how few clusters have the rare value.
        most = []
        for change in changes:
            values = frame.inputs[:, change.columns.variable]
            found = effective_clusters.clusters_off_median(values, sample.clusters, sample.mass)
            most += [found] * len(change.effects)
        return effective_clusters.limited(support, np.array(most))

    # Statistics of the training rows.

    def population(self) -> Array:
        """Return (rows,): weights under which the training rows stand for the population."""
        sample = self.rows("the population").sample
        sigma = self.sigma if self.uses_sigma else None
        share = self.method.population(sample.counts(), sigma, self.rule.k)[0]
        weights = share * sample.weights.sum()
        # Where they are the rows' own, rounding must not decide which row is a median.
        return sample.weights if np.allclose(weights, sample.weights, 1e-9, 0) else weights

    def changes(self) -> list[Change]:
        return self.memo.get("changes", lambda: changes(self.rows("effects")))

    def mean_effects(self, weights: Array) -> effects.Effects:
        """Return the effects, as averaged over the training rows with these `weights`."""
        frame = self.rows("effects")
        return effects.Effects.over(frame, self.changes(), effects.fitted_rows(frame, weights))

    def slope_sizes(self) -> Array:
        """Return the mean absolute effect on the probability of each of the reported slopes."""

        def compute() -> Array:
            sizes = self.mean_effects(self.population())
            return sizes.means(self.coef[None], self.settings.loss.probability, size=True)[0]

        return self.memo.get("slope_sizes", compute)

    def score_range(self) -> tuple[float, float] | None:
        """Return the boundary's lowest and highest score, with any offset at its mean.

        They are those of some of the rows, if these already show that the fit is not constant.
        """

        def among(rows: Array | slice) -> tuple[float, float]:
            matrix = self.rows("the scores").matrix[rows]
            score = self.scorer(matrix)
            if matrix.offset is not None:
                score = score - matrix.offset + matrix.offset.mean()
            return float(score.min()), float(score.max())

        def compute() -> tuple[float, float]:
            rows, _ = thinned(self.rows("the scores").sample, _ROWS_FOR_RANGE)
            ends = among(rows)
            is_final = len(rows) == self.tally.n_rows or not self._is_flat(*ends)
            return ends if is_final else among(slice(None))

        return self.memo.get("score_range", compute)

    def is_constant(self) -> bool:
        """Return whether the fit says the same of every training row."""
        ends = self.score_range()
        return ends is not None and self._is_flat(*ends)

    def _is_flat(self, lowest: float, highest: float) -> bool:
        return statistics.is_flat(self.settings.loss, lowest, highest, self.prior)

    def mean_probability(self) -> statistics.Mean | None:
        """Return the mean probability over the population, if there is a prior to hold it to."""

        def compute() -> statistics.Mean:
            sample = self.rows("their probabilities").sample
            rows, _ = thinned(sample, _ROWS_FOR_MEAN)
            probability = self.settings.loss.probability(self.fitted_scores(rows).min(axis=0))
            return statistics.population_mean(sample, self.population(), rows, probability)

        return None if self.prior is None else self.memo.get("mean_probability", compute)

    def made_up_inputs(self) -> Array:
        """Return (3, variables): no real rows, but rows on which the formula is likely to work."""

        def compute() -> Array:
            frame = self.rows("a check of the formula")
            mean, spread = moments(frame.inputs, frame.sample.weights)
            inputs = mean + np.array([[-0.5], [0], [0.5]]) * spread
            inputs = np.clip(inputs, frame.inputs.min(axis=0), frame.inputs.max(axis=0))
            whole = (frame.inputs % 1 == 0).all(axis=0)  # counts, and the numbers of levels
            return np.where(whole, inputs.round(), inputs)

        return self.memo.get("made_up_inputs", compute)

    def weights(self) -> Weights:
        """Return each training row's weight as a positive and as a negative, at the chosen k."""
        counts = self.rows("their weights").sample.counts()
        if isinstance(self.method, PbN) and self.rule.debiasing.cancelled:
            return self.method.corrected().weights(counts, None, 1.0)
        return self.method.weights(counts, self.sigma, self.rule.k)

    def loss(self) -> Loss:
        """Return the loss that those weights apply to."""
        return self.method.loss(self.rows("their loss").sample.counts(), self.settings.loss)

    def risk_parts(self) -> tuple[float, float]:
        """Return the training risk's two parts: before any shift, and without floor or penalty."""

        def compute() -> tuple[float, float]:
            score = self.scorer(self.rows("the risk").matrix) - self.rule.shift
            positive, negative = risk_parts(self.loss(), score, *self.weights())
            return positive.item(), negative.item()

        return self.memo.get("risk_parts", compute)

    def sigma_profile(self) -> statistics.SigmaProfile:
        def compute() -> statistics.SigmaProfile:
            sample = self.rows("σ").sample
            assert self.sigma is not None
            return statistics.sigma_profile(sample, self.sigma[0])

        return self.memo.get("sigma_profile", compute)

    def separation(self) -> Separation:
        """Return how far the groups lie apart, if the regime has not allowed for that."""
        groups = self.method.groups
        is_assessed = self.regime.kind is not Kind.NOT_ASSESSED
        if len(groups) == 1 or not self.has_coefficients or is_assessed:
            return NO_SEPARATION
        # Unlabeled rows hold positives, so no boundary is meant to split them from the labelled.
        # Nor does a lasso or a kernel rely on the overlap along a linear boundary.
        labelled = all(group.labelled for group in groups)
        count_overlap = labelled and not self.settings.l1_ratio and not self.scorer.reports_slopes
        return self.memo.get(
            "separation", lambda: separation(self.rows("the notes"), count_overlap)
        )

    @property
    def has_coefficients(self) -> bool:
        return self.scorer.coefficients is not None
